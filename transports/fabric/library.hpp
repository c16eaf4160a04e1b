// libfabric, loaded on first need: Debian's takes a third of a second to start.
#pragma once

#include <rdma/fabric.h>

#include <memory>
#include <string_view>

namespace weft::fabric {

/// The few functions that are not reached through an object's table.
struct Library {
  /// Throws Errc::no_path if it cannot be loaded.
  static const Library& get();

  /// The part of `get` that changes the environment. A set-up call does it ahead, so that no background
  /// thread ever has to.
  static void prepare() noexcept;

  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_strerror) strerror;
  decltype(&fi_version) version;

  /// Whether removing an address closes the connection behind it, in providers that have connections.
  bool removal_disconnects;
};

/// Throws Errc::no_path with "cannot `action`: the reason" if `result` is one of libfabric's errors.
void check(long result, std::string_view action);

struct InfoFree {
  void operator()(fi_info* info) const noexcept;
};
using Info = std::unique_ptr<fi_info, InfoFree>;

struct FidClose {
  template <class T>
  void operator()(T* object) const noexcept {
    fi_close(&object->fid);
  }
};
template <class T>
using Owned = std::unique_ptr<T, FidClose>;

}  // namespace weft::fabric
