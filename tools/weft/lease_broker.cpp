#include "tools/weft/lease_broker.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/parcel.hpp"
#include "tools/weft/far_account.hpp"

namespace weft::cli {
namespace {

using allocator::run::Request;

/// A heap's first lease.
constexpr std::uint64_t trial_bytes = 256_KiB;
/// Strangers that connect and say nothing must not use up the descriptors.
constexpr std::size_t max_silent_connections = 512;

base::Fd listen_at(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  base::Fd listener(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!listener || ::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    base::fail_system("listen for the command's requests");
  }
  return listener;
}

/// In constant time.
bool matches(const allocator::run::Secret& shown, const std::string& secret) noexcept {
  unsigned difference = 0;
  for (std::size_t i = 0; i < shown.size(); ++i)
    difference |= static_cast<unsigned char>(shown[i] ^ secret[i]);
  return difference == 0;
}

bool is_readable(const base::Fd& fd) noexcept {
  pollfd wait{fd.get(), POLLIN, 0};
  return ::poll(&wait, 1, 0) > 0;
}

}  // namespace

LeaseBroker::LeaseBroker(base::Config config, control::LeaseRequest terms,
                         std::optional<std::uint64_t> local_bytes)
    : runtime_(runtime::Runtime::open(std::move(config))),
      terms_(std::move(terms)),
      far_(local_bytes ? std::make_unique<FarMemory>(runtime_, *local_bytes) : nullptr),
      name_("weft-run-" + base::random_hex(8)),
      secret_(base::random_hex(sizeof(allocator::run::Secret) / 2)),
      listener_(listen_at(name_)),
      first_account_(open_account()) {
  first_account_->prepare(trial_bytes);
}

// A process that still has far memory is killed, before its faults would go unserved.
LeaseBroker::~LeaseBroker() {
  for (const auto& [process, tenant] : tenants_) {
    if (far_) ::syscall(SYS_pidfd_send_signal, tenant.process.get(), SIGKILL, nullptr, 0);
  }
}

std::shared_ptr<Account> LeaseBroker::open_account() {
  if (!far_) return std::make_shared<Account>(runtime_, terms_);
  return std::make_shared<FarAccount>(runtime_, terms_, *far_, [this](Account& account, auto fd, auto then) {
    const std::scoped_lock lock(mutex_);
    watches_.push_back({account.shared_from_this(), std::move(fd), std::move(then)});
    bell_.ring();
  });
}

std::string LeaseBroker::address() const {
  return fmt::format("{} {} {} {}", far_ ? "far" : "pool", ::geteuid(), name_, secret_);
}

void LeaseBroker::take_hang_ups() {
  bell_.clear();
  const std::scoped_lock lock(mutex_);
  std::erase_if(watches_, [this](Watch& watch) {
    pollfd wait{watch.fd->get(), 0, 0};
    if (::poll(&wait, 1, 0) <= 0) return false;
    const auto tenant =
        std::ranges::find(tenants_, watch.account, [](const auto& entry) { return entry.second.account; });
    // A process that has ended may have left copies for a child.
    if (tenant == tenants_.end()) {
      evictions_.emplace_back(std::async(std::launch::async, [earlier = evictions_, own = watch] {
        for (const auto& eviction : earlier) eviction.wait();
        own.then();
      }));
    } else {
      enqueue(tenant->second, [then = watch.then](Account&) { then(); });
    }
    return true;
  });
}

void LeaseBroker::serve_until(std::span<pollfd> others) {
  while (true) {
    std::vector<pollfd> waits(others.begin(), others.end());
    waits.push_back({listener_.get(), POLLIN, 0});
    for (const base::Fd& connection : connections_) waits.push_back({connection.get(), POLLIN, 0});
    for (const auto& [process, tenant] : tenants_) waits.push_back({tenant.process.get(), POLLIN, 0});
    waits.push_back({bell_.fd(), POLLIN, 0});
    {
      const std::scoped_lock lock(mutex_);
      for (const Watch& watch : watches_) waits.push_back({watch.fd->get(), 0, 0});
    }
    if (::poll(waits.data(), waits.size(), -1) < 0 && errno != EINTR) base::fail_system("wait for requests");

    // The dead go first: a request may need their memory, or come from a process with their number.
    accept_all();
    bury_ended();
    take_hang_ups();
    for (auto connection = connections_.begin(); connection != connections_.end();) {
      if (is_readable(*connection)) handle(std::move(*connection));
      connection = *connection ? std::next(connection) : connections_.erase(connection);
    }
    while (connections_.size() > max_silent_connections) connections_.pop_front();

    std::copy_n(waits.begin(), others.size(), others.begin());
    if (std::any_of(others.begin(), others.end(), [](const pollfd& wait) { return wait.revents != 0; }))
      return;
  }
}

void LeaseBroker::settle() {
  bury_ended();
  take_hang_ups();
  first_account_.reset();
  for (const auto& eviction : evictions_) eviction.wait();
}

void LeaseBroker::bury_ended() {
  std::erase_if(evictions_, [](const auto& job) {
    return job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  for (auto entry = tenants_.begin(); entry != tenants_.end();) {
    const bool ended = is_readable(entry->second.process);
    if (ended) evict(entry->second);
    entry = ended ? tenants_.erase(entry) : std::next(entry);
  }
}

void LeaseBroker::accept_all() {
  for (std::size_t count = 0; count < max_silent_connections; ++count) {
    base::Fd connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection) return;
    connections_.push_back(std::move(connection));
  }
}

void LeaseBroker::handle(base::Fd connection) {
  Request request;
  base::Fd file;
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!base::receive_record(connection, request, file) || request.version != allocator::run::version ||
      !matches(request.secret, secret_) ||
      ::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return;
  }
  Tenant* tenant = tenant_of(peer.pid, request.image);
  if (tenant == nullptr) return;
  auto awaited = request.kind == Request::Kind::settle ? evictions_ : decltype(evictions_)();
  enqueue(*tenant, [order = Account::Order{request, std::move(connection), std::move(file)},
                    awaited = std::move(awaited)](Account& account) mutable {
    for (const auto& eviction : awaited) eviction.wait();
    account.serve(std::move(order));
  });
}

/// Null if the process has ended.
LeaseBroker::Tenant* LeaseBroker::tenant_of(pid_t process, std::uint64_t image) {
  const auto found = tenants_.find(process);
  if (found != tenants_.end() && found->second.image == image) return &found->second;
  if (found != tenants_.end()) evict(tenants_.extract(found).mapped());
  base::Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
  if (!handle) return nullptr;
  auto account = first_account_ ? std::move(first_account_) : open_account();
  return &tenants_.emplace(process, Tenant{std::move(handle), image, std::move(account)}).first->second;
}

void LeaseBroker::evict(Tenant& tenant) {
  enqueue(tenant, [](Account& account) { account.close(); });
  evictions_.push_back(tenant.last_job);
}

template <class Job>
void LeaseBroker::enqueue(Tenant& tenant, Job job) {
  // What a job holds is moved out to run, or each would keep all before it alive.
  auto run = [before = tenant.last_job, account = tenant.account, job = std::move(job)]() mutable {
    if (const auto previous = std::move(before); previous.valid()) previous.wait();
    Job own = std::move(job);
    own(*account);
  };
  tenant.last_job = std::async(std::launch::async, std::move(run));
}

}  // namespace weft::cli
