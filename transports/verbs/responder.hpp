// The serving side of the verbs path, on one port.
#pragma once

#include <map>

#include "base/fd.hpp"
#include "transports/link/responder.hpp"
#include "transports/verbs/tenant.hpp"

namespace weft::verbs {

class Responder final : public link::Responder {
 public:
  explicit Responder(const Port& port);

  std::string name() const override { return address_of(listener_); }
  bool has_adapter() const noexcept override { return true; }

  void admit(const program::Holdings& holdings) override;
  void dismiss(const program::Holdings& holdings) noexcept override;
  link::Key open_key(const program::Memory& memory, const program::Holdings& holdings) override;
  std::uint64_t open_session(std::string_view peer_name, const program::Holdings& holdings) override;
  void close_session(std::uint64_t secret) noexcept override;

  bool collect() noexcept override;
  void answer() noexcept override;

  bool needs_ticks() const noexcept override;
  int wait_fd() const noexcept override { return epoll_.get(); }
  bool may_sleep() noexcept override;

 private:
  void take_events() noexcept;
  void greet(Caller& caller) noexcept;

  const Device device_;
  const EventChannel events_;
  const Id listener_;
  const CompletionChannel channel_;
  const base::Fd epoll_;
  std::map<const program::Holdings*, Tenant> tenants_;
  std::unordered_map<std::uint64_t, Tenant*> sessions_;
  Clock::time_point events_taken_{};
  program::Workbench workbench_;
};

}  // namespace weft::verbs
