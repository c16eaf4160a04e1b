// The serving side of the fabric path: one endpoint that answers many sessions' requests.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <unordered_map>

#include "base/config.hpp"
#include "transports/fabric/receivers.hpp"
#include "transports/link/responder.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::fabric {

/// Each session has a fixed number of reply buffers of its own, so a client that floods or stalls takes
/// nothing from the others.
class Responder final : public link::Responder {
 public:
  Responder(const std::string& provider, const std::string& host, const base::FabricConfig& config);
  ~Responder() override;

  std::string name() const override { return endpoint_->name(); }
  bool has_adapter() const noexcept override { return !software_; }
  /// Gives none if it could not be taken back, or a transfer under way could not be stopped.
  link::Key open_key(const program::Memory& memory, const program::Holdings& holdings) override;
  std::uint64_t open_session(std::string_view peer_name, const program::Holdings& holdings) override;
  void close_session(std::uint64_t secret) noexcept override;

  bool collect() noexcept override;
  void answer() noexcept override;

  bool needs_ticks() const noexcept override { return !unsent_.empty() || (wait_fd() < 0 && !open_.empty()); }
  int wait_fd() const noexcept override { return endpoint_->wait_fd(); }
  bool may_sleep() noexcept override { return endpoint_->may_sleep(); }

 private:
  struct Session;

  struct Reply : Context {
    Session* session = nullptr;
    std::span<std::byte> frame;
    std::size_t size_bytes = 0;
    program::Clearance clearance;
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
  bool software_;
  std::optional<bool> keys_are_cached_;  // known from the first key on
  std::unordered_map<std::uint64_t, Session*> open_;
  std::vector<Reply*> unsent_;
  std::size_t parked_count_ = 0;
  std::array<Completion, Endpoint::max_completions> arrived_;
  std::size_t arrived_count_ = 0;
  program::Workbench workbench_;
};

}  // namespace weft::fabric
