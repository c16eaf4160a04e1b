#include "adapters/libfabric/events.hpp"

#include <weft/fi_ext.h>

#include <algorithm>
#include <cstring>

namespace weft::provider {

constinit fi_ops_eq EventQueue::calls{
    .size = sizeof(fi_ops_eq),
    .read =
        [](fid_eq* queue, std::uint32_t* kind, void* entry, std::size_t size, std::uint64_t flags) {
          return guarded([&] {
            of(queue).advance();
            return of(queue).take(kind, entry, size, flags);
          });
        },
    .readerr = [](fid_eq* queue, fi_eq_err_entry* error,
                  std::uint64_t flags) { return of(queue).take_error(*error, flags); },
    .write =
        [](fid_eq* queue, std::uint32_t kind, const void* entry, std::size_t size, std::uint64_t) {
          return guarded([&] {
            of(queue).post(kind, {static_cast<const std::byte*>(entry), size});
            return static_cast<ssize_t>(size);
          });
        },
    .sread =
        [](fid_eq* queue, std::uint32_t* kind, void* entry, std::size_t size, int timeout_ms,
           std::uint64_t flags) {
          return guarded([&] {
            ssize_t result = 0;
            of(queue).block(timeout_ms, [&] {
              return (result = of(queue).take(kind, entry, size, flags)) != -FI_EAGAIN;
            });
            return result;
          });
        },
    .strerror = [](fid_eq*, int prov_errno, const void*, char* buffer,
                   std::size_t size) { return describe(prov_errno, buffer, size); }};

EventQueue::EventQueue(Fabric& fabric, const fi_eq_attr& attributes, void* context)
    : Object(FI_CLASS_EQ, context), Waitable(attributes.wait_obj == FI_WAIT_FD), fabric_(fabric) {
  ops = &calls;
}

bool EventQueue::advance_too(Domain& domain) {
  const std::scoped_lock lock(domains_mutex_);
  if (std::ranges::count(domains_, &domain) != 0) return false;
  domains_.push_back(&domain);
  return true;
}

void EventQueue::forget(Domain& domain) noexcept {
  const std::scoped_lock lock(domains_mutex_);
  std::erase(domains_, &domain);
}

void EventQueue::post(std::uint32_t kind, std::span<const std::byte> entry) {
  const std::scoped_lock lock(entries_mutex_);
  if (kind != FI_WEFT_EVENT || events_.size() < capacity)
    events_.push_back({kind, {entry.begin(), entry.end()}});
  wake();
}

void EventQueue::post_error(const fi_eq_err_entry& error) {
  const std::scoped_lock lock(entries_mutex_);
  errors_.push_back(error);
  wake();
}

ssize_t EventQueue::take(std::uint32_t* kind, void* entry, std::size_t size, std::uint64_t flags) noexcept {
  const std::scoped_lock lock(entries_mutex_);
  if (!errors_.empty()) return -FI_EAVAIL;
  if (events_.empty()) return -FI_EAGAIN;
  const Event& event = events_.front();
  if (size < event.entry.size()) return -FI_ETOOSMALL;
  *kind = event.kind;
  std::ranges::copy(event.entry, static_cast<std::byte*>(entry));
  const auto taken = static_cast<ssize_t>(event.entry.size());
  if ((flags & FI_PEEK) == 0) events_.pop_front();
  return taken;
}

ssize_t EventQueue::take_error(fi_eq_err_entry& error, std::uint64_t flags) noexcept {
  const std::scoped_lock lock(entries_mutex_);
  if (errors_.empty()) return -FI_EAGAIN;
  void* const callers_room = error.err_data_size != 0 ? error.err_data : nullptr;
  error = errors_.front();
  error.err_data = callers_room;
  if ((flags & FI_PEEK) == 0) errors_.pop_front();
  return sizeof error;
}

bool EventQueue::advance() {
  const std::scoped_lock lock(domains_mutex_);
  bool worked = false;
  for (Domain* domain : domains_) {
    const Domain::Lock domain_lock(*domain);
    worked |= domain->progress();
  }
  return worked;
}

bool EventQueue::may_sleep() {
  const std::scoped_lock lock(domains_mutex_);
  for (Domain* domain : domains_) {
    if (const Domain::Lock domain_lock(*domain); !domain->may_sleep()) return false;
  }
  const std::scoped_lock entries_lock(entries_mutex_);
  return events_.empty() && errors_.empty();
}

}  // namespace weft::provider
