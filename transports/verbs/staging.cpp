#include "transports/verbs/staging.hpp"

#include <weft/error.hpp>

namespace weft::verbs {
namespace {

struct SharedPin {
  Registration registration;
  bool writable;
};

// A pin may be of memory that the process can only read.
SharedPin register_pin(ibv_pd* domain, std::span<std::byte> memory) {
  if (Registration made = try_register(domain, memory, IBV_ACCESS_LOCAL_WRITE))
    return {std::move(made), true};
  return {register_memory(domain, memory, 0), false};
}

[[gnu::cold]] void tell_once_why_buffers_are_copied() noexcept {
  static constinit std::atomic_flag told;
  try {
    if (!told.test_and_set()) fail_to("register a large buffer for RDMA");
  } catch (const std::exception& error) {
    base::log(base::LogLevel::warning, "large transfers are copied: {}", error.what());
  }
}

}  // namespace

Pins::Pins(link::PinTable& table, ibv_pd* domain) noexcept
    : cache_(table, [domain](link::Pin& pin) {
        std::shared_ptr<void>& shared = pin.shared[domain];
        if (!shared) shared = std::make_shared<SharedPin>(register_pin(domain, pin.memory));
        const auto& made = *static_cast<const SharedPin*>(shared.get());
        return Pinned{made.registration->lkey, made.writable};
      }) {}

Loans::Loan* Loans::find(const void* borrower, const std::byte* first, bool incoming) noexcept {
  Loan& newest = loans_[(next_ - 1) % loans_.size()];
  const auto offset =
      reinterpret_cast<std::uintptr_t>(first) - reinterpret_cast<std::uintptr_t>(newest.memory.data());
  const bool serves =
      newest.borrower == borrower && newest.incoming == incoming && offset < newest.memory.size();
  return !empty() && serves ? &newest : nullptr;
}

Loans::Loan* Loans::open(const void* borrower, std::span<std::byte> memory, bool incoming) noexcept {
  Registration made = try_register(domain_, memory, incoming ? IBV_ACCESS_LOCAL_WRITE : 0);
  if (made) return &(loans_[next_++ % loans_.size()] = {std::move(made), memory, borrower, incoming});
  if (empty()) tell_once_why_buffers_are_copied();
  return nullptr;
}

}  // namespace weft::verbs
