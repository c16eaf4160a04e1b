#include "adapters/malloc/far_link.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/userfault.hpp"

namespace weft::adapter {
namespace {

using allocator::run::Request;

// Above what shells and `select` use, where the limit allows.
int first_kept_number() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 1024) * 7 / 8);
}

}  // namespace

void FarLink::Kept::keep(const base::Fd& original) noexcept {
  fd = ::fcntl(original.get(), F_DUPFD_CLOEXEC, first_kept_number());
  if (fd < 0) fd = ::fcntl(original.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  struct stat about {};
  ::fstat(fd, &about);
  inode = about.st_ino;
}

void FarLink::Kept::close() noexcept {
  if (struct stat about{}; ::fstat(fd, &about) == 0 && about.st_ino == inode) ::close(fd);
  fd = -1;
}

const char* FarLink::refusal(const BrokerLine::Answer& answer) noexcept {
  std::snprintf(reason_.data(), reason_.size(), "%s", answer.reason());
  return reason_.data();
}

const char* FarLink::join(const BrokerLine& line) noexcept {
  const base::Fd faults = base::open_userfault(true);
  if (!faults) return "the process may not have a full userfaultfd";
  const BrokerLine::Answer answer = line.ask({.kind = Request::Kind::join}, faults);
  if (!answer.agrees() || !answer.file) return refusal(answer);
  faults_.keep(faults);
  lifeline_.keep(answer.file);
  ::fcntl(lifeline_.fd, F_SETOWN, ::getpid());
  ::fcntl(lifeline_.fd, F_SETSIG, SIGKILL);
  ::fcntl(lifeline_.fd, F_SETFL, O_ASYNC);
  joined_ = true;
  return nullptr;
}

const char* FarLink::serve(const BrokerLine& line, std::uint64_t lease, std::byte* data,
                           std::size_t size_bytes) noexcept {
  if (const char* const reason = joined_ ? nullptr : join(line)) return reason;
  // A child that shared the file would fill its holes with zeros, for the parent too.
  if (::madvise(data, size_bytes, MADV_DONTFORK) != 0) return "its mapping cannot be kept from children";
  ::madvise(data, size_bytes, MADV_NOHUGEPAGE);
  ::madvise(data, size_bytes, MADV_DONTDUMP);
  const BrokerLine::Answer answer = line.ask(
      {.kind = Request::Kind::serve, .lease = lease, .address = reinterpret_cast<std::uintptr_t>(data)});
  return answer.agrees() ? nullptr : refusal(answer);
}

void FarLink::forget() noexcept {
  if (!std::exchange(joined_, false)) return;
  faults_.close();
  lifeline_.close();
}

}  // namespace weft::adapter
