// Pairs messages with receives, in order, at a cost that does not grow with their numbers.
#pragma once

#include "transports/courier/operation.hpp"

namespace weft::courier {

/// Which messages a receive takes.
struct Wish {
  std::uint64_t tag;
  std::uint64_t ignore;  ///< the bits of the tag that do not matter
  const Peer* source;    ///< null for any

  static Wish of(const Operation& receive) noexcept { return {receive.tag, receive.ignore, receive.peer}; }
  bool suits(std::uint64_t its_tag, const Peer& sender) const noexcept {
    return ((tag ^ its_tag) & ~ignore) == 0 && (source == nullptr || source == &sender);
  }
};

/// The pairs of an `ignore` and of having a source that are hashed. Receives with further ones are searched.
inline constexpr std::size_t max_patterns = 6;

/// Of a message or an offer.
inline std::uint64_t size_of_message(const Record& record, const std::byte* payload) noexcept {
  if (record.kind == Kind::message) return record.size_bytes;
  Offer offer{};
  std::memcpy(&offer, payload, sizeof offer);
  return offer.size_bytes;
}

/// A message that no receive has taken yet. Its payload follows it in memory.
struct Arrival : Hook {
  struct Free {
    void operator()(Arrival* arrival) const noexcept;
  };
  using Owned = std::unique_ptr<Arrival, Free>;

  static Owned make(Peer& peer, const Record& record, const std::byte* payload);

  const std::byte* payload() const noexcept { return reinterpret_cast<const std::byte*>(this + 1); }
  std::uint64_t size_bytes() const noexcept { return size_of_message(record, payload()); }

  Peer& peer;
  const Record record;
  std::array<Entry, max_patterns> entries{};
};

class Matcher {
 public:
  Matcher() = default;
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher();

  void post(Operation& receive) noexcept { receives_.push_back(receive); }
  void withdraw(Operation& receive) noexcept {
    receive.unlink();
    if (receive.entry.is_linked()) [[unlikely]]
      unfile(receive);
  }
  /// The oldest that such a message suits, or null. Receives that are met in their order are never hashed.
  Operation* find_receive(std::uint64_t tag, const Peer& source) {
    if (receives_.empty()) return nullptr;
    return Wish::of(receives_.front()).suits(tag, source) ? &receives_.front() : search(tag, source);
  }
  /// Oldest first.
  List<Operation>& receives() noexcept { return receives_; }

  bool has_arrivals() const noexcept { return !arrivals_.empty(); }
  void keep(Arrival::Owned arrival);
  Arrival::Owned take(Arrival& arrival) noexcept;
  /// The oldest that suits, or null.
  Arrival* find_arrival(const Wish& wish) { return arrivals_.empty() ? nullptr : search(wish); }

 private:
  /// Entries with one key keep their order.
  class Table {
   public:
    void add(Entry& entry);
    void remove(Entry& entry) noexcept {
      entry.unlink();
      --size_;
    }
    void* find(std::uint64_t tag, const Peer* source) noexcept;

   private:
    List<Entry>& bucket(std::uint64_t tag, const Peer* source) noexcept;
    void grow();

    std::size_t size_ = 0;
    unsigned shift_ = 0;
    std::vector<List<Entry>> buckets_;
  };

  struct Pattern {
    std::uint64_t ignore = 0;
    bool directed = false;
    Table receives;
    Table arrivals;

    bool is(const Wish& wish) const noexcept {
      return ignore == wish.ignore && directed == (wish.source != nullptr);
    }
    void file(Table& table, Entry& entry, std::uint64_t tag, const Peer* source, void* item) const;
  };

  /// Null if there is no room for another.
  Pattern* pattern_of(const Wish& wish);
  Arrival* search(const Wish& wish);
  Operation* search(std::uint64_t tag, const Peer& source);
  void file_new_receives();
  void unfile(Operation& receive) noexcept;

  std::size_t pattern_count_ = 0;
  std::uint64_t filed_ = 0;
  List<Operation> receives_;  // those whose entry is in no list are the last
  List<Entry> unhashed_;
  List<Arrival> arrivals_;
  std::array<Pattern, max_patterns> patterns_;
};

}  // namespace weft::courier
