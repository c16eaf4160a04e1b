// Takes leases ahead of need and returns them afterwards, for all the heaps of a runtime.
#pragma once

#include <boost/intrusive/list.hpp>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "allocator/source.hpp"
#include "runtime/region.hpp"
#include "transports/background.hpp"

namespace weft::runtime {

/// Thread-safe. Its thread starts when it first has work. A call that says nothing of waiting neither waits
/// for a service nor allocates.
class Steward {
  using Link = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

 public:
  class Account;

  /// The leases behind one extent.
  struct Holding : Link {
    Holding() = default;
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;
    ~Holding();

    std::span<std::byte> bytes;
    unsigned position = 0;
    std::vector<std::unique_ptr<Region>> leases;
    mapped::Mapping stripes;  ///< of several leases, in one range
    std::size_t stripe_count = 0;
  };

  /// One heap's dealings. It is settled before it ends.
  class Account : public Link {
   public:
    std::uint64_t ready_bytes() const noexcept { return ready_bytes_; }

   protected:
    ~Account() = default;

   private:
    friend Steward;

    /// On the steward's thread. Null if there is nothing to be had.
    virtual std::unique_ptr<Holding> fetch(const allocator::Growth& growth) noexcept = 0;

    // Under the steward's mutex. It is in `wishing_` with a wish, and in `stocked_` with something ready.
    std::optional<allocator::Growth> wish_;
    std::unique_ptr<Holding> ready_;
    std::atomic<std::uint64_t> ready_bytes_ = 0;
    std::uint64_t last_return_ = 0;
    bool refused_ = false;  ///< asking again is in vain until the heap takes or gives
  };

  /// While one lives, no lease is taken ahead, so that the room which it makes goes to its maker.
  class Squeeze {
   public:
    explicit Squeeze(Steward& steward) noexcept;
    Squeeze(const Squeeze&) = delete;
    Squeeze& operator=(const Squeeze&) = delete;
    ~Squeeze();

    /// Lets go of the ready leases that are in the way, and waits for all that is being returned.
    void make_room(const std::function<bool(const Region&)>& in_the_way);

   private:
    Steward& steward_;
  };

  void wish(Account& account, const allocator::Growth& growth) noexcept;
  /// Forgets the wish, and returns what it has brought or is about to bring.
  void call_off(Account& account) noexcept;
  /// What is ready, or null. It waits for a fetch that is under way, and then sets `waited`.
  std::unique_ptr<Holding> collect(Account& account, bool& waited) noexcept;
  void give(Account& account, std::unique_ptr<Holding> holding) noexcept;
  /// Waits until the account has nothing ready, coming or going.
  void settle(Account& account) noexcept;

  /// How many holdings it has returned so far.
  std::uint64_t returned() const noexcept { return returned_; }

 private:
  template <class T>
  using List = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;
  using Lock = std::unique_lock<std::mutex>;

  std::unique_ptr<Holding> withdraw(Account& account) noexcept;
  void send_back(Account& account, std::unique_ptr<Holding> holding) noexcept;
  void await_returns(std::uint64_t count, Lock& lock) noexcept;
  void return_next(Lock& lock) noexcept;
  void fetch_next(Lock& lock) noexcept;
  void wake() noexcept;
  void run() noexcept;

  std::mutex mutex_;
  std::condition_variable progress_;
  List<Account> wishing_;
  List<Account> stocked_;
  List<Holding> returning_;  ///< owned
  const Account* fetching_ = nullptr;
  bool returning_one_ = false;
  std::uint64_t given_ = 0;
  std::atomic<std::uint64_t> returned_ = 0;
  bool called_off_ = false;  ///< the fetch that is under way
  unsigned squeezes_ = 0;
  bool started_ = false;
  Background thread_;
};

}  // namespace weft::runtime
