// A client's reliable connection, set up through librdmacm without ever waiting.
#pragma once

#include <optional>

#include "transports/verbs/library.hpp"
#include "transports/verbs/port.hpp"

namespace weft::verbs {

/// What a connection request carries.
struct Greeting {
  static constexpr std::uint64_t current_version = 1;

  std::uint64_t version = current_version;
  std::uint64_t secret = 0;  ///< of the session, from the tether
};
static_assert(sizeof(Greeting) == 16);

/// The most reads that one connection has in flight.
inline constexpr int max_reads = 16;

/// A queue pair, with what its adapter has granted.
struct Pair {
  ibv_qp* raw = nullptr;
  ibv_qp_ex* extended = nullptr;  ///< null if it has no `ibv_wr_*`
  std::uint32_t inline_bytes = 0;
  std::uint32_t elements = 0;  ///< in the list of one work request
};

/// Gives the id a queue pair that is as close to `wish` as the adapter allows. Throws weft::Error.
Pair make_pair(rdma_cm_id* id, ibv_qp_init_attr_ex wish, bool extended);

/// Its calls throw weft::Error.
class Connection {
 public:
  Connection(Port port, const ibv_qp_init_attr_ex& wish, bool extended);

  /// `server` is HOST:PORT.
  void dial(std::string_view server, std::uint64_t secret);
  /// Moves the set-up on, and says whether it is done.
  bool advance();

  const Pair& pair() const noexcept { return pair_; }
  void close() noexcept { id_.reset(); }

 private:
  const Port port_;
  EventChannel channel_;
  Id id_;
  Pair pair_;
  std::string server_;
  Greeting greeting_;
};

}  // namespace weft::verbs
