// A client's reliable connection, set up through librdmacm without ever waiting.
#pragma once

#include <initializer_list>
#include <vector>

#include "transports/verbs/library.hpp"
#include "transports/verbs/port.hpp"

namespace weft::verbs {

/// What a connection request carries.
struct Greeting {
  static constexpr std::uint64_t current_version = 1;

  std::uint64_t version = current_version;
  std::uint64_t secret = 0;  ///< of the session, from the tether
  /// The key that both queue pairs are to have, if not that of the request itself.
  std::uint64_t partition = 0;
};
static_assert(sizeof(Greeting) == 24);

/// The most reads that one connection has in flight.
inline constexpr int max_reads = 16;
/// For a receiver that is not ready, this means without end.
inline constexpr std::uint8_t most_retries = 7;

/// A queue pair, with what its adapter has granted.
struct Pair {
  ibv_qp* raw = nullptr;
  ibv_qp_ex* extended = nullptr;  ///< null if it has no `ibv_wr_*`
  std::uint32_t inline_bytes = 0;
  std::uint32_t elements = 0;  ///< in the list of one work request
};

/// Makes a queue pair in `owner` that is as close to `wish` as the adapter allows. Throws weft::Error.
Pair make_pair(QueuePair& owner, ibv_qp_init_attr_ex wish, bool extended);
/// Takes it through these states, with what the id knows of the peer. It will serve `reads` at once. A
/// `partition_index` replaces the id's, so that no IP interface is needed in that partition. Throws.
void move_through(ibv_qp* pair, rdma_cm_id* id, std::initializer_list<ibv_qp_state> states,
                  std::optional<std::uint16_t> partition_index, std::uint8_t reads = 0);

/// Its calls throw weft::Error.
class Connection {
 public:
  Connection(Port port, const ibv_qp_init_attr_ex& wish, bool extended);

  enum class Reads { of_server, both_ways };

  /// `server` is HOST:PORT.
  void dial(std::string_view server, std::span<const std::byte> greeting, Reads reads);
  /// Moves the set-up on, and says whether it is done.
  bool advance();
  /// After that: whether the server has disconnected, or the adapter is gone. It asks the kernel.
  bool has_ended() noexcept { return next_event(channel_) != nullptr; }

  const Port& port() const noexcept { return port_; }
  const Pair& pair() const noexcept { return pair_; }
  bool post_receive(std::uint64_t id, ibv_sge element) const noexcept {
    ibv_recv_wr request{.wr_id = id, .sg_list = &element, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    return ibv_post_recv(pair_.raw, &request, &refused) == 0;
  }
  void close() noexcept {
    owner_.reset();
    id_.reset();
  }

 private:
  const Port port_;
  EventChannel channel_;
  Id id_;
  QueuePair owner_;
  Pair pair_;
  std::string server_;
  std::vector<std::byte> greeting_;
  std::uint8_t reads_served_ = 0;
};

}  // namespace weft::verbs
