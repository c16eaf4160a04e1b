// The serving side of the fabric path: one endpoint that answers many sessions' requests.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <unordered_map>

#include "base/config.hpp"
#include "transports/fabric/receivers.hpp"
#include "transports/mapped/mapping.hpp"
#include "transports/program/serve.hpp"

namespace weft::fabric {

/// Belongs to one thread. Each session has a fixed number of reply buffers of its own, so a client that
/// floods or stalls takes nothing from the others. Set-up calls throw weft::Error.
class Responder {
 public:
  Responder(const std::string& provider, const std::string& host, const base::FabricConfig& config);
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  ~Responder();

  std::string name() const { return endpoint_->name(); }

  /// Empty, so that the client sends requests instead, if the configuration forbids keys or a transfer
  /// under way could not be stopped here.
  Registration open_key(const program::Memory& memory);

  /// Returns the secret that the session's requests carry. `holdings` must outlive the session.
  std::uint64_t open_session(std::string_view peer_name, const program::Holdings& holdings);
  /// From its return nothing that the session sent is applied, not even the rest of a one-sided write.
  void close_session(std::uint64_t secret) noexcept;

  /// Makes progress and takes what has arrived. False if nothing has.
  bool collect() noexcept;
  /// Serves what `collect` took.
  void answer() noexcept;

  /// Whether it must be polled now and then, because no event on `wait_fd` will ask for that.
  bool needs_ticks() const noexcept { return !unsent_.empty() || (wait_fd() < 0 && !open_.empty()); }
  int wait_fd() const noexcept { return endpoint_->wait_fd(); }
  bool may_sleep() noexcept { return endpoint_->may_sleep(); }

 private:
  struct Session;

  struct Reply : Context {
    Session* session = nullptr;
    std::span<std::byte> frame;
    std::size_t size_bytes = 0;
  };

  struct Session {
    // A client often uses a slot of its window again before the completion of its reply is seen here.
    static constexpr std::size_t replies = 2 * program::wire::window;

    const program::Holdings* holdings = nullptr;  // null once closed
    std::string peer_name;
    fi_addr_t peer = FI_ADDR_NOTAVAIL;
    mapped::Mapping memory = mapped::Mapping::anonymous(replies * program::wire::frame_bytes);
    Registration registration;
    std::array<Reply, replies> slots;
    std::vector<Reply*> idle;
    // Completions can lag behind by any amount. Requests then wait here, a window of them at most.
    std::deque<std::vector<std::byte>> parked;
  };

  void serve(std::span<const std::byte> request) noexcept;
  void reply_to(std::span<const std::byte> request, Session& session) noexcept;
  void serve_parked() noexcept;
  bool try_send(Reply& reply) noexcept;
  void drop_if_done(Session& session) noexcept;

  mapped::Mapping request_memory_;
  std::list<Session> sessions_;  // a closed one stays until the provider has let go of its replies
  std::optional<Endpoint> endpoint_;
  std::optional<Receivers> receivers_;
  bool gives_keys_;
  std::unordered_map<std::uint64_t, Session*> open_;
  std::vector<Reply*> unsent_;
  std::size_t parked_count_ = 0;
  std::array<Completion, Endpoint::max_completions> arrived_;
  std::size_t arrived_count_ = 0;
  program::Workbench workbench_;
};

}  // namespace weft::fabric
