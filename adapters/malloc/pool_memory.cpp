#include "adapters/malloc/pool_memory.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <ctime>

#include "adapters/malloc/process.hpp"
#include "allocator/list.hpp"

namespace weft::adapter {
namespace {

using allocator::huge_page_bytes;
using allocator::run::Reply;
using allocator::run::Request;

// Linux has it since 6.1, but glibc names it only from 2.37.
constexpr int madv_collapse = 25;

/// A socket's calls set errno and are points of cancellation, and an allocator's may do neither.
class Unseen {
 public:
  Unseen() noexcept { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state_); }
  Unseen(const Unseen&) = delete;
  Unseen& operator=(const Unseen&) = delete;
  ~Unseen() {
    ::pthread_setcancelstate(state_, nullptr);
    errno = errno_;
  }

 private:
  int errno_ = errno;
  int state_ = 0;
};

template <class Call>
auto uninterrupted(Call call) noexcept {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// Needs only to differ between the images of one process.
std::uint64_t new_image() noexcept {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

/// Aligned for huge pages. With no file it is private. Null if it fails.
std::byte* map(std::size_t size_bytes, int file) noexcept {
  constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
  void* reserved = ::mmap(nullptr, size_bytes + huge_page_bytes, PROT_NONE, anonymous | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) return nullptr;
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(reserved) % huge_page_bytes;
  std::byte* data = static_cast<std::byte*>(reserved) + head;
  if (head != 0) ::munmap(reserved, head);
  ::munmap(data + size_bytes, huge_page_bytes - head);
  const int flags = MAP_FIXED | (file < 0 ? anonymous : MAP_SHARED);
  if (::mmap(data, size_bytes, PROT_READ | PROT_WRITE, flags, file, 0) != MAP_FAILED) return data;
  ::munmap(data, size_bytes);
  return nullptr;
}

bool receive(const base::Fd& connection, Reply& reply, base::Fd& file) noexcept {
  iovec bytes{&reply, sizeof reply};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t size = uninterrupted([&] { return ::recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC); });
  if (const cmsghdr* rights = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    file = base::Fd(fd);
  }
  reply.sentence.back() = '\0';
  if (size >= 0) errno = ECONNRESET;
  return size == sizeof reply;
}

}  // namespace

PoolMemory::PoolMemory(uid_t user, std::string_view socket, std::string_view secret) noexcept
    : address_bytes_(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + socket.size())),
      user_(user),
      image_(new_image()) {
  std::memcpy(address_.sun_path + 1, socket.data(), socket.size());
  std::memcpy(secret_.data(), secret.data(), secret_.size());
}

allocator::Extent PoolMemory::take(const allocator::Growth& growth, allocator::Failure& failure) noexcept {
  const Unseen unseen;
  auto* lease = allocator::make_record<Lease>();
  std::size_t size_bytes = 0;
  if (lease == nullptr) {
    failure.set(WEFT_ERROR_OUT_OF_MEMORY, "the process has no memory left for the heap's own records");
  } else if (fetch(growth, *lease, size_bytes, failure)) {
    const allocator::Held held(lock_);
    if (lease->number != 0) allocator::push_front(leases_, lease);
    return {lease->data, size_bytes, lease};
  }
  allocator::destroy_record(lease);
  return {};
}

void PoolMemory::expect(const allocator::Growth& growth) noexcept {
  const Unseen unseen;
  send({.kind = Request::Kind::expect, .wanted_bytes = growth.wanted_bytes});
}

void PoolMemory::give(const allocator::Extent& extent) noexcept {
  const Unseen unseen;
  auto* lease = static_cast<Lease*>(extent.lease);
  {
    const allocator::Held held(lock_);
    if (lease->number != 0) allocator::erase(leases_, lease);
    ::munmap(lease->data, lease->mapped_bytes);
  }
  if (lease->number != 0) send({.kind = Request::Kind::give, .lease = lease->number});
  allocator::destroy_record(lease);
}

void PoolMemory::settle() noexcept {
  const Unseen unseen;
  Reply reply;
  base::Fd none;
  if (const base::Fd connection = send({.kind = Request::Kind::settle})) receive(connection, reply, none);
}

bool PoolMemory::is_leased(const void* pointer) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  const allocator::Held held(lock_);
  for (const Lease* lease = leases_; lease != nullptr; lease = lease->next) {
    if (address - reinterpret_cast<std::uintptr_t>(lease->data) < lease->mapped_bytes) return true;
  }
  return false;
}

void PoolMemory::begin_copies() noexcept {
  const Unseen unseen;
  for (Lease* lease = leases_; lease != nullptr; lease = lease->next) {
    lease->copy = map(lease->mapped_bytes, -1);
    // Every lease but the newest tends to be full, and huge pages make its copy several times as fast.
    if (lease->copy != nullptr && lease != leases_)
      ::madvise(lease->copy, lease->mapped_bytes, MADV_HUGEPAGE);
  }
}

void PoolMemory::copy(const allocator::Extent& extent, allocator::Range range) noexcept {
  const auto& lease = *static_cast<const Lease*>(extent.lease);
  if (lease.copy == nullptr) return;
  const std::size_t offset = range.start - reinterpret_cast<std::uintptr_t>(lease.data);
  std::memcpy(lease.copy + offset, lease.data + offset, range.size);
}

void PoolMemory::drop_copies() noexcept {
  for (Lease* lease = leases_; lease != nullptr; lease = lease->next) {
    if (lease->copy != nullptr) ::munmap(std::exchange(lease->copy, nullptr), lease->mapped_bytes);
  }
}

bool PoolMemory::adopt_copies() noexcept {
  image_ = new_image();
  for (; leases_ != nullptr; leases_ = leases_->next) {
    Lease& lease = *leases_;
    if (lease.copy == nullptr ||
        ::mremap(std::exchange(lease.copy, nullptr), lease.mapped_bytes, lease.mapped_bytes,
                 MREMAP_MAYMOVE | MREMAP_FIXED, lease.data) == MAP_FAILED) {
      return false;
    }
    lease.number = 0;
  }
  return true;
}

base::Fd PoolMemory::send(Request request) const noexcept {
  base::Fd connection(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const auto* address = reinterpret_cast<const sockaddr*>(&address_);
  if (!connection ||
      uninterrupted([&] { return ::connect(connection.get(), address, address_bytes_); }) != 0) {
    return {};
  }
  // Once `weft run` is gone anyone can take the socket's name, and would then share the program's heap.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != user_) {
    errno = EACCES;
    return {};
  }
  request.secret = secret_;
  request.image = image_;
  if (uninterrupted([&] { return ::send(connection.get(), &request, sizeof request, MSG_NOSIGNAL); }) < 0)
    return {};
  return connection;
}

bool PoolMemory::fetch(const allocator::Growth& growth, Lease& lease, std::size_t& size_bytes,
                       allocator::Failure& failure) noexcept {
  Reply reply;
  base::Fd file;
  const base::Fd connection =
      send({.needed_bytes = growth.needed_bytes, .wanted_bytes = growth.wanted_bytes});
  const bool answered = connection && receive(connection, reply, file);
  if (answered && reply.status != WEFT_OK) {
    failure.set(static_cast<weft_status>(reply.status), "%s", reply.sentence.data());
    return false;
  }

  // The kernel drops a descriptor that the receiver has no room for.
  if (answered) errno = EMFILE;
  struct stat about {};
  if (file && ::fstat(file.get(), &about) == 0) {
    size_bytes = reply.size_bytes;
    lease = {map(about.st_size, file.get()), static_cast<std::size_t>(about.st_size), reply.lease};
  } else {
    if (!std::exchange(fallen_back_, true)) {
      tell("the heap grows in ordinary memory, because no lease comes from `weft run`: %s",
           ::strerrordesc_np(errno));
    }
    size_bytes = growth.wanted_bytes;
    lease = {map(size_bytes, -1), size_bytes};
  }
  if (answered && (!file || lease.data == nullptr)) send({.kind = Request::Kind::give, .lease = reply.lease});
  if (lease.data == nullptr) {
    failure.set(WEFT_ERROR_OUT_OF_MEMORY,
                "the process cannot map %s more; see `ulimit -v` and vm.max_map_count",
                allocator::SizeText(size_bytes).c_str());
    return false;
  }
  if (file) {
    // The pages exist. This maps them now, and as huge pages where they are.
    if (reply.page_bytes == huge_page_bytes) ::madvise(lease.data, lease.mapped_bytes, madv_collapse);
    ::madvise(lease.data, lease.mapped_bytes, MADV_POPULATE_READ);
  }
  return true;
}

}  // namespace weft::adapter
