#include "transports/verbs/responder.hpp"

#include <sys/epoll.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/secret.hpp"
#include "transports/tether/socket.hpp"

namespace weft::verbs {
namespace {

using namespace std::chrono_literals;

// Looking for a connection request takes a system call, which a busy server makes only so often.
constexpr auto event_period = 200us;

}  // namespace

Responder::Responder(const Port& port)
    : device_(open_device(port.adapter)),
      events_(open_event_channel()),
      listener_(open_id(events_)),
      channel_(open_completion_channel(device_.get())),
      epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  const tether::Address own(tether::ip_rail(port.interface.address, 0));
  if (Library::get().rdma_bind_addr(listener_.get(), const_cast<sockaddr*>(own.raw())) != 0 ||
      Library::get().rdma_listen(listener_.get(), SOMAXCONN) != 0) {
    fail_to("listen on " + port.name);
  }
  name_ = tether::Address::of(*rdma_get_local_addr(listener_.get())).rail().address;
  for (const int fd : {events_->fd, channel_->fd}) {
    epoll_event readable{.events = EPOLLIN};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &readable) != 0) fail_to("watch " + port.name);
  }
}

void Responder::admit(const program::Holdings& holdings) {
  tenants_.try_emplace(&holdings, channel_, holdings);
}

void Responder::dismiss(const program::Holdings& holdings) noexcept { tenants_.erase(&holdings); }

link::Key Responder::open_key(const program::Memory& memory, const program::Holdings& holdings) {
  const unsigned writing = memory.bounds.writable ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0;
  Registration made = register_memory(tenants_.at(&holdings).domain(), {memory.base, memory.bounds.size},
                                      IBV_ACCESS_REMOTE_READ | writing);
  const std::uint32_t key = made->rkey;
  return {std::move(made), key, reinterpret_cast<std::uintptr_t>(memory.base)};
}

std::uint64_t Responder::open_session(std::string_view /*peer_name*/, const program::Holdings& holdings) {
  const std::uint64_t secret = base::random_u64();
  Tenant& tenant = tenants_.at(&holdings);
  tenant.open_session(secret);
  sessions_.emplace(secret, &tenant);
  return secret;
}

void Responder::close_session(std::uint64_t secret) noexcept {
  if (const auto entry = sessions_.extract(secret)) entry.mapped()->close_session(secret);
}

// The tethers say when a client is gone, so only requests for a connection matter.
void Responder::take_events() noexcept {
  events_taken_ = Clock::now();
  while (Event event = next_event(events_)) {
    if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST) continue;
    const rdma_conn_param& terms = event->param.conn;
    Greeting greeting{.version = 0};
    if (terms.private_data_len >= sizeof greeting)
      std::memcpy(&greeting, terms.private_data, sizeof greeting);
    Id id(event->id);
    const std::uint8_t reads = terms.responder_resources;
    event.reset();
    greet(std::move(id), greeting, reads);
  }
}

void Responder::greet(Id id, const Greeting& greeting, std::uint8_t reads) noexcept {
  const auto found = sessions_.find(greeting.secret);
  try {
    if (greeting.version == Greeting::current_version && found != sessions_.end() &&
        found->second->accept(greeting.secret, id, reads)) {
      return;
    }
  } catch (const std::exception& error) {
    base::log(base::LogLevel::warning, "the memory server turns a client away: {}", error.what());
  }
  Library::get().rdma_reject(id.get(), nullptr, 0);
}

bool Responder::collect() noexcept {
  bool worked = false;
  for (auto& [holdings, tenant] : tenants_) worked |= tenant.collect();
  if (Clock::now() - events_taken_ > event_period) take_events();
  return worked;
}

void Responder::answer() noexcept {
  for (auto& [holdings, tenant] : tenants_) tenant.answer(workbench_);
}

bool Responder::needs_ticks() const noexcept {
  return std::any_of(tenants_.begin(), tenants_.end(),
                     [](const auto& entry) { return entry.second.needs_ticks(); });
}

bool Responder::may_sleep() noexcept {
  take_events();
  bool idle = true;
  while (void* woken = next_woken(channel_)) static_cast<Tenant*>(woken)->on_woken();
  for (auto& [holdings, tenant] : tenants_) idle &= tenant.arm();
  return idle;
}

}  // namespace weft::verbs
