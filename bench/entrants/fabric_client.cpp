#include "bench/entrants/fabric_client.hpp"

#include <rdma/fi_rma.h>

#include <algorithm>
#include <array>

#include "bench/harness/patience.hpp"

namespace weft::bench {
namespace {

constexpr std::size_t max_list = 64;

}  // namespace

FabricClient::FabricClient(const std::string& provider, const std::string& target)
    : endpoint_(provider), remote_(endpoint_.connect(target)) {}

std::size_t FabricClient::longest_list() const {
  return std::min(max_list, endpoint_.info().tx_attr->rma_iov_limit);
}

template <class Post>
void FabricClient::post(Post attempt, bool completes) {
  ssize_t result = 0;
  for (Patience patience; (result = attempt()) == -FI_EAGAIN; patience.spend()) {
    outstanding_ -= endpoint_.poll();
  }
  FabricEndpoint::check(result, "posting an operation");
  if (completes) ++outstanding_;
}

void FabricClient::finish() {
  for (Patience patience; outstanding_ > 0; patience.spend()) outstanding_ -= endpoint_.poll();
}

void FabricClient::read(std::uint64_t offset, std::span<std::byte> buffer) {
  const iovec local{buffer.data(), buffer.size()};
  const fi_rma_iov remote{remote_.base + offset, buffer.size(), remote_.key};
  const fi_msg_rma message{
      .msg_iov = &local, .iov_count = 1, .addr = remote_.address, .rma_iov = &remote, .rma_iov_count = 1};
  post([&] { return fi_readmsg(endpoint_.get(), &message, FI_COMPLETION); }, true);
  finish();
}

void FabricClient::write(const std::byte* packed, const Shape& shape, Posting posting) {
  std::array<fi_rma_iov, max_list> remote;
  for (std::size_t first = 0; first < shape.count; first += posting.list) {
    const std::size_t blocks = std::min(posting.list, shape.count - first);
    for (std::size_t i = 0; i < blocks; ++i) {
      remote[i] = {remote_.base + (first + i) * shape.stride, shape.block, remote_.key};
    }
    const iovec local{const_cast<std::byte*>(packed) + first * shape.block, blocks * shape.block};
    const fi_msg_rma message{.msg_iov = &local,
                             .iov_count = 1,
                             .addr = remote_.address,
                             .rma_iov = remote.data(),
                             .rma_iov_count = blocks};
    const bool acknowledged = first + blocks == shape.count;
    const std::uint64_t flags = acknowledged ? FI_COMPLETION | FI_DELIVERY_COMPLETE : posting.flags;
    post([&] { return fi_writemsg(endpoint_.get(), &message, flags); }, acknowledged);
  }
  finish();
}

}  // namespace weft::bench
