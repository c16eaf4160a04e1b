// One-sided operations on libfabric, as someone who knows it well would write them.
#pragma once

#include "bench/entrants/fabric_endpoint.hpp"
#include "bench/harness/work.hpp"

namespace weft::bench {

class FabricClient {
 public:
  /// `target` is the line from the other end's `expose`.
  FabricClient(const std::string& provider, const std::string& target);

  void read(std::uint64_t offset, std::span<std::byte> buffer);

  struct Posting {
    std::size_t list;         ///< blocks in each write
    std::uint64_t flags = 0;  ///< FI_INJECT and FI_MORE, for the writes that are not acknowledged
  };
  /// Writes packed blocks to the target's `shape`, as many at once as the provider takes, and returns
  /// when all are visible there. They land in order, so only the last is acknowledged.
  void write(const std::byte* packed, const Shape& shape, Posting posting);

  std::size_t longest_list() const;
  const FabricEndpoint& endpoint() const { return endpoint_; }

 private:
  template <class Post>
  void post(Post attempt, bool completes);
  void finish();

  FabricEndpoint endpoint_;
  FabricEndpoint::Remote remote_;
  std::size_t outstanding_ = 0;
};

}  // namespace weft::bench
