#include "transports/courier/matcher.hpp"

#include <bit>
#include <span>

namespace weft::courier {

Arrival::Owned Arrival::make(Peer& peer, const Record& record, const std::byte* payload) {
  Owned arrival(new (::operator new(sizeof(Arrival) + record.size_bytes)) Arrival{{}, peer, record});
  std::memcpy(const_cast<std::byte*>(arrival->payload()), payload, record.size_bytes);
  return arrival;
}

void Arrival::Free::operator()(Arrival* arrival) const noexcept {
  arrival->~Arrival();
  ::operator delete(arrival);
}

// Fibonacci hashing: the product's top bits depend on all of the key's.
List<Entry>& Matcher::Table::bucket(std::uint64_t tag, const Peer* source) noexcept {
  constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
  return buckets_[(tag + reinterpret_cast<std::uintptr_t>(source) * golden) * golden >> shift_];
}

void Matcher::Table::grow() {
  std::vector<List<Entry>> old(std::max<std::size_t>(buckets_.size() * 4, 64));
  old.swap(buckets_);
  shift_ = 64 - std::countr_zero(buckets_.size());
  for (List<Entry>& entries : old)
    entries.clear_and_dispose([this](Entry* entry) { bucket(entry->tag, entry->source).push_back(*entry); });
}

void Matcher::Table::add(Entry& entry) {
  if (size_ * 2 >= buckets_.size()) [[unlikely]]
    grow();
  bucket(entry.tag, entry.source).push_back(entry);
  ++size_;
}

void* Matcher::Table::find(std::uint64_t tag, const Peer* source) noexcept {
  if (size_ == 0) return nullptr;
  for (const Entry& entry : bucket(tag, source)) {
    if (entry.tag == tag && entry.source == source) return entry.item;
  }
  return nullptr;
}

void Matcher::Pattern::file(Table& table, Entry& entry, std::uint64_t tag, const Peer* source,
                            void* item) const {
  entry.tag = tag & ~ignore;
  entry.source = directed ? source : nullptr;
  entry.item = item;
  table.add(entry);
}

Matcher::~Matcher() { arrivals_.clear_and_dispose(Arrival::Free()); }

inline Matcher::Pattern* Matcher::pattern_of(const Wish& wish) {
  for (Pattern& pattern : std::span(patterns_).first(pattern_count_)) {
    if (pattern.is(wish)) return &pattern;
  }
  if (pattern_count_ == max_patterns) return nullptr;
  Pattern& pattern = patterns_[pattern_count_];
  pattern.ignore = wish.ignore;
  pattern.directed = wish.source != nullptr;
  for (Arrival& arrival : arrivals_)
    pattern.file(pattern.arrivals, arrival.entries[pattern_count_], arrival.record.tag, &arrival.peer,
                 &arrival);
  ++pattern_count_;
  return &pattern;
}

void Matcher::file_new_receives() {
  auto next = receives_.end();
  while (next != receives_.begin() && !std::prev(next)->entry.is_linked()) --next;
  for (; next != receives_.end(); ++next) {
    Operation& receive = *next;
    if (Pattern* pattern = pattern_of(Wish::of(receive))) {
      pattern->file(pattern->receives, receive.entry, receive.tag, receive.peer, &receive);
    } else {
      receive.entry.item = &receive;
      unhashed_.push_back(receive.entry);
    }
    receive.order = filed_++;
  }
}

void Matcher::unfile(Operation& receive) noexcept {
  for (Pattern& pattern : std::span(patterns_).first(pattern_count_)) {
    if (pattern.is(Wish::of(receive))) return pattern.receives.remove(receive.entry);
  }
  receive.entry.unlink();
}

Operation* Matcher::search(std::uint64_t tag, const Peer& source) {
  file_new_receives();
  Operation* oldest = nullptr;
  const auto consider = [&](void* item) {
    auto* const receive = static_cast<Operation*>(item);
    if (receive != nullptr && (oldest == nullptr || receive->order < oldest->order)) oldest = receive;
  };
  for (Pattern& pattern : std::span(patterns_).first(pattern_count_))
    consider(pattern.receives.find(tag & ~pattern.ignore, pattern.directed ? &source : nullptr));
  for (const Entry& entry : unhashed_) {
    if (!Wish::of(*static_cast<Operation*>(entry.item)).suits(tag, source)) continue;
    consider(entry.item);
    break;
  }
  return oldest;
}

void Matcher::keep(Arrival::Owned arrival) {
  for (std::size_t i = 0; i < pattern_count_; ++i) {
    patterns_[i].file(patterns_[i].arrivals, arrival->entries[i], arrival->record.tag, &arrival->peer,
                      arrival.get());
  }
  arrivals_.push_back(*arrival.release());
}

Arrival::Owned Matcher::take(Arrival& arrival) noexcept {
  for (std::size_t i = 0; i < pattern_count_; ++i) patterns_[i].arrivals.remove(arrival.entries[i]);
  arrival.unlink();
  return Arrival::Owned(&arrival);
}

Arrival* Matcher::search(const Wish& wish) {
  if (Pattern* pattern = pattern_of(wish))
    return static_cast<Arrival*>(pattern->arrivals.find(wish.tag & ~wish.ignore, wish.source));
  for (Arrival& arrival : arrivals_) {
    if (wish.suits(arrival.record.tag, arrival.peer)) return &arrival;
  }
  return nullptr;
}

}  // namespace weft::courier
