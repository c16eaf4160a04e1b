#include "runtime/lease_memory.hpp"

#include <sched.h>
#include <sys/mman.h>

#include "allocator/host/stripes.hpp"
#include "base/error.hpp"
#include "runtime/steward.hpp"

namespace weft::runtime {
namespace {

using allocator::Extent;
using allocator::Growth;
using allocator::huge_page_bytes;
using allocator::Share;
using base::Target;
using Holding = Steward::Holding;
using Clock = std::chrono::steady_clock;

/// The requests for one extent. It remembers the refusal that says most.
class Search {
 public:
  /// Given the steward, it makes room when it meets a shortage.
  Search(const std::shared_ptr<Runtime>& runtime, Steward* steward) : runtime_(runtime), steward_(steward) {}

  /// Null if it is refused.
  std::unique_ptr<Region> lease(const Target& target, std::size_t size_bytes) {
    for (bool retried = false; !out_of_time_; retried = true) {
      const std::uint64_t returned = steward_ != nullptr ? steward_->returned() : 0;
      const Clock::time_point start = Clock::now();
      try {
        return acquire(target, size_bytes);
      } catch (const Error& error) {
        note(error, target);
        // A service that is silent would be so for every place.
        out_of_time_ = !short_ && Clock::now() - start >= runtime_->config().timeout / 2;
        if (!short_ || retried || steward_ == nullptr) break;
        make_room(target, base::code_of(error));
        if (steward_->returned() == returned) break;
      }
    }
    return nullptr;
  }

  /// Whether asking for less might help.
  bool met_shortage() const noexcept { return short_; }

  [[noreturn]] void give_up() const { std::rethrow_exception(refusal_); }

 private:
  std::unique_ptr<Region> acquire(const Target& target, std::size_t size_bytes) {
    const control::LeaseRequest request{
        .size_bytes = size_bytes, .mappable = true, .node = target.node, .pool = target.pool};
    return Region::of_lease(runtime_, runtime_->leases().acquire(request), {.mappable = true});
  }

  /// That a place has no pool says least. Otherwise the best place speaks, about its smallest request.
  void note(const Error& error, const Target& target) {
    short_ = is_shortage(error);
    const bool telling = base::code_of(error) != Errc::not_found;
    if (refusal_ && refuser_ != &target && (telling_ || !telling)) return;
    refusal_ = std::current_exception();
    refuser_ = &target;
    telling_ = telling;
  }

  void make_room(const Target& target, Errc shortage) {
    if (!squeeze_) squeeze_.emplace(*steward_);
    squeeze_->make_room([&](const Region& ready) {
      const weft_region_info info = ready.info();
      const bool elsewhere = (!target.pool.empty() && target.pool != info.pool) ||
                             (target.node && info.node >= 0 && static_cast<int>(*target.node) != info.node);
      return shortage == Errc::quota_reached || !elsewhere;
    });
  }

  const std::shared_ptr<Runtime>& runtime_;
  Steward* steward_;
  std::optional<Steward::Squeeze> squeeze_;
  std::exception_ptr refusal_;
  const Target* refuser_ = nullptr;
  bool telling_ = false;
  bool short_ = false;
  bool out_of_time_ = false;
};

/// A shared mapping can be mapped again without its descriptor, unless it is of hugetlb pages.
bool map_again(std::byte* from, std::span<std::byte> to) {
  // In two steps, because a refusal with MREMAP_FIXED may leave a hole at the destination.
  void* const twin = ::mremap(from, 0, to.size(), MREMAP_MAYMOVE);
  if (twin == MAP_FAILED) return false;
  if (::mremap(twin, to.size(), to.size(), MREMAP_MAYMOVE | MREMAP_FIXED, to.data()) == MAP_FAILED) {
    ::munmap(twin, to.size());
    return false;
  }
  // The lease keeps its pages. Mapped twice, they would count twice as resident.
  ::madvise(from, to.size(), MADV_DONTNEED);
  ::madvise(to.data(), to.size(), MADV_POPULATE_READ);
  return true;
}

class LeaseMemory final : public HeapMemory, allocator::Source, Steward::Account {
 public:
  LeaseMemory(std::shared_ptr<Runtime> runtime, base::Resolution resolution)
      : runtime_(std::move(runtime)),
        steward_(runtime_->steward()),
        positions_(std::move(resolution.positions)) {
    for (unsigned index = 0; positions_.size() > 1 && index < positions_.size(); ++index) {
      const std::vector<unsigned>& cpus = positions_[index].cpus;
      position_of_cpu_.resize(std::max<std::size_t>(position_of_cpu_.size(), cpus.back() + 1));
      for (const unsigned cpu : cpus) position_of_cpu_[cpu] = static_cast<std::uint16_t>(index);
    }
    if (resolution.policy != Policy::interleave) return;
    for (const base::Position& position : positions_) {
      std::vector<Share>& shares = shares_.emplace_back();
      for (const Target& target : position.targets)
        shares.push_back({static_cast<unsigned>(shares.size()), target.weight});
    }
  }

  // This also keeps the steward's thread from dropping the last reference to the runtime that owns it.
  ~LeaseMemory() override { steward_.settle(*this); }

  Source& source() noexcept override { return *this; }
  std::uint64_t ready_bytes() const noexcept override { return Account::ready_bytes(); }
  std::uint64_t stalls() const noexcept override { return stalls_; }

 private:
  bool on_demand() const noexcept override { return false; }
  unsigned positions() const noexcept override { return static_cast<unsigned>(positions_.size()); }

  unsigned position() const noexcept override {
    if (position_of_cpu_.empty()) return 0;
    const auto cpu = static_cast<std::size_t>(::sched_getcpu());
    return cpu < position_of_cpu_.size() ? position_of_cpu_[cpu] : 0;
  }

  Extent take(const Growth& growth, allocator::Failure& failure) noexcept override {
    bool waited = false;
    std::unique_ptr<Holding> holding = steward_.collect(*this, waited);
    if (holding && !serves(*holding, growth)) steward_.give(*this, std::exchange(holding, nullptr));
    if (waited || !holding) ++stalls_;
    try {
      if (!holding) holding = find(growth, &steward_);
      return {holding->bytes.data(), holding->bytes.size(), holding.release()};
    } catch (const Error& error) {
      failure.set(base::status_of(base::code_of(error)), "%s", error.what());
    } catch (const std::bad_alloc&) {
      failure.set(WEFT_ERROR_OUT_OF_MEMORY, "the process is out of memory");
    } catch (const std::exception& error) {
      failure.set(WEFT_ERROR_SYSTEM, "%s", error.what());
    }
    return {};
  }

  void expect(const Growth& growth) noexcept override {
    if (growth.wanted_bytes == 0) return steward_.call_off(*this);
    steward_.wish(*this, growth);
  }

  void give(const Extent& extent) noexcept override {
    steward_.give(*this, std::unique_ptr<Holding>(static_cast<Holding*>(extent.lease)));
  }

  void settle() noexcept override { steward_.settle(*this); }

  std::unique_ptr<Holding> fetch(const Growth& growth) noexcept override {
    try {
      return find(growth, nullptr);
    } catch (const std::exception&) {
      // The `take` that follows asks again, and reports what it hears.
      return nullptr;
    }
  }

  static bool serves(const Holding& holding, const Growth& growth) noexcept {
    return holding.position == growth.position && holding.bytes.size() >= growth.needed_bytes &&
           holding.bytes.size() <= growth.wanted_bytes &&
           std::none_of(holding.leases.begin(), holding.leases.end(),
                        [](const auto& lease) { return lease->ended(); });
  }

  std::unique_ptr<Holding> find(const Growth& growth, Steward* steward) {
    Search search(runtime_, steward);
    const std::vector<Target>& targets = positions_[growth.position].targets;
    const bool interleaved = !shares_.empty() && targets.size() > 1;
    for (std::size_t size = growth.wanted_bytes; interleaved && may_stripe_ && size > huge_page_bytes;
         size = halved(size, growth)) {
      if (auto holding = find_stripes(search, growth.position, size)) return holding;
      if (!search.met_shortage() || size == growth.needed_bytes) break;
    }

    const std::size_t first = interleaved ? turn(growth.position, growth.wanted_bytes) : 0;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      for (std::size_t size = growth.wanted_bytes;; size = halved(size, growth)) {
        if (auto lease = search.lease(targets[(first + i) % targets.size()], size)) {
          auto holding = std::make_unique<Holding>();
          holding->bytes = {lease->memory().base, size};
          holding->position = growth.position;
          holding->leases.push_back(std::move(lease));
          return holding;
        }
        if (!search.met_shortage() || size <= growth.needed_bytes) break;
      }
    }
    search.give_up();
  }

  /// One lease for each target. Another target stands in for one that refuses.
  std::unique_ptr<Holding> find_stripes(Search& search, unsigned position, std::size_t size_bytes) {
    const std::vector<Target>& targets = positions_[position].targets;
    auto holding = std::make_unique<Holding>();
    const allocator::Stripes stripes = allocator::claim_stripes(size_bytes);
    holding->stripe_count = stripes.count;
    holding->position = position;

    const auto length_at = [&](std::size_t at) { return std::min(stripes.each_bytes, size_bytes - at); };
    std::vector<std::size_t> owners;
    std::vector<std::size_t> totals(targets.size());
    for (std::size_t at = 0; at < size_bytes; at += stripes.each_bytes)
      totals[owners.emplace_back(turn(position, length_at(at)))] += length_at(at);

    std::vector<std::byte*> unused(targets.size());
    for (std::size_t owner = 0; owner < targets.size(); ++owner) {
      if (totals[owner] == 0) continue;
      std::unique_ptr<Region> lease;
      for (std::size_t i = 0; !lease && i < targets.size(); ++i)
        lease = search.lease(targets[(owner + i) % targets.size()], totals[owner]);
      if (!lease) return nullptr;
      unused[owner] = lease->memory().base;
      holding->leases.push_back(std::move(lease));
    }

    holding->stripes = mapped::Mapping::anonymous(size_bytes + huge_page_bytes);
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(holding->stripes.data()) % huge_page_bytes;
    holding->bytes = holding->stripes.bytes().subspan(head, size_bytes);
    for (std::size_t at = 0; const std::size_t owner : owners) {
      const std::span<std::byte> stripe = holding->bytes.subspan(at, length_at(at));
      if (!map_again(unused[owner], stripe)) {
        may_stripe_ = false;
        return nullptr;
      }
      unused[owner] += stripe.size();
      at += stripe.size();
    }
    return holding;
  }

  std::size_t turn(unsigned position, std::size_t size_bytes) {
    const std::scoped_lock lock(turns_);
    return allocator::next_turn(shares_[position], size_bytes).index;
  }

  const std::shared_ptr<Runtime> runtime_;
  Steward& steward_;
  const std::vector<base::Position> positions_;
  std::vector<std::uint16_t> position_of_cpu_;  ///< empty if there is one position
  std::atomic<std::uint64_t> stalls_ = 0;

  std::mutex turns_;
  std::vector<std::vector<Share>> shares_;  ///< by position; empty unless it interleaves
  std::atomic<bool> may_stripe_ = true;     ///< otherwise whole leases take turns
};

}  // namespace

bool is_shortage(const Error& error) {
  const Errc code = base::code_of(error);
  return code == Errc::pool_full || code == Errc::quota_reached || code == Errc::out_of_memory;
}

std::size_t halved(std::size_t size_bytes, const Growth& growth) {
  const std::size_t half = size_bytes / 2;
  return std::max(half - half % (half >= huge_page_bytes ? huge_page_bytes : 4096), growth.needed_bytes);
}

std::unique_ptr<HeapMemory> open_lease_memory(std::shared_ptr<Runtime> runtime, base::Resolution resolution) {
  return std::make_unique<LeaseMemory>(std::move(runtime), std::move(resolution));
}

}  // namespace weft::runtime
