// The client's side of the fabric path: all that a link has while it is connected.
#pragma once

#include <optional>

#include "base/config.hpp"
#include "transports/fabric/receivers.hpp"
#include "transports/fabric/socket.hpp"
#include "transports/link/link.hpp"
#include "transports/link/pins.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::fabric {

class Session final : public link::Carrier {
 public:
  Session(link::Link& link, const base::FabricConfig& config, link::PinTable& pins);
  ~Session() override { Session::stop(); }

  std::string name() const override { return endpoint_->name(); }
  void meet(std::string_view server_name, std::uint64_t /*secret*/) override {
    server_ = endpoint_->insert(server_name);
    socket_.emplace(*endpoint_, server_, server_name);
  }
  bool is_connected() override { return socket_->is_ready(); }

  std::span<std::byte> frames() noexcept override { return outgoing_.bytes(); }
  link::Offer send(link::Request& request, std::size_t size_bytes) noexcept override;
  link::Harvest poll() noexcept override;
  bool may_sleep() noexcept override { return endpoint_->may_sleep(); }
  int wait_fd() const noexcept override { return endpoint_->wait_fd(); }
  void stop() noexcept override;

  // In one_sided.cpp.
  bool goes_one_sided(program::Task& task, bool alone) noexcept override;
  link::Offer cut_one_sided(program::Task& task) noexcept override;
  void lose_parts() noexcept override;

 private:
  static constexpr std::size_t max_transfers = 16;
  static constexpr std::size_t staging_buffers = 4;
  // A completion at least this often shows that the server is alive, however long the transfer is.
  static constexpr std::size_t max_part_bytes = std::size_t{1} << 20;
  // Packing one part overlaps with moving another.
  static constexpr std::size_t max_packed_bytes = std::size_t{256} << 10;

  struct Send : Context {
    link::Request* request = nullptr;
  };

  /// One one-sided read or write.
  struct Transfer : Context {
    program::Task* task = nullptr;
    std::uint64_t position = 0;
    std::uint64_t length = 0;
    std::byte* staging = nullptr;  ///< if the bytes do not move in place
  };

  link::Offer refusal(ssize_t result) noexcept;
  bool handle(const Completion& completion) noexcept;
  bool reads_gaps(const program::Task& task) const noexcept;
  void finish(Transfer& transfer) noexcept;

  link::Link& link_;
  const bool software_;
  const bool fast_wire_;  // whether bytes cost less to carry than to pack
  const std::size_t staging_bytes_;
  const std::uint64_t one_sided_min_bytes_;

  mapped::Mapping outgoing_;  // the requests' frames, then the staging buffers
  mapped::Mapping incoming_;
  std::optional<Endpoint> endpoint_;
  Registration outgoing_registration_;
  Receivers receivers_;
  link::PinCache<Registration> pins_;
  fi_addr_t server_ = FI_ADDR_NOTAVAIL;
  std::optional<PeerSocket> socket_;

  std::array<Send, program::wire::window> sends_;
  std::array<Transfer, max_transfers> transfers_;
  link::Stack<Transfer, max_transfers> idle_transfers_;
  link::Stack<std::byte, staging_buffers> idle_staging_;
};

}  // namespace weft::fabric
