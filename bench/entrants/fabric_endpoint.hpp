// A libfabric RDM endpoint, set up by hand for one thread that polls.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace weft::bench {

class FabricEndpoint {
 public:
  /// Writes land in the order posted. The provider must need no local registration.
  explicit FabricEndpoint(const std::string& provider);

  /// Lets peers read and write the memory. Returns one line of text for their `connect`.
  std::string expose(std::span<std::byte> memory);

  struct Remote {
    fi_addr_t address;
    std::uint64_t base;
    std::uint64_t key;
  };
  Remote connect(const std::string& line);

  /// Makes progress and returns how many operations completed. Throws if one failed.
  std::size_t poll();

  fid_ep* get() const { return endpoint_.get(); }
  const fi_info& info() const { return *info_; }
  /// As "libfabric 1.17 tcp;ofi_rxm".
  std::string describe() const;

  /// Throws if `result` is a libfabric error.
  static void check(ssize_t result, const char* call);

 private:
  struct Close {
    void operator()(fi_info* info) const;
    template <class T>
    void operator()(T* object) const {
      fi_close(&object->fid);
    }
  };
  template <class T>
  using Owner = std::unique_ptr<T, Close>;

  Owner<fi_info> info_;
  Owner<fid_fabric> fabric_;
  Owner<fid_domain> domain_;
  Owner<fid_cq> completions_;
  Owner<fid_av> addresses_;
  Owner<fid_mr> exposed_;
  Owner<fid_ep> endpoint_;
};

}  // namespace weft::bench
