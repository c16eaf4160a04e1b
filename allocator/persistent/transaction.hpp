// One thread's libpmemobj transaction, and the blocks that it allocates and frees.
#pragma once

#include <unordered_set>

#include "allocator/persistent/pool.hpp"

namespace weft::allocator::persistent {

/// The destructor undoes it unless it has committed. A call that throws has changed nothing, or cancelled it.
class Transaction {
 public:
  explicit Transaction(const Pool& pool);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  /// Keeps it from committing.
  void cancel() noexcept { cancelled_ = true; }
  /// Throws Errc::cancelled if it is.
  void check_alive() const;
  void commit();

  /// Cancels the transaction if it fails.
  void snapshot(void* bytes, std::size_t size_bytes);

  /// The header of a new block of zeros. For a root it is the end of a RootEntry.
  Header& allocate(Kind kind, std::size_t size_bytes);
  /// Throws unless a live block of that kind starts there.
  void free(Kind kind, void* block);

 private:
  const Pmdk& pmdk_ = Pmdk::get();
  const Pool& pool_;
  /// Undoing an allocation restores no bytes, so these seals have to be broken by hand.
  std::unordered_set<Header*> fresh_;
  bool cancelled_ = false;
};

}  // namespace weft::allocator::persistent
