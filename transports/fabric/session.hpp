// All that a link has while it is connected. It is allocated once, so that the data path need not.
#pragma once

#include <optional>

#include "transports/fabric/pins.hpp"
#include "transports/fabric/receivers.hpp"
#include "transports/mapped/mapping.hpp"
#include "transports/program/batch.hpp"

namespace weft::fabric {

/// A slot of the window.
struct Request : Context {
  std::span<std::byte> frame;
  bool has_parts = false;  ///< from the first part until the reply
  bool sent = false;
  bool sending = false;  ///< whether the provider still has the frame
  program::Batch batch;
};

/// One one-sided read or write.
struct Transfer : Context {
  program::Task* task = nullptr;
  std::uint64_t position = 0;
  std::uint64_t length = 0;
  std::byte* staging = nullptr;  ///< if the bytes do not move in place
};

/// Hands out the most recently used first, whose memory is warm.
template <class T, std::size_t Count>
class Stack {
 public:
  bool empty() const noexcept { return size_ == 0; }
  bool full() const noexcept { return size_ == Count; }
  T* top() const noexcept { return items_[size_ - 1]; }
  T* pop() noexcept { return items_[--size_]; }
  void push(T* item) noexcept { items_[size_++] = item; }

 private:
  std::array<T*, Count> items_{};
  std::size_t size_ = 0;
};

struct Session {
  static constexpr std::size_t max_transfers = 16;
  static constexpr std::size_t staging_buffers = 4;
  static constexpr std::size_t staging_bytes = std::size_t{256} << 10;

  /// Throws weft::Error.
  Session(const std::string& provider, const std::string& host, bool strict_registration, Waiting waiting,
          const PinTable& pin_table);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { close_endpoint(); }

  /// From its return the provider touches no buffer.
  void close_endpoint() noexcept;

  bool nothing_in_flight() const noexcept { return unanswered == 0 && idle_transfers.full(); }

  mapped::Mapping outgoing;  // the requests' frames, then the staging buffers
  mapped::Mapping incoming;
  std::optional<Endpoint> endpoint;
  Registration outgoing_registration;
  Receivers receivers;
  PinCache pins;

  fi_addr_t server = FI_ADDR_NOTAVAIL;
  std::uint64_t secret = 0;

  std::array<Request, program::wire::window> requests;
  Stack<Request, program::wire::window> idle_requests;
  Request* filling = nullptr;
  Request* refused = nullptr;  ///< closed, but the provider had no room for it
  std::size_t unanswered = 0;

  std::array<Transfer, max_transfers> transfers;
  Stack<Transfer, max_transfers> idle_transfers;
  Stack<std::byte, staging_buffers> idle_staging;
  bool stalled = false;  ///< whether the provider refused the last thing offered
};

}  // namespace weft::fabric
