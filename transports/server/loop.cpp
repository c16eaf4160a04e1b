#include "transports/server/loop.hpp"

#include <sys/epoll.h>

#include "base/log.hpp"
#include "transports/fabric/library.hpp"

namespace weft::server {
namespace {

using namespace std::chrono_literals;

// After work the server polls the provider for this long, then its descriptors, and then it sleeps.
constexpr auto busy_limit = 300us;
constexpr auto polling_limit = 4ms;
constexpr auto tether_period = 200us;
constexpr int tick_ms = 1;
constexpr int deadline_tick_ms = 50;

}  // namespace

Loop::Loop(const base::FabricConfig& config, std::uint64_t server, Registry& registry)
    : server_(server), registry_(registry), epoll_(epoll_create1(EPOLL_CLOEXEC)), switchboard_(config) {
  watch(EPOLL_CTL_ADD, thread_.bell().fd(), EPOLLIN);
  local_rail_ = listen_at({base::Rail::Kind::local, "weft-" + base::random_hex(16)}).rail();
  for (const std::string& host : config.addresses())
    ip_rails_.push_back(listen_at(tether::serving_rail(host, 0)).rail());
  sleep_set_.reserve(Switchboard::max_responders + 2);
  fabric::Library::prepare();
  thread_.start("weft-server", [this] { run(); });
}

tether::Address Loop::listen_at(const base::Rail& rail) {
  const int listener = listeners_.emplace_back(tether::Address(rail).listen()).get();
  watch(EPOLL_CTL_ADD, listener, EPOLLIN);
  return tether::Address::of(listener);
}

void Loop::revoke(Registry::Grants grants) {
  auto waiter = std::make_shared<std::promise<void>>();
  const std::future<void> released = waiter->get_future();
  errands_.post([this, revocation = Revocation{std::move(waiter), std::move(grants)}] { apply(revocation); });
  released.wait();
}

void Loop::outdate(base::ChunkId chunk) {
  for (const std::shared_ptr<Grant>& grant : registry_.grants_of(chunk)) {
    // A peer that fails takes its other holds with it.
    for (const Grant::Holder& holder : std::set(grant->holders)) {
      if (!grant->holders.contains(holder)) continue;
      holder.peer->outdate(holder.handle);
      review(holder.peer->channel().socket());
    }
  }
}

std::string Loop::provider_in_use() {
  return switchboard_.responders().empty() ? "" : switchboard_.responders().begin()->first.first;
}

void Loop::run() noexcept {
  Patience patience(polling_limit);
  for (bool idle = true; !thread_.stopping();) {
    const Wake wake = idle ? await_work(patience) : Wake::tick;
    if (wake == Wake::nothing) continue;
    const Clock::time_point now = Clock::now();
    if (serve_fabric(now) || wake == Wake::fabric) {
      patience.renew();
      idle = false;
    } else if (!idle) {
      idle = !patience.keep_polling(now) || patience.waited(now) > busy_limit;
    }
    // The next step of a write is another server's, which may be waiting for this core.
    if (replicas_.is_in_exchange(now)) sched_yield();
  }
}

// A server that was frozen must learn which sessions were given up meanwhile before it applies what they
// sent. One-sided writes land while the provider is polled, and requests when they are answered.
bool Loop::serve_fabric(Clock::time_point now) noexcept {
  bool worked = false;
  serve_overdue_tethers(now);
  for (auto& [key, responder] : switchboard_.responders()) worked |= responder->collect();
  if (worked) serve_overdue_tethers(Clock::now());
  for (auto& [key, responder] : switchboard_.responders()) responder->answer();
  if (!replicas_.advance()) return worked;
  // What a follower has just confirmed can be answered.
  for (auto& [key, responder] : switchboard_.responders()) responder->answer();
  return true;
}

// Watches descriptors rather than polling the provider, so that a freeze here lets nothing land unseen.
Loop::Wake Loop::await_work(Patience& patience) noexcept {
  bool ticks = replicas_.needs_ticks();
  sleep_set_.assign({{.fd = epoll_.get(), .events = POLLIN}});
  if (!replicas_.empty()) sleep_set_.push_back({.fd = replicas_.wait_fd(), .events = POLLIN});
  for (auto& [key, responder] : switchboard_.responders()) {
    if (!responder->may_sleep()) return Wake::fabric;
    ticks |= responder->needs_ticks();
    sleep_set_.push_back({.fd = responder->wait_fd(), .events = POLLIN});
  }

  const bool timed = !with_deadlines_.empty() || !accepting_;
  const bool polling = sleep_set_.size() > 1 && patience.keep_polling(Clock::now());
  const int timeout_ms = polling ? 0 : ticks ? tick_ms : timed ? deadline_tick_ms : -1;
  const int ready = poll(sleep_set_.data(), sleep_set_.size(), timeout_ms);
  const bool tethers_ready = sleep_set_[0].revents != 0;
  if (tethers_ready || timed) serve_tethers();
  return ready > (tethers_ready ? 1 : 0)    ? Wake::fabric
         : ticks || replicas_.needs_ticks() ? Wake::tick
                                            : Wake::nothing;
}

void Loop::serve_overdue_tethers(Clock::time_point now) noexcept {
  if (now - tethers_served_ > tether_period) serve_tethers();
}

void Loop::serve_tethers() noexcept {
  std::array<epoll_event, 256> events;
  tethers_served_ = Clock::now();
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int fd = event.data.fd;
    try {
      if (fd == thread_.bell().fd()) {
        thread_.bell().clear();
        errands_.run();
      } else if (std::any_of(listeners_.begin(), listeners_.end(),
                             [=](auto& each) { return each.get() == fd; })) {
        accept_from(fd);
      } else if (const auto found = connections_.find(fd); found != connections_.end()) {
        found->second.peer->serve();
        review(fd);
      }
    } catch (const std::exception& error) {
      base::log(base::LogLevel::error, "the memory server drops a client: {}", error.what());
      connections_.erase(fd);
    }
  }
  if (!with_deadlines_.empty()) expire_peers();
  if (count == 0 && !accepting_) set_accepting(true);
}

void Loop::accept_from(int listener) {
  base::Fd socket = tether::accept_from(listener);
  if (!socket) {
    // The connection stays in the backlog, and would wake this thread without end.
    if (errno == EMFILE || errno == ENFILE) set_accepting(false);
    return;
  }
  const int fd = socket.get();
  auto peer = std::make_unique<Peer>(std::move(socket), server_, registry_, switchboard_, replicas_);
  watch(EPOLL_CTL_ADD, fd, EPOLLIN);
  connections_[fd] = {std::move(peer), EPOLLIN};
  review(fd);
}

void Loop::set_accepting(bool accepting) noexcept {
  accepting_ = accepting;
  for (const base::Fd& listener : listeners_) {
    const int fd = listener.get();
    epoll_event event{.events = accepting ? EPOLLIN : 0U, .data = {.fd = fd}};
    epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event);
  }
}

void Loop::apply(const Revocation& revocation) {
  for (const std::shared_ptr<Grant>& grant : revocation.grants) {
    while (!grant->holders.empty()) {
      const Grant::Holder holder = grant->holders.extract(grant->holders.begin()).value();
      holder.peer->revoke(holder.handle, revocation.waiter);
      review(holder.peer->channel().socket());
    }
  }
}

void Loop::expire_peers() {
  const Clock::time_point now = Clock::now();
  for (const int fd : std::exchange(with_deadlines_, {})) {
    if (const auto found = connections_.find(fd); found != connections_.end()) {
      found->second.peer->expire(now);
      review(fd);
    }
  }
}

// After anything that a peer did.
void Loop::review(int socket) {
  Connection& connection = connections_.at(socket);
  if (connection.peer->finished()) {
    // Closing alone would leave it in the set while a forked child has a copy.
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
    connections_.erase(socket);
    return;
  }
  const std::uint32_t events = connection.peer->channel().has_unsent() ? EPOLLOUT : EPOLLIN;
  if (std::exchange(connection.events, events) != events) watch(EPOLL_CTL_MOD, socket, events);
  if (connection.peer->deadline()) with_deadlines_.insert(socket);
}

void Loop::watch(int operation, int fd, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  if (epoll_ctl(epoll_.get(), operation, fd, &event) != 0) base::fail_system("watch a socket");
}

}  // namespace weft::server
