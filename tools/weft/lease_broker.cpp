#include "tools/weft/lease_broker.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <bit>
#include <cstring>

#include "runtime/lease_memory.hpp"
#include "runtime/region.hpp"

namespace weft::cli {
namespace {

using allocator::run::Reply;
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

void answer(const base::Fd& connection, Reply reply, const base::Fd& file = {}) noexcept {
  iovec bytes{&reply, sizeof reply};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &bytes, .msg_iovlen = 1};
  if (const int fd = file.get(); fd >= 0) {
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  ::sendmsg(connection.get(), &message, MSG_NOSIGNAL);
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

/// One process's leases. One job at a time uses it.
class LeaseBroker::Account {
 public:
  Account(std::shared_ptr<runtime::Runtime> runtime, std::string pool)
      : runtime_(std::move(runtime)), pool_(std::move(pool)) {}

  /// Throws.
  void prepare(std::uint64_t size_bytes) {
    if (ready_ && ready_->info().size == size_bytes) return;
    ready_.reset();
    if (size_bytes != 0) ready_ = lease(size_bytes);
  }

  void serve(const Request& request, const base::Fd& connection) noexcept {
    try {
      switch (request.kind) {
        case Request::Kind::take: return take(request, connection);
        case Request::Kind::expect: return prepare(request.wanted_bytes);
        case Request::Kind::give: leases_.erase(request.lease); return;
        case Request::Kind::settle: prepare(0); return answer(connection, {});
      }
    } catch (const std::exception& error) {
      const auto* known = dynamic_cast<const Error*>(&error);
      Reply reply{.status = base::status_of(known != nullptr ? base::code_of(*known) : Errc::system)};
      std::string_view(error.what()).copy(reply.sentence.data(), reply.sentence.size() - 1);
      answer(connection, reply);
    }
  }

  void close() noexcept {
    ready_.reset();
    leases_.clear();
  }

 private:
  std::unique_ptr<runtime::Region> lease(std::uint64_t size_bytes) {
    control::Lease lease =
        runtime_->leases().acquire({.size_bytes = size_bytes, .mappable = true, .pool = pool_});
    return runtime::Region::of_lease(runtime_, std::move(lease), {.mappable = true, .keep_file = true});
  }

  std::unique_ptr<runtime::Region> lease_most(const allocator::Growth& growth) {
    for (std::size_t size = growth.wanted_bytes;; size = runtime::halved(size, growth)) {
      try {
        return lease(size);
      } catch (const Error& error) {
        if (!runtime::is_shortage(error) || size <= growth.needed_bytes) throw;
      }
    }
  }

  void take(const Request& request, const base::Fd& connection) {
    const std::uint64_t ready_bytes = ready_ ? ready_->info().size : 0;
    if (ready_bytes < request.needed_bytes || ready_bytes > request.wanted_bytes) ready_.reset();
    auto region = ready_ ? std::move(ready_) : lease_most({request.needed_bytes, request.wanted_bytes});
    const weft_region_info info = region->info();
    const base::Fd file = region->take_file();
    if (!file)
      base::fail(Errc::unsupported,
                 "the pool {} is a device, which cannot hold a program's heap; name another with --pool",
                 info.pool);
    leases_.emplace(info.id, std::move(region));
    answer(connection, {.lease = info.id, .size_bytes = info.size, .page_bytes = info.page_size}, file);
  }

  std::shared_ptr<runtime::Runtime> runtime_;
  std::string pool_;
  std::unique_ptr<runtime::Region> ready_;
  std::map<std::uint64_t, std::unique_ptr<runtime::Region>> leases_;
};

LeaseBroker::LeaseBroker(base::Config config, std::string pool)
    : runtime_(runtime::Runtime::open(std::move(config))),
      pool_(std::move(pool)),
      name_("weft-run-" + base::random_hex(8)),
      secret_(base::random_hex(sizeof(allocator::run::Secret) / 2)),
      listener_(listen_at(name_)),
      first_account_(std::make_shared<Account>(runtime_, pool_)) {
  first_account_->prepare(trial_bytes);
}

LeaseBroker::~LeaseBroker() = default;

std::string LeaseBroker::address() const { return fmt::format("pool {} {} {}", ::geteuid(), name_, secret_); }

void LeaseBroker::serve_until(std::span<pollfd> others) {
  while (true) {
    std::vector<pollfd> waits(others.begin(), others.end());
    waits.push_back({listener_.get(), POLLIN, 0});
    for (const base::Fd& connection : connections_) waits.push_back({connection.get(), POLLIN, 0});
    for (const auto& [process, tenant] : tenants_) waits.push_back({tenant.process.get(), POLLIN, 0});
    if (::poll(waits.data(), waits.size(), -1) < 0 && errno != EINTR) base::fail_system("wait for requests");

    // The dead go first: a request may need their memory, or come from a process with their number.
    accept_all();
    bury_ended();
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
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::recv(connection.get(), &request, sizeof request, MSG_TRUNC) != sizeof request ||
      request.version != allocator::run::version || !matches(request.secret, secret_) ||
      ::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return;
  }
  Tenant* tenant = tenant_of(peer.pid, request.image);
  if (tenant == nullptr) return;
  auto awaited = request.kind == Request::Kind::settle ? evictions_ : decltype(evictions_)();
  enqueue(*tenant,
          [request, connection = std::move(connection), awaited = std::move(awaited)](Account& account) {
            for (const auto& eviction : awaited) eviction.wait();
            account.serve(request, connection);
          });
}

/// Null if the process has ended.
LeaseBroker::Tenant* LeaseBroker::tenant_of(pid_t process, std::uint64_t image) {
  const auto found = tenants_.find(process);
  if (found != tenants_.end() && found->second.image == image) return &found->second;
  if (found != tenants_.end()) evict(tenants_.extract(found).mapped());
  base::Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
  if (!handle) return nullptr;
  auto account = first_account_ ? std::move(first_account_) : std::make_shared<Account>(runtime_, pool_);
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
    const Job own = std::move(job);
    own(*account);
  };
  tenant.last_job = std::async(std::launch::async, std::move(run));
}

}  // namespace weft::cli
