#include "allocator/persistent/transaction.hpp"

#include "allocator/persistent/size_classes.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::allocator::persistent {
namespace {

constexpr std::size_t prefix_bytes(Kind kind) noexcept {
  return kind == Kind::root ? sizeof(RootEntry) : sizeof(Header);
}

[[noreturn]] void fail_full(std::string_view action, std::size_t size_bytes) {
  base::fail(Errc::out_of_memory,
             "the persistent heap has no room to {} {}; free some blocks, or move to a larger region", action,
             base::format_size(size_bytes));
}

}  // namespace

Transaction::Transaction(const Pool& pool) : pool_(pool) {
  if (pmdk_.pmemobj_tx_stage() != TX_STAGE_NONE) {
    base::fail(Errc::invalid_argument,
               "this thread is in a transaction on another heap or libpmemobj pool; end that one first");
  }
  // With no jump buffer, a failure is returned like any other.
  if (pmdk_.pmemobj_tx_begin(pool.handle(), nullptr, TX_PARAM_NONE) != 0) throw std::bad_alloc();
}

Transaction::~Transaction() {
  if (pmdk_.pmemobj_tx_stage() == TX_STAGE_WORK) {
    for (Header* header : fresh_) header->seal = 0;
    pmdk_.pmemobj_tx_abort(ECANCELED);
  }
  pmdk_.pmemobj_tx_end();
}

void Transaction::check_alive() const {
  if (!cancelled_ && pmdk_.pmemobj_tx_stage() == TX_STAGE_WORK) return;
  base::fail(
      Errc::cancelled,
      "the transaction is cancelled, because one inside it was aborted or a snapshot failed; none of it "
      "takes effect, so start again from the outermost");
}

void Transaction::commit() {
  check_alive();
  pmdk_.pmemobj_tx_commit();
}

void Transaction::snapshot(void* bytes, std::size_t size_bytes) {
  if (size_bytes == 0) return;
  const int error = pool_.contains(bytes, size_bytes)
                        ? pmdk_.pmemobj_tx_xadd_range_direct(bytes, size_bytes, POBJ_XADD_NO_ABORT)
                        : EINVAL;
  if (error == 0) return;
  // libpmemobj may count the range as saved all the same, and would then let a second try pass.
  cancel();
  if (error == ENOMEM) fail_full("take a snapshot of", size_bytes);
  base::fail(
      Errc::invalid_argument,
      "the {} at {} are not in the persistent heap, or are over 15 GiB; pass part of one of its blocks",
      base::format_size(size_bytes), bytes);
}

Header& Transaction::allocate(Kind kind, std::size_t size_bytes) {
  if (size_bytes > PMEMOBJ_MAX_ALLOC_SIZE - sizeof(RootEntry)) {
    base::fail(Errc::out_of_memory,
               "a block of {} is too large for a persistent heap; keep each under 15 GiB",
               base::format_size(size_bytes));
  }
  const Order order = order_for(prefix_bytes(kind) + size_bytes);
  const PMEMoid object = pmdk_.pmemobj_tx_xalloc(order.size_bytes, static_cast<std::uint64_t>(kind),
                                                 order.flags | POBJ_XALLOC_ZERO | POBJ_XALLOC_NO_ABORT);
  if (object.off == 0) fail_full("allocate", size_bytes);
  const std::uint64_t block = object.off + prefix_bytes(kind);
  auto* const header = pool_.at<Header>(block - sizeof(Header));
  try {
    fresh_.insert(header);
  } catch (const std::bad_alloc&) {
    cancel();
    throw;
  }
  return *header = {size_bytes, seal_of(block, kind)};
}

void Transaction::free(Kind kind, void* block) {
  const std::uint64_t offset = pool_.offset_of(block);
  Header* const header =
      offset % alignof(Header) == 0 && pool_.contains(block, 0) ? static_cast<Header*>(block) - 1 : nullptr;
  const bool readable = header != nullptr && pool_.contains(header, sizeof(Header));
  if (!readable || header->seal != seal_of(offset, kind)) {
    if (readable && header->seal == seal_of(offset, Kind::root))
      base::fail(Errc::invalid_argument, "the block at {} is a root; remove it by its name", block);
    base::fail(Errc::invalid_argument,
               "no live block of the persistent heap starts at {}; it is freed already, or is not from here",
               block);
  }

  snapshot(&header->seal, sizeof header->seal);
  // Before the free, which at once hands a fresh block to other threads.
  header->seal = 0;
  fresh_.erase(header);
  const PMEMoid object = pool_.id_of(static_cast<std::byte*>(block) - prefix_bytes(kind));
  if (pmdk_.pmemobj_tx_xfree(object, POBJ_XFREE_NO_ABORT) == 0) return;
  cancel();
  fail_full("record the freeing of", header->size_bytes);
}

}  // namespace weft::allocator::persistent
