#include "adapters/malloc/pool_memory.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "adapters/malloc/process.hpp"
#include "allocator/list.hpp"

namespace weft::adapter {
namespace {

using allocator::huge_page_bytes;
using allocator::run::Request;

// Linux has it since 6.1, but glibc names it only from 2.37.
constexpr int madv_collapse = 25;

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

}  // namespace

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
  line_.send({.kind = Request::Kind::expect, .wanted_bytes = growth.wanted_bytes});
}

void PoolMemory::give(const allocator::Extent& extent) noexcept {
  const Unseen unseen;
  auto* lease = static_cast<Lease*>(extent.lease);
  {
    const allocator::Held held(lock_);
    if (lease->number != 0) allocator::erase(leases_, lease);
    ::munmap(lease->data, lease->mapped_bytes);
  }
  if (lease->number != 0) line_.send({.kind = Request::Kind::give, .lease = lease->number});
  allocator::destroy_record(lease);
}

void PoolMemory::settle() noexcept {
  const Unseen unseen;
  line_.ask({.kind = Request::Kind::settle});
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
  if (far_ && leases_ != nullptr) far_copies_ = line_.ask({.kind = Request::Kind::fork});
  for (Lease* lease = far_ ? nullptr : leases_; lease != nullptr; lease = lease->next) {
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
  const Unseen unseen;
  far_copies_ = {};
  for (Lease* lease = leases_; lease != nullptr; lease = lease->next) {
    if (lease->copy != nullptr) ::munmap(std::exchange(lease->copy, nullptr), lease->mapped_bytes);
  }
}

const char* PoolMemory::adopt_copies() noexcept {
  const Unseen unseen;
  line_.renew_image();
  if (far_) return adopt_far_copies();
  for (; leases_ != nullptr; leases_ = leases_->next) {
    Lease& lease = *leases_;
    if (lease.copy == nullptr ||
        ::mremap(std::exchange(lease.copy, nullptr), lease.mapped_bytes, lease.mapped_bytes,
                 MREMAP_MAYMOVE | MREMAP_FIXED, lease.data) == MAP_FAILED) {
      return "there is no memory for it";
    }
    lease.number = 0;
  }
  return nullptr;
}

const char* PoolMemory::adopt_far_copies() noexcept {
  link_.forget();
  if (leases_ == nullptr) return nullptr;
  if (!far_copies_.agrees()) return far_copies_.came ? far_copies_.reason() : "`weft run` does not answer";
  for (Lease* lease = leases_; lease != nullptr; lease = lease->next) {
    const BrokerLine::Answer answer = line_.ask(
        {.kind = Request::Kind::inherit, .lease = lease->number, .copies = far_copies_.reply.lease});
    if (!answer.agrees() || ::mmap(lease->data, lease->mapped_bytes, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_FIXED, answer.file.get(), 0) == MAP_FAILED)
      return "its copy cannot be mapped";
    lease->number = answer.reply.lease;
    if (const char* const reason = link_.serve(line_, lease->number, lease->data, lease->mapped_bytes))
      return reason;
  }
  far_copies_ = {};
  return nullptr;
}

bool PoolMemory::fetch(const allocator::Growth& growth, Lease& lease, std::size_t& size_bytes,
                       allocator::Failure& failure) noexcept {
  const auto [reply, file, connection, answered] =
      line_.ask({.needed_bytes = growth.needed_bytes, .wanted_bytes = growth.wanted_bytes});
  if (answered && reply.status != WEFT_OK) {
    failure.set(static_cast<weft_status>(reply.status), "%s", reply.sentence.data());
    return false;
  }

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
  if (answered && (!file || lease.data == nullptr))
    line_.send({.kind = Request::Kind::give, .lease = reply.lease});
  if (lease.data == nullptr) {
    failure.set(WEFT_ERROR_OUT_OF_MEMORY,
                "the process cannot map %s more; see `ulimit -v` and vm.max_map_count",
                allocator::SizeText(size_bytes).c_str());
    return false;
  }
  if (const char* const reason =
          file && far_ ? link_.serve(line_, lease.number, lease.data, lease.mapped_bytes) : nullptr) {
    ::munmap(lease.data, lease.mapped_bytes);
    line_.send({.kind = Request::Kind::give, .lease = lease.number});
    failure.set(WEFT_ERROR_UNSUPPORTED, "%s", reason);
    return false;
  }
  if (file && !far_) {
    // The pages exist. This maps them now, and as huge pages where they are.
    if (reply.page_bytes == huge_page_bytes) ::madvise(lease.data, lease.mapped_bytes, madv_collapse);
    ::madvise(lease.data, lease.mapped_bytes, MADV_POPULATE_READ);
  }
  return true;
}

}  // namespace weft::adapter
