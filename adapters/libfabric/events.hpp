// An event queue, which belongs to the fabric and has locks of its own.
#pragma once

#include <deque>
#include <span>

#include "adapters/libfabric/domain.hpp"

namespace weft::provider {

class EventQueue final : public Object<EventQueue, fid_eq>, public Waitable {
 public:
  /// Beyond this, domain events are dropped, so that an application that never looks pays a bounded price.
  static constexpr std::size_t capacity = 4096;

  EventQueue(Fabric& fabric, const fi_eq_attr& attributes, void* context);

  int control(int command, void* argument) { return control_wait(command, argument); }

  /// Neither may be called under the domain's lock. The first is false if it does so already.
  bool advance_too(Domain& domain);
  void forget(Domain& domain) noexcept;

  void post(std::uint32_t kind, std::span<const std::byte> entry);
  void post_error(const fi_eq_err_entry& error);

 private:
  struct Event {
    std::uint32_t kind;
    std::vector<std::byte> entry;
  };

  bool advance() override;
  bool may_sleep() override;
  ssize_t take(std::uint32_t* kind, void* entry, std::size_t size, std::uint64_t flags) noexcept;
  ssize_t take_error(fi_eq_err_entry& error, std::uint64_t flags) noexcept;
  static fi_ops_eq calls;

  const Use<Fabric> fabric_;
  // A domain's lock is taken after the first of these, and before the second.
  std::mutex domains_mutex_;
  std::vector<Domain*> domains_;
  std::mutex entries_mutex_;
  std::deque<Event> events_;
  std::deque<fi_eq_err_entry> errors_;
};

}  // namespace weft::provider
