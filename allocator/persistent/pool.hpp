// The libpmemobj pool under a persistent heap: making it, and opening it for one holder.
#pragma once

#include <memory>

#include "allocator/persistent/format.hpp"
#include "allocator/persistent/pmdk.hpp"
#include "base/fd.hpp"

namespace weft::allocator::persistent {

class Pool {
 public:
  /// Takes all of a file or a DAX device, and makes a pool there if it is all zeros. Throws.
  explicit Pool(int file);

  PMEMobjpool* handle() const noexcept { return handle_.get(); }
  Anchor& anchor() const noexcept { return *at<Anchor>(anchor_.off); }

  template <class T>
  T* at(std::uint64_t offset) const noexcept {
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(handle()) + offset);
  }
  std::uint64_t offset_of(const void* address) const noexcept {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(handle());
  }
  PMEMoid id_of(const void* object) const noexcept { return {anchor_.pool_uuid_lo, offset_of(object)}; }

  /// Whether the range lies where objects can be, and so may be read.
  bool contains(const void* address, std::size_t size_bytes) const noexcept;

 private:
  struct Closer {
    void operator()(PMEMobjpool* pool) const noexcept { Pmdk::get().pmemobj_close(pool); }
  };

  void open_or_make();
  void check_version();

  base::Fd lock_;
  std::unique_ptr<PMEMobjpool, Closer> handle_;
  std::size_t size_bytes_ = 0;
  PMEMoid anchor_{};
};

}  // namespace weft::allocator::persistent
