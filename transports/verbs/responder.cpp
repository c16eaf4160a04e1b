#include "transports/verbs/responder.hpp"

#include <sys/epoll.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/secret.hpp"

namespace weft::verbs {
namespace {

using namespace std::chrono_literals;

// Looking for a connection request takes a system call, which a busy server makes only so often.
constexpr auto event_period = 200us;

}  // namespace

Responder::Responder(const Port& port)
    : device_(open_device(port.adapter)),
      events_(open_event_channel()),
      listener_(listen_on(port, events_)),
      channel_(open_completion_channel(device_.get())),
      epoll_(epoll_create1(EPOLL_CLOEXEC)) {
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

void Responder::take_events() noexcept {
  events_taken_ = Clock::now();
  while (std::optional<Caller> caller = next_caller(events_)) greet(*caller);
}

void Responder::greet(Caller& caller) noexcept {
  const auto found = sessions_.find(caller.secret);
  try {
    if (found != sessions_.end() && found->second->accept(caller)) return;
  } catch (const std::exception& error) {
    base::log(base::LogLevel::warning, "the memory server turns a client away: {}", error.what());
  }
  caller.reject();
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
