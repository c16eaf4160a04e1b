#include "transports/fabric/socket.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <filesystem>
#include <vector>

#include "base/log.hpp"
#include "transports/fabric/provider.hpp"
#include "transports/tether/socket.hpp"

namespace weft::fabric {
namespace {

// One fails only if other traffic gets in its way. Where the kernel counts no bytes they all do, and the
// connection is then used as it is.
constexpr unsigned max_searches = 16;
// In a turn the provider looks at up to 100 sockets that are ready.
constexpr unsigned max_turns = 32;

bool has_the_fault(const Endpoint& endpoint) noexcept {
  const std::string_view core = core_of(endpoint.info().fabric_attr->prov_name);
  return (core == "tcp" || core == "net") && Library::get().version() < FI_VERSION(1, 18);
}

ino_t inode_of(int fd) noexcept {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

tether::Address address_named(std::string_view name) noexcept {
  sockaddr_storage storage{};
  std::memcpy(&storage, name.data(), std::min(name.size(), sizeof storage));
  return tether::Address::of(reinterpret_cast<const sockaddr&>(storage));
}

bool has_end(int fd, decltype(&::getsockname) end_of, const tether::Address& wanted) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto& raw = reinterpret_cast<sockaddr&>(storage);
  if (end_of(fd, &raw, &size) != 0 || raw.sa_family != wanted.raw()->sa_family) return false;
  const tether::Address end = tether::Address::of(raw);
  return end.port() == wanted.port() && end.host() == wanted.host();
}

/// Those that any endpoint of this process has made to the peer, and those that this endpoint has taken from
/// any peer, with its listener.
std::vector<int> sockets_between(const tether::Address& own, const tether::Address& peer) {
  std::vector<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    if (has_end(fd, ::getpeername, peer) || has_end(fd, ::getsockname, own)) found.push_back(fd);
  }
  return found;
}

std::vector<std::uint64_t> bytes_written(const std::vector<int>& sockets) {
  std::vector<std::uint64_t> counts;
  for (const int fd : sockets) {
    tcp_info info{};
    socklen_t size = sizeof info;
    ::getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    counts.push_back(info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes);
  }
  return counts;
}

void warn_once() noexcept {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  base::log_line(base::LogLevel::warning,
                 "cannot find a connection's socket in /proc/self/fd, so libfabric 1.17 may crash if a large "
                 "read is given up; mount /proc, or use a later libfabric");
}

}  // namespace

PeerSocket::PeerSocket(Endpoint& endpoint, fi_addr_t peer, std::string_view peer_name)
    : endpoint_(endpoint),
      peer_(peer),
      peer_name_(peer_name),
      searches_left_(has_the_fault(endpoint) ? max_searches : 0) {}

// Of two messages the second is a byte longer. Other threads' sockets are busy too, but not in that way.
bool PeerSocket::search() noexcept {
  if (endpoint_.greet(peer_, 1) == -FI_EAGAIN) return false;
  --searches_left_;
  try {
    const std::vector<int> sockets =
        sockets_between(address_named(endpoint_.name()), address_named(peer_name_));
    const std::vector<std::uint64_t> start = bytes_written(sockets);
    endpoint_.greet(peer_, 1);
    const std::vector<std::uint64_t> first = bytes_written(sockets);
    endpoint_.greet(peer_, 2);
    const std::vector<std::uint64_t> second = bytes_written(sockets);

    std::vector<int> matches;
    for (std::size_t i = 0; i < sockets.size(); ++i) {
      if (first[i] != start[i] && second[i] - first[i] == first[i] - start[i] + 1)
        matches.push_back(sockets[i]);
    }
    if (matches.size() == 1) {
      fd_ = matches.front();
      inode_ = inode_of(fd_);
      searches_left_ = 0;
    }
  } catch (const std::exception&) {
    // There is no /proc, or no descriptor to read it with.
    searches_left_ = 0;
  }
  if (searches_left_ == 0 && fd_ < 0) warn_once();
  return searches_left_ == 0;
}

bool PeerSocket::is_open() const noexcept { return fd_ >= 0 && inode_of(fd_) == inode_; }

void PeerSocket::review() noexcept {
  if (fd_ < 0 || is_open()) return;
  fd_ = -1;
  searches_left_ = max_searches;
}

void PeerSocket::cut() noexcept {
  if (!is_open()) return;
  ::shutdown(fd_, SHUT_RDWR);
  // With what has arrived thrown away, the provider's next look finds the end.
  while (::recv(fd_, nullptr, INT_MAX, MSG_TRUNC | MSG_DONTWAIT) > 0) {
  }
  for (unsigned turn = 0; turn < max_turns && is_open(); ++turn) endpoint_.progress();
}

}  // namespace weft::fabric
