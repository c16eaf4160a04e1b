// Work requests on their way to an adapter: gathered into a list, and posted with one doorbell.
#pragma once

#include <array>

#include "transports/verbs/connection.hpp"

namespace weft::verbs {

/// Requests are numbered as they are added, and complete in that order. So one completion stands for all
/// before it, and only the last of a list asks for one.
class SendQueue {
 public:
  static constexpr std::size_t depth = 512;
  static constexpr std::size_t max_list = 128;
  static constexpr std::size_t max_elements = 4;

  explicit SendQueue(const Pair& pair) noexcept : pair_(pair) {}

  std::size_t inline_bytes() const noexcept { return pair_.inline_bytes; }
  /// Whether a request that has these elements can take one more, of that length.
  bool can_gather(std::span<const ibv_sge> elements, std::uint64_t length) const noexcept {
    // Soft-RoCE's ibv_wr_set_sge_list takes every element to be as long as the first.
    return elements.size() < pair_.elements &&
           (elements.empty() || pair_.extended == nullptr || length == elements[0].length);
  }

  /// The numbers of the oldest request that is not known to be complete, and of the next.
  std::uint64_t oldest() const noexcept { return oldest_; }
  std::uint64_t next() const noexcept { return next_; }
  void retire_one() noexcept { ++oldest_; }
  void retire_all() noexcept { oldest_ = next_; }

  std::size_t room() const noexcept { return depth - (next_ - oldest_); }
  std::size_t listed() const noexcept { return listed_; }

  /// With no elements yet. There must be room, also in the list.
  ibv_send_wr& add(ibv_wr_opcode opcode) noexcept {
    ibv_send_wr& request = list_[listed_];
    request.wr_id = next_++;
    request.sg_list = elements_[listed_++].data();
    request.num_sge = 0;
    request.opcode = opcode;
    request.send_flags = 0;
    awaited_ |= opcode != IBV_WR_SEND;
    return request;
  }

  /// Posts a list that is not empty. False if the adapter refuses.
  bool ring() noexcept;

  /// Posts one read or write by itself, which asks for a completion. The list is empty.
  [[gnu::always_inline]] bool post(ibv_wr_opcode opcode, unsigned flags, ibv_sge element,
                                   std::uint64_t address, std::uint32_t key) noexcept {
    ibv_qp_ex* const pair = pair_.extended;
    if (pair == nullptr) [[unlikely]]
      return post_as_list(opcode, flags, element, address, key);
    ibv_wr_start(pair);
    pair->wr_id = next_++;
    pair->wr_flags = flags | IBV_SEND_SIGNALED;
    opcode == IBV_WR_RDMA_WRITE ? ibv_wr_rdma_write(pair, key, address)
                                : ibv_wr_rdma_read(pair, key, address);
    if ((flags & IBV_SEND_INLINE) != 0) {
      ibv_wr_set_inline_data(pair, reinterpret_cast<void*>(element.addr), element.length);
    } else {
      ibv_wr_set_sge(pair, element.lkey, element.addr, element.length);
    }
    return ibv_wr_complete(pair) == 0;
  }

 private:
  bool post_as_list(ibv_wr_opcode opcode, unsigned flags, ibv_sge element, std::uint64_t address,
                    std::uint32_t key) noexcept;

  const Pair pair_;
  std::uint64_t oldest_ = 0;
  std::uint64_t next_ = 0;
  std::size_t listed_ = 0;
  std::size_t unsignalled_ = 0;
  bool awaited_ = false;  // whether the list has a request that no reply will answer
  std::array<ibv_send_wr, max_list> list_{};
  std::array<std::array<ibv_sge, max_elements>, max_list> elements_{};
};

}  // namespace weft::verbs
