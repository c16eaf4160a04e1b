// The side of a reliable connection that is called. What sets something up throws weft::Error.
#pragma once

#include <optional>

#include "transports/verbs/connection.hpp"

namespace weft::verbs {

/// On a free port.
Id listen_on(const Port& port, const EventChannel& channel);
/// HOST:PORT.
std::string address_of(const Id& listener);

/// A request for a connection, with a greeting of this version.
struct Caller {
  Id id;
  std::uint64_t secret;
  std::uint8_t reads;
  std::uint16_t partition;

  void reject() const noexcept { Library::get().rdma_reject(id.get(), nullptr, 0); }
};

/// Drops every other event: tethers say when a peer is gone.
std::optional<Caller> next_caller(const EventChannel& channel) noexcept;

/// Connects a new queue pair, which has a shared receive queue. `owner` is set only if that succeeds.
Pair accept(const Caller& caller, const ibv_qp_init_attr_ex& wish, QueuePair& owner);

void post_receive(ibv_srq* queue, std::uint64_t id, ibv_sge element) noexcept;

}  // namespace weft::verbs
