// libpmemobj, loaded on first need, and the parts of libpmem that come with it.
#pragma once

#include <libpmem.h>
#include <libpmemobj.h>

#include "base/shared_library.hpp"

namespace weft::allocator::persistent {

struct Pmdk : private base::SharedLibrary {
  /// Throws Errc::unsupported if it cannot be loaded.
  static const Pmdk& get() {
    static const Pmdk pmdk;
    return pmdk;
  }

  WEFT_IMPORT(pmem_map_file);
  WEFT_IMPORT(pmem_msync);
  WEFT_IMPORT(pmem_persist);
  WEFT_IMPORT(pmem_unmap);
  WEFT_IMPORT(pmemobj_alloc_usable_size);
  WEFT_IMPORT(pmemobj_close);
  WEFT_IMPORT(pmemobj_create);
  WEFT_IMPORT(pmemobj_ctl_get);
  WEFT_IMPORT(pmemobj_ctl_set);
  WEFT_IMPORT(pmemobj_errormsg);
  WEFT_IMPORT(pmemobj_first);
  WEFT_IMPORT(pmemobj_next);
  WEFT_IMPORT(pmemobj_open);
  WEFT_IMPORT(pmemobj_persist);
  WEFT_IMPORT(pmemobj_root);
  WEFT_IMPORT(pmemobj_tx_abort);
  WEFT_IMPORT(pmemobj_tx_begin);
  WEFT_IMPORT(pmemobj_tx_commit);
  WEFT_IMPORT(pmemobj_tx_end);
  WEFT_IMPORT(pmemobj_tx_stage);
  WEFT_IMPORT(pmemobj_tx_xadd_range_direct);
  WEFT_IMPORT(pmemobj_tx_xalloc);
  WEFT_IMPORT(pmemobj_tx_xfree);
  WEFT_IMPORT(pmemobj_type_num);

 private:
  Pmdk() : SharedLibrary("libpmemobj.so.1", "libpmemobj1", Errc::unsupported) {}
};

}  // namespace weft::allocator::persistent
