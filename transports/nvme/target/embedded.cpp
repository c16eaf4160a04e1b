// The embedded NVMe/TCP target: its listeners, and the one thread that serves them.
#include <poll.h>
#include <sys/epoll.h>

#include "base/log.hpp"
#include "transports/errands.hpp"
#include "transports/nvme/target/connection.hpp"
#include "transports/patience.hpp"
#include "transports/tether/socket.hpp"

namespace weft::nvme::target {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_connections = 4096;
constexpr auto polling_limit = 4ms;
constexpr auto sweep_period = 250ms;
// While one queue has all the work, its socket is read without asking epoll first, but for once in this time.
constexpr auto epoll_period = 50us;

class EmbeddedTarget final : public Target {
 public:
  explicit EmbeddedTarget(const base::Config& config);
  ~EmbeddedTarget() override;

  const std::vector<base::Rail>& rails() const noexcept override { return directory_.rails; }
  void add(const Subsystem& subsystem) override;
  void remove(const Subsystem& subsystem) override;

 private:
  struct Entry {
    std::unique_ptr<Connection> connection;
    bool watches_room = false;
  };

  bool watch(int operation, int fd, std::uint32_t events) const noexcept;
  void run() noexcept;
  bool serve_ready(int timeout_ms);
  void accept_all(int listener);
  bool serve(int socket, bool read);
  bool finish_jobs();
  void close(int socket);
  void sweep();

  Directory directory_;
  Disk disk_;
  base::Fd epoll_{epoll_create1(EPOLL_CLOEXEC)};
  std::vector<base::Fd> listeners_;
  std::unordered_map<int, Entry> connections_;
  std::vector<std::unique_ptr<Connection>> dying_;
  std::vector<int> answered_;
  int hot_ = -1;                      // the socket of the I/O queue that had work last
  Clock::time_point shared_until_{};  // for so long another has had work too
  Clock::time_point next_sweep_{};
  Clock::time_point next_complaint_{};

  Errands errands_{thread_};
  Background thread_;
};

EmbeddedTarget::EmbeddedTarget(const base::Config& config) {
  for (const std::string& address : config.fabric.addresses()) {
    const base::Fd& listener = listeners_.emplace_back(
        tether::Address(tether::serving_rail(address, config.nvme.port.value_or(0))).listen());
    directory_.rails.push_back(
        {base::Rail::Kind::nvme_tcp, tether::Address::of(listener.get()).rail().address});
    if (!watch(EPOLL_CTL_ADD, listener.get(), EPOLLIN | EPOLLET)) base::fail_system("watch a socket");
  }
  if (!watch(EPOLL_CTL_ADD, thread_.bell().fd(), EPOLLIN) || !watch(EPOLL_CTL_ADD, disk_.fd(), EPOLLIN))
    base::fail_system("watch an eventfd");
  thread_.start("weft-target", [this] { run(); });
}

EmbeddedTarget::~EmbeddedTarget() { thread_.stop(); }

bool EmbeddedTarget::watch(int operation, int fd, std::uint32_t events) const noexcept {
  epoll_event event{events, {.fd = fd}};
  return epoll_ctl(epoll_.get(), operation, fd, &event) == 0;
}

void EmbeddedTarget::add(const Subsystem& subsystem) {
  errands_.ask([&] {
    directory_.subsystems[subsystem.names.subsystem] = std::make_shared<Served>(Served{subsystem});
    ++directory_.generation;
  });
}

void EmbeddedTarget::remove(const Subsystem& subsystem) {
  errands_.ask([&] {
    if (const auto removed = directory_.subsystems.extract(subsystem.names.subsystem))
      removed.mapped()->removed = true;
    ++directory_.generation;
    sweep();
  });
}

void EmbeddedTarget::run() noexcept {
  Patience patience(polling_limit);
  bool polling = false;
  for (Clock::time_point next_epoll{}; !thread_.stopping();) {
    const Clock::time_point now = directory_.now = Clock::now();
    bool worked = false;
    if (polling && now < next_epoll && now > shared_until_) {
      worked = serve(hot_, true);
    } else {
      next_epoll = now + epoll_period;
      const bool has_deadlines = !connections_.empty() || next_sweep_ == Clock::time_point{};
      worked = serve_ready(polling ? 0 : has_deadlines ? static_cast<int>(sweep_period.count()) : -1);
    }
    if (disk_.busy()) worked |= finish_jobs();
    if (directory_.now >= next_sweep_) sweep();
    if (worked) patience.renew();
    polling = worked || (polling && patience.keep_polling(now));
  }
  while (!connections_.empty()) close(connections_.begin()->first);
  for (pollfd ended{disk_.fd(), POLLIN}; disk_.busy(); finish_jobs()) poll(&ended, 1, 10);
}

// Only I/O counts as work, so that keep-alives do not keep the thread polling.
bool EmbeddedTarget::serve_ready(int timeout_ms) {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  if (timeout_ms != 0) directory_.now = Clock::now();
  bool worked = false;
  for (int index = 0; index < count; ++index) {
    const int fd = events[index].data.fd;
    if (connections_.contains(fd)) {
      worked |= serve(fd, (events[index].events & ~EPOLLOUT) != 0);
    } else if (fd == disk_.fd()) {
      disk_.clear();
    } else if (fd == thread_.bell().fd()) {
      thread_.bell().clear();
      errands_.run();
    } else {
      for (const base::Fd& listener : listeners_) {
        if (listener.get() == fd) accept_all(fd);
      }
    }
  }
  return worked;
}

// One that cannot be taken is closed at once. Out of descriptors, those that wait are tried at the next
// sweep.
void EmbeddedTarget::accept_all(int listener) {
  while (base::Fd socket = tether::accept_from(listener)) {
    const int fd = socket.get();
    if (connections_.size() + dying_.size() >= max_connections) continue;
    try {
      auto connection = std::make_unique<Connection>(std::move(socket), directory_, disk_);
      if (watch(EPOLL_CTL_ADD, fd, EPOLLIN)) connections_.emplace(fd, Entry{std::move(connection)});
    } catch (const std::exception& error) {
      base::log(base::LogLevel::warning, "an NVMe host is turned away: {}", error.what());
    }
  }
}

// A thawed target sees here that a controller has expired, before it reads what that one's host has given up.
bool EmbeddedTarget::serve(int socket, bool read) {
  const auto found = connections_.find(socket);
  if (found == connections_.end()) return false;
  Entry& entry = found->second;
  Connection& connection = *entry.connection;
  if (connection.session().is_over()) return close(socket), false;

  bool heard = false;
  std::string complaint;
  try {
    heard = read && connection.receive();
    disk_.submit();
    connection.send();
    if (connection.fault().kind >= Fault::Kind::corrupted) complaint = connection.fault().what;
  } catch (const std::exception& error) {
    complaint = error.what();
  }
  if (!complaint.empty() && directory_.now >= next_complaint_) {
    next_complaint_ = directory_.now + 100ms;
    base::log(base::LogLevel::warning, "a connection of an NVMe host is closed: {}", complaint);
  }
  if (!complaint.empty() || connection.fault()) return close(socket), false;

  if (const bool unsent = connection.has_unsent(); std::exchange(entry.watches_room, unsent) != unsent)
    watch(EPOLL_CTL_MOD, socket, unsent ? EPOLLIN | EPOLLOUT : EPOLLIN);
  if (connection.session().queue() == 0 || (read && !heard)) return false;
  if (std::exchange(hot_, socket) != socket) shared_until_ = directory_.now + polling_limit;
  return true;
}

bool EmbeddedTarget::finish_jobs() {
  disk_.submit();
  answered_.clear();
  while (Disk::Job* const job = disk_.take()) {
    const int socket = Connection::finish(*job).socket();
    if (answered_.empty() || answered_.back() != socket) answered_.push_back(socket);
  }
  for (const int socket : answered_) serve(socket, false);
  std::erase_if(dying_, [](const auto& connection) { return connection->is_drained(); });
  return !answered_.empty();
}

void EmbeddedTarget::close(int socket) {
  std::unique_ptr<Connection> connection = std::move(connections_.extract(socket).mapped().connection);
  watch(EPOLL_CTL_DEL, socket, 0);
  connection->close();
  if (!connection->is_drained()) dying_.push_back(std::move(connection));
  // Its controller's other queues may have to follow.
  next_sweep_ = {};
}

void EmbeddedTarget::sweep() {
  next_sweep_ = directory_.now + sweep_period;
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    const auto& [socket, present] = *entry++;
    if (present.connection->session().is_over()) close(socket);
  }
  for (const base::Fd& listener : listeners_) accept_all(listener.get());
}

}  // namespace
}  // namespace weft::nvme::target

namespace weft::nvme {

std::unique_ptr<Target> open_embedded_target(const base::Config& config) {
  return std::make_unique<target::EmbeddedTarget>(config);
}

}  // namespace weft::nvme
