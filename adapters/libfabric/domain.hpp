// The fabric and its domains.
#pragma once

#include <rdma/fi_domain.h>

#include <set>
#include <unordered_map>

#include "adapters/libfabric/object.hpp"
#include "adapters/libfabric/waitable.hpp"
#include "base/config.hpp"
#include "transports/courier/operation.hpp"

namespace weft::runtime {
class Runtime;
}

namespace weft::provider {

class AddressVector;
class Endpoint;
class EventQueue;

class Fabric final : public Object<Fabric, fid_fabric> {
 public:
  explicit Fabric(void* context) noexcept;
};

/// Reading any of its queues or counters advances all of its endpoints. One lock covers all that is in it.
class Domain final : public Object<Domain, fid_domain> {
 public:
  /// It locks nothing where the application has promised to call from one thread at a time.
  class Lock {
   public:
    explicit Lock(Domain& domain) noexcept : mutex_(domain.threaded_ ? &domain.mutex_ : nullptr) {
      if (mutex_ != nullptr) [[unlikely]]
        mutex_->lock();
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      if (mutex_ != nullptr) [[unlikely]]
        mutex_->unlock();
    }

   private:
    std::mutex* const mutex_;
  };

  /// Throws weft::Error if the settings are wrong.
  Domain(Fabric& fabric, const fi_info& info, void* context);
  ~Domain();

  // These take the lock themselves.
  int bind(::fid& other, std::uint64_t flags);
  int open_ops(const char* name, void** table);
  int bind_events(EventQueue& queue);
  /// Reading the queue advances this domain from now on, and any thread may read it.
  void share_with(EventQueue& queue);

  const Fabric& fabric() const noexcept { return *fabric_; }
  const base::Config& config() const noexcept { return config_; }
  /// Opened on first need.
  const std::shared_ptr<runtime::Runtime>& runtime();

  /// False if nothing happened.
  bool progress();
  /// After anything that a sleeping thread may have to see.
  void stir() noexcept {
    if (has_sleepers_) [[unlikely]]
      wake_all();
  }
  bool may_sleep();

  void add(Endpoint& endpoint);
  void remove(Endpoint& endpoint) noexcept;
  void add(Waitable& waitable);
  void remove(Waitable& waitable) noexcept;
  /// It wakes every waitable of the domain.
  void watch(int fd);
  void unwatch(int fd) noexcept;
  bool is_waitable() const noexcept;

  /// Does nothing unless events are bound.
  void post_event(std::uint32_t kind, fi_addr_t address, std::string_view text);

  std::unordered_map<std::uint64_t, courier::Target*> targets;
  std::set<const AddressVector*> vectors;

 private:
  void wake_all() noexcept;
  bool forward_events();

  bool threaded_;
  bool has_sleepers_ = false;
  std::vector<Endpoint*> endpoints_;
  Use<EventQueue> events_;
  unsigned rounds_to_events_ = 1;

  std::mutex mutex_;
  const Use<Fabric> fabric_;
  const base::Config config_;
  std::shared_ptr<runtime::Runtime> runtime_;
  std::vector<Waitable*> waitables_;
  std::vector<int> watched_;
  std::vector<Use<EventQueue>> readers_;
};

/// An object that lies in a domain, and so is called under its lock.
template <class Self, class Handle>
class Member : public Object<Self, Handle> {
 public:
  Domain& domain() const noexcept { return *domain_; }

  /// Runs `call` on the object behind a handle.
  template <class AnyHandle, class Call>
  [[gnu::always_inline]] static auto enter(AnyHandle* handle, Call call) noexcept {
    Self& self = Object<Self, Handle>::of(handle);
    const Domain::Lock lock(self.domain());
    return guarded([&]() __attribute__((always_inline)) { return call(self); });
  }

 protected:
  Member(Domain& domain, std::size_t kind, void* context) noexcept
      : Object<Self, Handle>(kind, context), domain_(domain) {}

 private:
  const Use<Domain> domain_;
};

/// The calls that register memory.
extern fi_ops_mr registration_calls;

}  // namespace weft::provider
