#include "adapters/libfabric/info.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "transports/courier/courier.hpp"
#include "transports/fabric/old_names.hpp"
#include "transports/fabric/provider.hpp"

namespace weft::provider {
namespace {

using courier::Courier;

constexpr std::uint64_t kinds = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_COLLECTIVE;
constexpr std::uint64_t message_directions = FI_SEND | FI_RECV;
constexpr std::uint64_t memory_directions = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr std::uint64_t reach = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr std::uint64_t transmit_only = FI_SEND | FI_READ | FI_WRITE | FI_FENCE | FI_MULTICAST;
constexpr std::uint64_t receive_only = FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV |
                                       FI_MULTI_RECV | FI_RMA_EVENT | FI_SOURCE | FI_SOURCE_ERR;
constexpr std::uint64_t all_caps = kinds | reach | transmit_only | receive_only;

constexpr std::uint64_t orders =
    FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
constexpr std::uint64_t transmit_flags = FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE |
                                         FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE |
                                         FI_MULTICAST;
constexpr std::uint64_t receive_flags = FI_COMPLETION | FI_MULTI_RECV;
constexpr std::size_t many = 1 << 16;

constexpr bool within(std::uint64_t bits, std::uint64_t allowed) noexcept { return (bits & ~allowed) == 0; }

bool is_ours(const char* name) noexcept {
  return name == nullptr || std::strcmp(name, fabric::own_provider) == 0;
}

// FI_SOURCE_ERR turns messages into errors, and MPICH asks for all that it is shown.
std::uint64_t caps_for(std::uint64_t wanted) noexcept {
  if ((wanted & kinds) == 0) wanted |= wanted == 0 ? all_caps & ~FI_SOURCE_ERR : kinds;
  if ((wanted & (FI_MSG | FI_TAGGED)) != 0 && (wanted & message_directions) == 0)
    wanted |= message_directions;
  if ((wanted & (FI_RMA | FI_ATOMIC)) != 0 && (wanted & memory_directions) == 0) wanted |= memory_directions;
  return wanted | reach;
}

bool suits(const fi_tx_attr& wanted, const fi_tx_attr& own) noexcept {
  return within(wanted.caps, all_caps) && within(wanted.op_flags, transmit_flags) &&
         within(wanted.msg_order, orders) && wanted.comp_order == 0 &&
         wanted.inject_size <= own.inject_size && wanted.size <= own.size &&
         wanted.iov_limit <= own.iov_limit && wanted.rma_iov_limit <= own.rma_iov_limit;
}

bool suits(const fi_rx_attr& wanted, const fi_rx_attr& own) noexcept {
  return within(wanted.caps, all_caps) && within(wanted.op_flags, receive_flags) &&
         within(wanted.msg_order, orders) && wanted.comp_order == 0 && wanted.size <= own.size &&
         wanted.iov_limit <= own.iov_limit;
}

bool suits(const fi_ep_attr& wanted, const fi_ep_attr& own) noexcept {
  return (wanted.type == FI_EP_UNSPEC || wanted.type == own.type) &&
         (wanted.protocol == FI_PROTO_UNSPEC || wanted.protocol == own.protocol) &&
         wanted.protocol_version <= own.protocol_version && wanted.max_msg_size <= own.max_msg_size &&
         std::max({wanted.max_order_raw_size, wanted.max_order_war_size, wanted.max_order_waw_size}) <=
             own.max_order_raw_size &&
         wanted.tx_ctx_cnt <= 1 && wanted.rx_ctx_cnt <= 1 && wanted.auth_key_size == 0;
}

// The oldest form of FI_MR_BASIC demands virtual addresses, where the newer bits only allow them.
bool suits(const fi_domain_attr& wanted, const fi_domain_attr& own) noexcept {
  return is_ours(wanted.name) && wanted.data_progress != FI_PROGRESS_AUTO &&
         wanted.mr_mode != fabric::mr_basic && wanted.mr_key_size <= own.mr_key_size &&
         wanted.cq_data_size <= own.cq_data_size && wanted.cq_cnt <= own.cq_cnt &&
         wanted.ep_cnt <= own.ep_cnt && wanted.cntr_cnt <= own.cntr_cnt && wanted.max_ep_tx_ctx <= 1 &&
         wanted.max_ep_rx_ctx <= 1 && wanted.max_ep_stx_ctx == 0 && wanted.max_ep_srx_ctx == 0 &&
         wanted.mr_iov_limit <= own.mr_iov_limit && within(wanted.caps, reach) && wanted.auth_key_size == 0;
}

// ofi_rxm and ofi_rxd look for a base under names such as "weft;^ofi_rxm".
bool suits(const fi_fabric_attr& wanted, const fi_fabric_attr& /*own*/) noexcept {
  return is_ours(wanted.name) &&
         (wanted.prov_name == nullptr || std::strstr(wanted.prov_name, "ofi_") == nullptr);
}

bool suits(const fi_info& hints, const fi_info& own) noexcept {
  const auto part = [](const auto* wanted, const auto* offered) {
    return wanted == nullptr || suits(*wanted, *offered);
  };
  return within(hints.caps, all_caps) && hints.addr_format == FI_FORMAT_UNSPEC && hints.src_addr == nullptr &&
         (hints.dest_addr == nullptr || hints.dest_addrlen == sizeof(courier::Name)) &&
         part(hints.tx_attr, own.tx_attr) && part(hints.rx_attr, own.rx_attr) &&
         part(hints.ep_attr, own.ep_attr) && part(hints.domain_attr, own.domain_attr) &&
         part(hints.fabric_attr, own.fabric_attr);
}

// A newer library's structs are longer, and their ends stay zero.
void describe(fi_info& info) {
  *info.tx_attr = {.msg_order = orders,
                   .inject_size = inject_bytes,
                   .size = Courier::max_requests,
                   .iov_limit = courier::Buffer::max_vectors,
                   .rma_iov_limit = 1};
  *info.rx_attr = {
      .msg_order = orders, .size = Courier::max_receives, .iov_limit = courier::Buffer::max_vectors};
  *info.ep_attr = {.type = FI_EP_RDM,
                   .protocol = fabric::provider_specific | 'w' << 16 | 'f' << 8 | 't',
                   .protocol_version = courier::wire_version,
                   .max_msg_size = SSIZE_MAX,
                   .max_order_raw_size = Courier::max_atomic_bytes,
                   .max_order_war_size = Courier::max_atomic_bytes,
                   .max_order_waw_size = Courier::max_atomic_bytes,
                   .mem_tag_format = 0xaaaa'aaaa'aaaa'aaaa,
                   .tx_ctx_cnt = 1,
                   .rx_ctx_cnt = 1};
  *info.domain_attr = {.name = strdup(fabric::own_provider),
                       .threading = FI_THREAD_SAFE,
                       .control_progress = FI_PROGRESS_AUTO,
                       .data_progress = FI_PROGRESS_MANUAL,
                       .resource_mgmt = FI_RM_ENABLED,
                       .av_type = FI_AV_TABLE,
                       .mr_key_size = sizeof(std::uint64_t),
                       .cq_data_size = sizeof(std::uint64_t),
                       .cq_cnt = many,
                       .ep_cnt = many,
                       .tx_ctx_cnt = many,
                       .rx_ctx_cnt = many,
                       .max_ep_tx_ctx = 1,
                       .max_ep_rx_ctx = 1,
                       .cntr_cnt = many,
                       .mr_iov_limit = 1,
                       .caps = reach,
                       .max_err_data = sizeof(courier::Name),
                       .mr_cnt = std::size_t{1} << 32};
  info.fabric_attr->name = strdup(fabric::own_provider);
}

void adapt(fi_info& info, const fi_info& hints) {
  if (hints.tx_attr != nullptr) info.tx_attr->op_flags = hints.tx_attr->op_flags;
  if (hints.rx_attr != nullptr) info.rx_attr->op_flags = hints.rx_attr->op_flags;
  if (hints.ep_attr != nullptr && hints.ep_attr->mem_tag_format != 0)
    info.ep_attr->mem_tag_format = hints.ep_attr->mem_tag_format;
  if (const fi_domain_attr* wanted = hints.domain_attr) {
    if (wanted->threading != FI_THREAD_UNSPEC) info.domain_attr->threading = wanted->threading;
    if (wanted->av_type != FI_AV_UNSPEC) info.domain_attr->av_type = wanted->av_type;
    if (wanted->mr_mode == fabric::mr_scalable) info.domain_attr->mr_mode = fabric::mr_scalable;
  }
  if (hints.dest_addr != nullptr && (info.dest_addr = std::malloc(hints.dest_addrlen)) != nullptr)
    std::memcpy(info.dest_addr, hints.dest_addr, info.dest_addrlen = hints.dest_addrlen);
}

}  // namespace

// An endpoint has no address that a node and a service could name.
int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t /*flags*/,
             const fi_info* hints, fi_info** info) noexcept {
  if (version < FI_VERSION(1, 5) || node != nullptr || service != nullptr) return -FI_ENODATA;
  std::unique_ptr<fi_info, decltype(&fi_freeinfo)> own(fi_allocinfo(), fi_freeinfo);
  if (!own) return -FI_ENOMEM;
  describe(*own);
  if (hints != nullptr && !suits(*hints, *own)) return -FI_ENODATA;
  if (hints != nullptr) adapt(*own, *hints);
  own->caps = caps_for(hints != nullptr ? hints->caps : 0);
  own->tx_attr->caps = own->caps & ~(receive_only | reach);
  own->rx_attr->caps = own->caps & ~(transmit_only | reach);
  *info = own.release();
  return 0;
}

}  // namespace weft::provider
