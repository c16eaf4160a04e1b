#include "adapters/shmem/access.hpp"

namespace weft::shmem {
namespace {

std::byte* bytes_at(const void* address) noexcept {
  return static_cast<std::byte*>(const_cast<void*>(address));
}

}  // namespace

TeamContext& context_of(shmem_ctx_t handle) {
  Teams& teams = job().teams();
  if (handle == SHMEM_CTX_INVALID) base::fail(Errc::invalid_argument, "the context is SHMEM_CTX_INVALID");
  if (handle == SHMEM_CTX_DEFAULT) return teams.default_context();
  if (handle->context == nullptr)
    base::fail(Errc::invalid_argument, "the context, or its team, has been destroyed");
  return *handle->context;
}

void put(Peer peer, void* dest, const void* source, std::size_t size, Until until) {
  std::byte* const place = directory.in_place(dest, size, peer.pe);
  if (place == nullptr) return peer.context().put(dest, source, size, peer.pe, until);
  std::memmove(place, source, size);
}

void get(Peer peer, void* dest, const void* source, std::size_t size, Until until) {
  const std::byte* const place = directory.in_place(source, size, peer.pe);
  if (place == nullptr) return peer.context().get(dest, source, size, peer.pe, until);
  std::memmove(dest, place, size);
  WEFT_ORDER(__ATOMIC_ACQUIRE);
}

void put_with_signal(Peer peer, void* dest, const void* source, std::size_t size, std::uint64_t* signal,
                     std::uint64_t value, int signal_op, Until until) {
  if (signal_op != SHMEM_SIGNAL_SET && signal_op != SHMEM_SIGNAL_ADD) {
    base::fail(Errc::invalid_argument, "sig_op is {}, which is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD",
               signal_op);
  }
  const bool adds = signal_op == SHMEM_SIGNAL_ADD;
  std::byte* const place = directory.in_place(dest, size, peer.pe);
  std::uint64_t* const word = word_in_place(signal, peer.pe);
  if (place == nullptr || word == nullptr) {
    const Atomic change{adds ? WEFT_ATOMIC_ADD : WEFT_ATOMIC_EXCHANGE, WEFT_U64, value};
    return peer.context().put_with_signal(dest, source, size, {signal, change}, peer.pe, until);
  }
  std::memmove(place, source, size);
  if (adds) {
    std::atomic_ref(*word) += value;
  } else {
    // Pairs with the load in a wait or a test of the signal.
    std::atomic_ref(*word).store(value, std::memory_order_release);
  }
}

program::RowLayout Rows::layout(const char* name, std::ptrdiff_t stride) const {
  const std::size_t block_bytes = bytes_of(block, element_bytes);
  if (count == 1) return {block_bytes, 1, block_bytes};
  if (stride < 1 || static_cast<std::size_t>(stride) < block)
    base::fail(Errc::invalid_argument, "the stride {} is {}, but must be at least {}", name, stride, block);
  return {block_bytes, count, bytes_of(stride, element_bytes)};
}

void put_rows(Peer peer, void* dest, const void* source, const Rows& rows) {
  if (rows.empty()) return put(peer, dest, source, 0, Until::done);
  const program::RowLayout there = rows.at_dest(), here = rows.at_source();
  std::byte* const place = directory.in_place(dest, there.shape.extent, peer.pe);
  if (place == nullptr) return peer.context().transfer(WEFT_OP_PUT, dest, there, source, here, peer.pe);
  program::copy({place, there.shape}, {bytes_at(source), here.shape}, here.shape.size);
}

void get_rows(Peer peer, void* dest, const void* source, const Rows& rows) {
  if (rows.empty()) return get(peer, dest, source, 0, Until::done);
  const program::RowLayout here = rows.at_dest(), there = rows.at_source();
  std::byte* const place = directory.in_place(source, there.shape.extent, peer.pe);
  if (place == nullptr) return peer.context().transfer(WEFT_OP_GET, source, there, dest, here, peer.pe);
  program::copy({bytes_at(dest), here.shape}, {place, there.shape}, here.shape.size);
  WEFT_ORDER(__ATOMIC_ACQUIRE);
}

}  // namespace weft::shmem
