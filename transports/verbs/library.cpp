#include "transports/verbs/library.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::verbs {
namespace {

template <class Owner>
Owner checked(Owner owner, std::string_view action) {
  if (!owner) fail_to(action);
  return owner;
}

template <class Channel>
Channel unblocked(Channel channel) {
  if (fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0) fail_to("set up an RDMA channel");
  return channel;
}

}  // namespace

const Library& Library::get() {
  static const Library library;
  return library;
}

void fail_to(std::string_view action) {
  const int number = errno;
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  // An adapter's queues are locked memory too. A limit of zero gives EPERM.
  if ((number == ENOMEM || number == EPERM) && locked.rlim_cur != RLIM_INFINITY) {
    base::fail(Errc::no_path, "cannot {}: the locked-memory limit is {}; raise it with `ulimit -l`", action,
               base::format_size(locked.rlim_cur));
  }
  base::fail(Errc::no_path, "cannot {}: {}{}", action, base::system_reason(number),
             number == EMFILE ? "; raise the limit with `ulimit -n`" : "");
}

EventChannel open_event_channel() {
  return unblocked(checked(EventChannel(Library::get().rdma_create_event_channel()),
                           "open /dev/infiniband/rdma_cm, which needs the module rdma_ucm"));
}

Id open_id(const EventChannel& channel) {
  rdma_cm_id* id = nullptr;
  if (Library::get().rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_TCP) != 0)
    fail_to("start an RDMA connection");
  return Id(id);
}

Device open_device(ibv_device* adapter) {
  return checked(Device(Library::get().ibv_open_device(adapter)), "open an RDMA adapter");
}

Domain open_domain(ibv_context* device) {
  return checked(Domain(Library::get().ibv_alloc_pd(device)), "make an RDMA protection domain");
}

CompletionChannel open_completion_channel(ibv_context* device) {
  return unblocked(checked(CompletionChannel(Library::get().ibv_create_comp_channel(device)),
                           "make an RDMA completion channel"));
}

CompletionQueue open_completion_queue(const CompletionChannel& channel, int entries, void* owner) {
  return checked(
      CompletionQueue(Library::get().ibv_create_cq(channel->context, entries, owner, channel.get(), 0)),
      "make an RDMA completion queue");
}

Registration try_register(ibv_pd* domain, std::span<std::byte> memory, unsigned access) noexcept {
  return Registration(Library::get().ibv_reg_mr_iova2(
      domain, memory.data(), memory.size(), reinterpret_cast<std::uintptr_t>(memory.data()), access));
}

Registration register_memory(ibv_pd* domain, std::span<std::byte> memory, unsigned access) {
  const std::string action = fmt::format("register {} for RDMA", base::format_size(memory.size()));
  return checked(try_register(domain, memory, access), action);
}

ibv_device_attr limits_of(ibv_context* device) {
  ibv_device_attr limits{};
  errno = Library::get().ibv_query_device(device, &limits);
  if (errno != 0) fail_to("ask an RDMA adapter for its limits");
  return limits;
}

Event next_event(const EventChannel& channel) noexcept {
  rdma_cm_event* event = nullptr;
  return Event(Library::get().rdma_get_cm_event(channel.get(), &event) == 0 ? event : nullptr);
}

void* next_woken(const CompletionChannel& channel) noexcept {
  ibv_cq* queue = nullptr;
  void* owner = nullptr;
  if (Library::get().ibv_get_cq_event(channel.get(), &queue, &owner) != 0) return nullptr;
  Library::get().ibv_ack_cq_events(queue, 1);
  return owner;
}

void break_off(ibv_qp* pair) noexcept {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  if (pair != nullptr) Library::get().ibv_modify_qp(pair, &attributes, IBV_QP_STATE);
}

}  // namespace weft::verbs
