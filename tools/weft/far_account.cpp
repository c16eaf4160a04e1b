#include "tools/weft/far_account.hpp"

#include <sys/mman.h>

#include "base/parcel.hpp"
#include "base/userfault.hpp"
#include "tools/weft/child.hpp"

namespace weft::cli {

using allocator::run::Reply;
using allocator::run::Request;

FarMemory::FarMemory(std::shared_ptr<runtime::Runtime> runtime, std::uint64_t local_bytes)
    : pager_(std::move(runtime), local_bytes) {
  base::Fd trial = base::open_userfault(true);
  if (!trial) {
    base::fail(
        Errc::denied,
        "--far needs a userfaultfd that also serves system calls, or `read` into a far buffer would fail; {}",
        base::userfault_cure);
  }
  const paging::Faults works(std::move(trial), true);
}

std::uint64_t FarMemory::keep(Copies copies) {
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(++last_number_, std::move(copies));
  return last_number_;
}

FarMemory::Copy FarMemory::take(std::uint64_t copies, std::uint64_t lease) {
  const std::scoped_lock lock(mutex_);
  const auto found = waiting_.find(copies);
  if (found == waiting_.end() || !found->second.contains(lease))
    base::fail(Errc::not_found, "the parent has made no such copy");
  return std::move(found->second.extract(lease).mapped());
}

void FarMemory::drop(std::uint64_t copies) {
  // Declared first, so that the leases go after the lock does.
  decltype(waiting_)::node_type unclaimed;
  const std::scoped_lock lock(mutex_);
  unclaimed = waiting_.extract(copies);
}

void FarAccount::carry_out(Order& order) {
  switch (order.request.kind) {
    case Request::Kind::join: return join(order);
    case Request::Kind::serve: return start_serving(order);
    case Request::Kind::fork: return copy_all(order);
    case Request::Kind::inherit: {
      FarMemory::Copy copy = memory_.take(order.request.copies, order.request.lease);
      const std::uint64_t id = copy.region->id();
      hand_out(std::move(copy.region), order);
      caches_.at(id).stored = std::move(copy.stored);
      return;
    }
    case Request::Kind::give: stop_serving(order.request.lease); [[fallthrough]];
    default: return Account::carry_out(order);
  }
}

base::Fd FarAccount::file_for(runtime::Region& region) {
  base::Fd file(::memfd_create("weft-far", MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(region.info().size)) != 0)
    base::fail_system("make the cache's file");
  base::Fd copy(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) base::fail_system("make the cache's file");
  caches_[region.id()] = {std::move(file)};
  return copy;
}

// An `exec` closes the pipe. So may the program, which then lives on without its protection.
void FarAccount::join(Order& order) {
  if (faults_ || !order.file)
    base::fail(Errc::invalid_argument, "`weft run` has not received a new userfaultfd; see `ulimit -n`");
  Pipe pipe = Pipe::open();
  faults_ = std::make_shared<paging::Faults>(std::move(order.file), true);
  lifeline_ = std::make_shared<base::Fd>(std::move(pipe.writer));
  base::send_record(order.connection, Reply{}, pipe.reader);
  on_hang_up_(*this, lifeline_, [this] {
    if (faults_ && faults_->is_orphaned()) close();
  });
}

void FarAccount::start_serving(const Order& order) {
  const auto found = caches_.find(order.request.lease);
  if (!faults_ || found == caches_.end() || found->second.area != nullptr)
    base::fail(Errc::invalid_argument, "the lease is not one to be served");
  Cached& cache = found->second;
  // The process has unmapped what was there, though it may not have said so yet.
  const runtime::Region& region = *leases_.at(found->first);
  const std::uintptr_t start = order.request.address, end = start + region.info().size;
  for (auto& [lease, other] : caches_) {
    if (other.area != nullptr && other.area->address_of(0) < end &&
        start < other.area->address_of(other.area->pages()))
      memory_.pager().remove(*std::exchange(other.area, nullptr));
  }
  cache.area = &memory_.pager().add({.faults = faults_,
                                     .start = start,
                                     .region = &region,
                                     .exclusive = true,
                                     .stored = std::move(cache.stored),
                                     .file = std::move(cache.file)});
  base::send_record(order.connection, Reply{});
}

void FarAccount::copy_all(Order& order) {
  FarMemory::Copies copies;
  std::vector<paging::Pager::Duplicate> duplicates;
  for (const auto& [id, cache] : caches_) {
    if (cache.area != nullptr)
      duplicates.push_back({cache.area, (copies[id].region = lease(leases_.at(id)->info().size)).get()});
  }
  memory_.pager().duplicate(duplicates);
  for (auto duplicate = duplicates.begin(); auto& [id, copy] : copies)
    copy.stored = std::move(duplicate++->stored);

  const std::uint64_t number = memory_.keep(std::move(copies));
  base::send_record(order.connection, Reply{.lease = number});
  on_hang_up_(*this, std::make_shared<base::Fd>(std::move(order.connection)),
              [&memory = memory_, number] { memory.drop(number); });
}

void FarAccount::stop_serving(std::uint64_t lease) noexcept {
  const auto cache = caches_.extract(lease);
  if (cache && cache.mapped().area != nullptr) memory_.pager().remove(*cache.mapped().area);
}

void FarAccount::close() noexcept {
  lifeline_.reset();
  while (!caches_.empty()) stop_serving(caches_.begin()->first);
  faults_.reset();
  Account::close();
}

}  // namespace weft::cli
