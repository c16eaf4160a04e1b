// Operations on a PE's symmetric objects: in place if they are mapped, and otherwise through a context.
#pragma once

#include <bit>

#include "adapters/shmem/job.hpp"
#include "adapters/shmem/waiter.hpp"

namespace weft::shmem {

/// A PE of the world, and the context to reach it by.
struct Peer {
  Context* chosen;  ///< null for the default one, which a fast path so never loads
  int pe;

  Context& context() const { return chosen != nullptr ? *chosen : job().teams().default_context(); }
};

inline Peer on(Context& context, int pe) noexcept { return {&context, pe}; }

/// Refuses SHMEM_CTX_INVALID, and one that has been destroyed.
TeamContext& context_of(shmem_ctx_t handle);

/// The PE is a member of the context's team.
[[gnu::always_inline]] inline Peer on(shmem_ctx_t handle, int pe) {
  if (handle == SHMEM_CTX_DEFAULT) return {nullptr, pe};
  TeamContext& context = context_of(handle);
  return {&context, context.translate(pe)};
}

void put(Peer peer, void* dest, const void* source, std::size_t size, Until until);
void get(Peer peer, void* dest, const void* source, std::size_t size, Until until);
void put_with_signal(Peer peer, void* dest, const void* source, std::size_t size, std::uint64_t* signal,
                     std::uint64_t value, int signal_op, Until until);

/// Blocks that lie evenly apart on both sides. All but the last field count elements.
struct Rows {
  std::ptrdiff_t dest_stride;
  std::ptrdiff_t source_stride;
  std::size_t block;
  std::size_t count;
  std::size_t element_bytes;

  bool empty() const noexcept { return block == 0 || count == 0; }
  program::RowLayout at_dest() const { return layout("dst", dest_stride); }
  program::RowLayout at_source() const { return layout("sst", source_stride); }

 private:
  program::RowLayout layout(const char* name, std::ptrdiff_t stride) const;
};

void put_rows(Peer peer, void* dest, const void* source, const Rows& rows);
void get_rows(Peer peer, void* dest, const void* source, const Rows& rows);

/// What `put_value` and `get_value` do when the object is not mapped. Values in registers spare them a frame.
template <class T>
[[gnu::noinline]] void put_value_slowly(Peer peer, T* dest, T value) {
  peer.context().put(dest, &value, sizeof value, peer.pe, Until::buffer_free);
}
template <class T>
[[gnu::noinline]] T get_value_slowly(Peer peer, const T* source) {
  T value{};
  peer.context().get(&value, source, sizeof value, peer.pe, Until::done);
  return value;
}

/// Programs spin on reads, and must not keep the writer from running.
template <class T>
[[gnu::noinline]] T after_look(const void* place, T value) {
  note_look(place);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void put_value(Peer peer, T* dest, T value) {
  std::byte* const place = directory.in_place(dest, sizeof value, peer.pe);
  if (place == nullptr) return put_value_slowly(peer, dest, value);
  std::memcpy(place, &value, sizeof value);
}

template <class T>
[[gnu::always_inline]] inline T get_value(Peer peer, const T* source) {
  T value;
  const std::byte* const place = directory.in_place(source, sizeof value, peer.pe);
  if (place == nullptr) return get_value_slowly(peer, source);
  std::memcpy(&value, place, sizeof value);
  WEFT_ORDER(__ATOMIC_ACQUIRE);
  return directory.crowded ? after_look(place, value) : value;
}

/// No atomic of OpenSHMEM depends on a type's sign, or calculates in floating point.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <class Word>
[[gnu::noinline]] Word atomic_slowly(Peer peer, const void* word, weft_atomic op, Word operand,
                                     Word expected) {
  Word previous = 0;
  peer.context().atomic(word, {op, sizeof(Word) == 8 ? WEFT_U64 : WEFT_U32, operand, expected}, &previous,
                        peer.pe, Until::done);
  return previous;
}

template <class Word>
[[gnu::noinline]] void start_atomic(Peer peer, const void* word, weft_atomic op, Word operand, Word expected,
                                    void* result) {
  peer.context().atomic(word, {op, sizeof(Word) == 8 ? WEFT_U64 : WEFT_U32, operand, expected}, result,
                        peer.pe, Until::started);
}

template <class T>
[[gnu::always_inline]] inline Bits<T>* word_in_place(const T* word, int pe) noexcept {
  if (reinterpret_cast<std::uintptr_t>(word) % sizeof(T) != 0) return nullptr;
  return reinterpret_cast<Bits<T>*>(directory.in_place(word, sizeof(T), pe));
}

template <weft_atomic op, class Word>
[[gnu::always_inline]] inline Word apply(Word* place, Word operand, Word expected) noexcept {
  const std::atomic_ref word(*place);
  if constexpr (op == WEFT_ATOMIC_LOAD) return word;
  if constexpr (op == WEFT_ATOMIC_EXCHANGE) return word.exchange(operand);
  if constexpr (op == WEFT_ATOMIC_ADD) return word.fetch_add(operand);
  if constexpr (op == WEFT_ATOMIC_AND) return word.fetch_and(operand);
  if constexpr (op == WEFT_ATOMIC_OR) return word.fetch_or(operand);
  if constexpr (op == WEFT_ATOMIC_XOR) return word.fetch_xor(operand);
  word.compare_exchange_strong(expected, operand);
  return expected;
}

/// Returns the word's previous value.
template <weft_atomic op, class T>
[[gnu::always_inline]] inline T fetch(Peer peer, const T* word, T operand = {}, T expected = {}) {
  const auto given = std::bit_cast<Bits<T>>(operand), wanted = std::bit_cast<Bits<T>>(expected);
  Bits<T>* const place = word_in_place(word, peer.pe);
  if (place == nullptr) return std::bit_cast<T>(atomic_slowly(peer, word, op, given, wanted));
  const Bits<T> previous = apply<op>(place, given, wanted);
  const bool idle = op == WEFT_ATOMIC_LOAD || (op == WEFT_ATOMIC_COMPARE_SWAP && previous != wanted) ||
                    (op == WEFT_ATOMIC_EXCHANGE && previous == given);
  return std::bit_cast<T>(idle && directory.crowded ? after_look(place, previous) : previous);
}

/// `result` has that once the context is drained.
template <weft_atomic op, class T>
[[gnu::always_inline]] inline void fetch_later(Peer peer, T* result, const T* word, T operand = {},
                                               T expected = {}) {
  const auto given = std::bit_cast<Bits<T>>(operand), wanted = std::bit_cast<Bits<T>>(expected);
  Bits<T>* const place = word_in_place(word, peer.pe);
  if (place == nullptr) return start_atomic(peer, word, op, given, wanted, result);
  *result = std::bit_cast<T>(apply<op>(place, given, wanted));
}

template <weft_atomic op, class T>
[[gnu::always_inline]] inline void update(Peer peer, T* word, T operand) {
  const auto given = std::bit_cast<Bits<T>>(operand);
  Bits<T>* const place = word_in_place(word, peer.pe);
  if (place == nullptr) return start_atomic<Bits<T>>(peer, word, op, given, 0, nullptr);
  apply<op, Bits<T>>(place, given, 0);
}

/// Orders the context's earlier writes before its later ones. Over a network that means completing them.
inline void fence(Context& context) {
  context.drain();
  // Pairs with the acquire of whoever reads a later write.
  WEFT_ORDER(__ATOMIC_RELEASE);
}

/// Completes the context's operations, and this thread's stores.
inline void quiet(Context& context) {
  context.drain();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace weft::shmem
