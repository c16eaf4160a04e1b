// Records from one process to another, through memory that both map.
//
// A record starts a cache line, behind a stamp that is made of its position. The reader polls for the stamp
// that it expects next, so a small message costs one line, and nothing has to be cleared.
#pragma once

#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <span>

#include "base/config.hpp"
#include "base/fd.hpp"
#include "base/units.hpp"
#include "transports/courier/outlet.hpp"
#include "transports/mapped/cache.hpp"

namespace weft::courier {

/// The lease under a ring.
struct RingMemory {
  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;
  /// The reader finds it by one of these.
  base::Fd file{};
  std::string name{};
};

/// Each end's view. Across hosts no cache is taken to be coherent, and nobody is woken.
class Ring {
 public:
  static constexpr std::size_t min_bytes = base::ProviderConfig::min_ring_bytes;

  /// Makes the other end's courier look, if it sleeps.
  using Wake = std::function<void()>;

  bool spans_hosts() const noexcept { return spans_hosts_; }
  /// True for the one end that takes it.
  bool take_ticket(std::uint64_t ticket) noexcept {
    return header().ticket.compare_exchange_strong(ticket, 0);
  }

 protected:
  enum Doze : std::uint32_t { never, awake, asleep };

  struct Header {
    struct alignas(mapped::line_bytes) {
      std::uint64_t size_bytes;
      std::uint64_t salt;  ///< keeps an old payload from passing for a stamp
      std::atomic<std::uint32_t> closed;
    } writer;
    alignas(mapped::line_bytes) std::atomic<std::uint64_t> consumed;
    alignas(mapped::line_bytes) std::atomic<Doze> reader_state;
    alignas(mapped::line_bytes) std::atomic<std::uint32_t> writer_waits;
    std::atomic<std::uint64_t> ticket;
  };
  static_assert(sizeof(Header) == 256);

  /// In a stamp: the next record is at the start.
  static constexpr std::uint64_t wrap_mark = 1;
  static constexpr std::size_t prefix_bytes = sizeof(std::uint64_t) + sizeof(Record);

  static constexpr std::size_t slot_bytes(std::size_t payload_bytes) noexcept {
    return base::round_up(prefix_bytes + payload_bytes, mapped::line_bytes);
  }

  Ring(RingMemory memory, bool spans_hosts, Wake wake) noexcept;

  Header& header() const noexcept { return *reinterpret_cast<Header*>(start_ - sizeof(Header)); }
  std::atomic_ref<std::uint64_t> stamp() const noexcept {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(at_));
  }
  std::size_t left() const noexcept { return static_cast<std::size_t>(end_ - at_); }
  std::size_t capacity() const noexcept { return static_cast<std::size_t>(end_ - start_); }
  void advance(std::size_t bytes) noexcept {
    position_ += bytes;
    at_ = bytes == left() ? start_ : at_ + bytes;
  }
  void evict(const void* from, std::size_t size) const noexcept {
    if (spans_hosts_) [[unlikely]]
      mapped::evict({static_cast<const std::byte*>(from), size});
  }
  void wake() const { wake_(); }

  // Both ends keep these for themselves.
  std::byte* start_;
  std::byte* end_;
  std::byte* at_;
  std::uint64_t position_ = 0;
  std::uint64_t salt_ = 0;

 private:
  const bool spans_hosts_;
  const Wake wake_;
  const std::shared_ptr<void> owner_;
};

class RingWriter final : public Outlet, public Ring {
 public:
  /// Formats memory that reads as zeros, and of which `size_bytes` are used.
  RingWriter(RingMemory memory, std::size_t size_bytes, bool spans_hosts, Wake wake);
  ~RingWriter() override;

  std::byte* reserve(std::size_t payload_bytes) noexcept override {
    const std::size_t size = slot_bytes(payload_bytes);
    if (size > left() || position_ + size > limit_) [[unlikely]] {
      if (!make_room(size)) return nullptr;
    }
    return at_ + prefix_bytes;
  }

  void commit(const Record& record) override {
    std::memcpy(at_ + sizeof(std::uint64_t), &record, sizeof record);
    seal(slot_bytes(record.size_bytes));
  }
  void commit(const Envelope& envelope) {
    new (at_ + sizeof(std::uint64_t)) Record(envelope.record());
    seal(slot_bytes(envelope.size_bytes));
  }

  bool ask_for_room() noexcept override;

 private:
  // The reader has each line from the last lap. Asking this far ahead lets the waits of a stream overlap.
  static constexpr std::size_t claimed_bytes = 8 * mapped::line_bytes;

  void seal(std::size_t size) {
    evict(at_, size);
    publish(position_, size);
    if (claimed_bytes < left()) mapped::prefetch_to_write(at_ + claimed_bytes);
    // Relaxed, since a reader does not sleep until well after it has left this state.
    if (header().reader_state.load(std::memory_order_relaxed) != never) [[unlikely]]
      rouse();
  }
  void publish(std::uint64_t mark, std::size_t size) noexcept {
    // Pairs with the acquire in RingReader::has_record.
    stamp().store(mark ^ salt_, std::memory_order_release);
    evict(at_, 1);
    advance(size);
  }
  bool make_room(std::size_t size) noexcept;
  void rouse();

  std::uint64_t limit_;  // the position up to which the reader is known to have made room
};

class RingReader final : public Ring {
 public:
  /// Throws Errc::malformed.
  RingReader(RingMemory memory, bool spans_hosts, Wake wake);

  bool has_record() const noexcept {
    evict(at_, 1);
    // Pairs with the release in RingWriter::publish.
    return ((stamp().load(std::memory_order_acquire) ^ salt_) & ~wrap_mark) == position_;
  }

  /// After `has_record`: gives `take` the record and its payload, which is good until that returns. False if
  /// the record is malformed, or `take` says so.
  template <class Take>
  bool read(Take take) {
    // Relaxed, after the acquire in `has_record`.
    if ((stamp().load(std::memory_order_relaxed) ^ salt_) != position_) {
      consume(left());
      return true;
    }
    Record record{};
    std::memcpy(&record, at_ + sizeof(std::uint64_t), sizeof record);
    const std::size_t size = slot_bytes(record.size_bytes);
    if (size > left()) return false;
    evict(at_, size);
    const bool sound = take(record, at_ + prefix_bytes);
    consume(size);
    return sound;
  }

  void prefetch(std::size_t ahead_bytes) const noexcept {
    if (ahead_bytes < left()) __builtin_prefetch(at_ + ahead_bytes);
  }

  /// From now on the writer looks whether it has to wake the reader. That takes a moment to reach it.
  void allow_sleep() noexcept { header().reader_state = awake; }
  /// After that: whether the ring is empty, in which case the next record wakes the reader.
  bool may_sleep() noexcept;

  /// Whether the writer's buffers may have become something else.
  bool is_closed() const noexcept { return header().writer.closed != 0; }
  std::uint64_t post_ticket() noexcept { return header().ticket = ++tickets_; }

 private:
  void consume(std::size_t size) {
    advance(size);
    if (position_ - reported_ >= capacity() / 16) report();
  }
  void report();

  std::uint64_t reported_ = 0;
  std::uint64_t tickets_ = 0;
};

}  // namespace weft::courier
