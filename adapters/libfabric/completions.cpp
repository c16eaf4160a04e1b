#include "adapters/libfabric/completions.hpp"

#include <cstring>

namespace weft::provider {
namespace {

constexpr std::size_t first_slots = 64;

// Each format is the start of the next.
template <class Entry>
void store(void* entries, std::size_t index, const fi_cq_tagged_entry& entry) noexcept {
  std::memcpy(static_cast<Entry*>(entries) + index, &entry, sizeof(Entry));
}

}  // namespace

constinit fi_ops_cq CompletionQueue::calls{
    .size = sizeof(fi_ops_cq),
    .read = [](fid_cq* queue, void* entries,
               std::size_t count) { return read(queue, entries, count, nullptr); },
    .readfrom = read,
    .readerr =
        [](fid_cq* queue, fi_cq_err_entry* entry, std::uint64_t) {
          return enter(queue, [&](CompletionQueue& self) { return self.take_error(*entry); });
        },
    .sread = [](fid_cq* queue, void* entries, std::size_t count, const void* condition,
                int timeout_ms) { return wait(queue, entries, count, nullptr, condition, timeout_ms); },
    .sreadfrom = wait,
    .signal =
        [](fid_cq* queue) {
          return enter(queue, [](CompletionQueue& self) {
            self.signalled_ = true;
            self.wake();
            return 0;
          });
        },
    .strerror = [](fid_cq*, int prov_errno, const void*, char* buffer,
                   std::size_t size) { return describe(prov_errno, buffer, size); }};

CompletionQueue::CompletionQueue(Domain& domain, const fi_cq_attr& attributes, void* context)
    : Member(domain, FI_CLASS_CQ, context),
      Waitable(attributes.wait_obj == FI_WAIT_FD || attributes.wait_obj == FI_WAIT_UNSPEC),
      slots_(first_slots),
      mask_(first_slots - 1),
      format_(attributes.format),
      may_block_(attributes.wait_obj != FI_WAIT_NONE) {
  ops = &calls;
  const Domain::Lock lock(domain);
  domain.add(*this);
}

CompletionQueue::~CompletionQueue() {
  const Domain::Lock lock(domain());
  domain().remove(*this);
}

void CompletionQueue::grow() {
  std::vector<Completion> larger(2 * slots_.size());
  for (std::uint64_t i = taken_; i != added_; ++i) larger[i & (larger.size() - 1)] = slots_[i & mask_];
  slots_ = std::move(larger);
  mask_ = slots_.size() - 1;
}

void CompletionQueue::add_error(const Completion& completion, std::size_t lost_bytes,
                                const courier::Name* sender) {
  details_.push_back({lost_bytes, sender != nullptr ? std::optional(*sender) : std::nullopt});
  add(completion);
}

inline ssize_t CompletionQueue::take(void* entries, std::size_t count, fi_addr_t* sources) noexcept {
  if (taken_ == added_) return -FI_EAGAIN;
  std::size_t index = 0;
  for (; index < count && taken_ != added_; ++index, ++taken_) {
    const Completion& next = slots_[taken_ & mask_];
    if (next.error != 0) [[unlikely]]
      return index == 0 ? -FI_EAVAIL : static_cast<ssize_t>(index);
    if (format_ == FI_CQ_FORMAT_TAGGED) [[likely]] {
      store<fi_cq_tagged_entry>(entries, index, next.entry);
    } else {
      (format_ == FI_CQ_FORMAT_DATA  ? store<fi_cq_data_entry>
       : format_ == FI_CQ_FORMAT_MSG ? store<fi_cq_msg_entry>
                                     : store<fi_cq_entry>)(entries, index, next.entry);
    }
    if (sources != nullptr) sources[index] = next.source;
  }
  return static_cast<ssize_t>(index);
}

ssize_t CompletionQueue::read(fid_cq* queue, void* entries, std::size_t count, fi_addr_t* sources) noexcept {
  return enter(queue, [&](CompletionQueue& self) {
    if (self.added_ - self.taken_ < count || count == 0) self.domain().progress();
    return self.take(entries, count, sources);
  });
}

// libfabric lets a provider ignore the condition.
ssize_t CompletionQueue::wait(fid_cq* queue, void* entries, std::size_t count, fi_addr_t* sources,
                              const void* /*condition*/, int timeout_ms) noexcept {
  return guarded([&] {
    CompletionQueue& self = of(queue);
    ssize_t result = -FI_ENOSYS;
    if (!self.may_block_) return result;
    self.block(timeout_ms, [&] {
      const Domain::Lock lock(self.domain());
      result = self.take(entries, count, sources);
      return result != -FI_EAGAIN || std::exchange(self.signalled_, false);
    });
    return result;
  });
}

ssize_t CompletionQueue::take_error(fi_cq_err_entry& entry) noexcept {
  if (taken_ == added_ || slots_[taken_ & mask_].error == 0) return -FI_EAGAIN;
  const Completion& failed = slots_[taken_++ & mask_];
  const Details details = details_.front();
  details_.pop_front();

  std::memcpy(&entry, &failed.entry, sizeof failed.entry);
  entry.olen = details.lost_bytes;
  entry.err = failed.error;
  entry.prov_errno = failed.status;
  const bool has_room = entry.err_data_size != 0;
  if (details.sender) {
    last_sender_ = *details.sender;
    entry.err_data_size = has_room ? std::min(entry.err_data_size, sizeof last_sender_) : sizeof last_sender_;
    has_room ? std::memcpy(entry.err_data, &last_sender_, entry.err_data_size)
             : entry.err_data = &last_sender_;
  } else {
    entry.err_data_size = 0;
    if (!has_room) entry.err_data = nullptr;
  }
  // From this version on the caller's struct ends with `src_addr`.
  if (domain().fabric().api_version >= FI_VERSION(1, 20)) {
    std::memcpy(
        reinterpret_cast<std::byte*>(&entry) + offsetof(fi_cq_err_entry, err_data_size) + sizeof(std::size_t),
        &failed.source, sizeof failed.source);
  }
  return 1;
}

bool CompletionQueue::advance() {
  const Domain::Lock lock(domain());
  return domain().progress();
}

bool CompletionQueue::may_sleep() {
  const Domain::Lock lock(domain());
  return domain().may_sleep() && taken_ == added_;
}

}  // namespace weft::provider
