// The queue lock of Mellor-Crummey and Scott.
#include "adapters/shmem/lock.hpp"

#include "adapters/shmem/access.hpp"
#include "adapters/shmem/waiter.hpp"

namespace weft::shmem {
namespace {

// In both words a PE is its number plus one, and zero is nobody.
class Lock {
 public:
  explicit Lock(long* lock)
      : context_(job().teams().default_context()),
        home_(static_cast<int>(Space::locate(lock, sizeof *lock).offset / sizeof *lock % directory.pe_count)),
        last_(reinterpret_cast<std::uint32_t*>(lock)),
        node_(last_ + 1) {}

  void set() {
    await([&] { return claim_node(); });
    const std::uint32_t before = fetch<WEFT_ATOMIC_EXCHANGE>(on(context_, home_), last_, self_);
    if (before == 0) return;
    tell(before, self_);
    await([&] { return (own() & granted) != 0; });
  }

  bool try_set() {
    if (!claim_node()) return false;
    if (replace_last(0, self_)) return true;
    own() = 0;
    return false;
  }

  void clear() {
    if ((own() & in_use) == 0) base::fail(Errc::invalid_argument, "this PE does not hold the lock");
    quiet(context_);
    if ((own() & next) != 0 || !replace_last(self_, 0)) {
      await([&] { return (own() & next) != 0; });
      tell(own() & next, granted);
    }
    own() = 0;
  }

 private:
  enum : std::uint32_t { in_use = 1U << 31, granted = 1U << 30, next = granted - 1 };

  std::atomic_ref<std::uint32_t> own() const noexcept { return std::atomic_ref(*node_); }
  bool claim_node() const noexcept { return (own().fetch_or(in_use) & in_use) == 0; }

  bool replace_last(std::uint32_t expected, std::uint32_t wanted) const {
    return fetch<WEFT_ATOMIC_COMPARE_SWAP>(on(context_, home_), last_, wanted, expected) == expected;
  }

  void tell(std::uint32_t who, std::uint32_t bits) const {
    fetch<WEFT_ATOMIC_OR>(on(context_, static_cast<int>(who) - 1), node_, bits);
  }

  Context& context_;
  const int home_;
  const std::uint32_t self_ = directory.self + 1;
  std::uint32_t* const last_;  // at the home PE: the last in line
  std::uint32_t* const node_;  // at each PE: its place in line
};

}  // namespace

void set_lock(long* lock) { Lock(lock).set(); }

bool try_lock(long* lock) {
  if (Lock(lock).try_set()) return true;
  give_way();
  return false;
}

void clear_lock(long* lock) { Lock(lock).clear(); }

}  // namespace weft::shmem
