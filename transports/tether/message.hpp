// The tether protocol. A tether is a stream socket from a runtime to a memory server. It carries set-up
// and never data, and its closing tells each side that the other is gone, which no fabric does reliably.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/secret.hpp"
#include "transports/mapped/terms.hpp"

namespace weft::tether {

enum class Kind : std::uint8_t {
  // Requests, which are served in order. One whose `call` is not zero gets a reply.
  ping,
  attach,         ///< hold the region of `token` as `handle`: mapped, or through `provider`
  detach,         ///< let go of `handle`, with no one-sided transfer on it in flight
  open_session,   ///< for the endpoint named in `text`, after closing any earlier one of `link`
  close_session,  ///< of `link`, if `session` is its or 0; nothing that it sent is applied from now on
  feed,           ///< for the follower that `token` opens; the socket then carries mirror/stream.hpp

  reply,

  // Notices.
  revoked,       ///< the lease on `handle` has ended; a fabric holder answers with `detach`
  sessions_cut,  ///< the server has closed all of this tether's sessions
  outdated,      ///< the epoch of `handle` is over; its holder opens the new one, and then detaches this

  // Between two couriers, which also use `ping` and `reply`. The one that dialled sends, and the other
  // receives.
  hello,  ///< to `server` with its `token`, from the name in `text`, whose id is at `address` in its process
  propose,  ///< a way for records: a ring that comes along or that `text` names, or `provider`
  wake,     ///< from either side
  goodbye,  ///< after `size_bytes` frames
};

template <std::size_t Capacity>
class Text {
 public:
  std::string_view get() const noexcept { return {bytes_.data(), std::min<std::size_t>(size_, Capacity)}; }
  /// Cuts what does not fit.
  void set(std::string_view text) noexcept {
    size_ = static_cast<std::uint16_t>(text.copy(bytes_.data(), Capacity));
  }

 private:
  std::uint16_t size_ = 0;
  std::array<char, Capacity> bytes_{};
};

/// Every message has this one little-endian form, and uses the fields that its kind needs.
struct Message {
  static constexpr std::uint16_t current_version = 1;
  enum Flag : std::uint8_t {
    map = 1,       ///< of `attach`; the reply comes with a file descriptor
    writable = 2,  ///< of `attach`, and of its reply if that was granted
    keyed = 4,     ///< of the reply to `attach`: `key` and `address` are good for one-sided transfers.
                   ///< Without it, `text` may say what keeps the server from giving a key.
    ordered = 8,   ///< of `attach`, as its descriptor has it, and so with the next
    mirrored = 16,
  };

  std::uint16_t version = current_version;
  Kind kind = Kind::ping;
  std::uint8_t flags = 0;
  std::uint32_t status = 0;  ///< of a reply; if it is a failure, `text` is its sentence
  std::uint32_t call = 0;
  std::uint32_t handle = 0;
  std::uint64_t server = 0;  ///< whom the request is meant for
  std::uint64_t epoch = 0;
  base::Token token{};
  std::uint64_t link = 0;     ///< random, and the same for each session of one queue with this server
  std::uint64_t session = 0;  ///< of the reply to `open_session`, whose `text` is the server's endpoint
  std::uint64_t size_bytes = 0;
  std::uint32_t page_bytes = 0;
  std::int32_t node = -1;
  std::uint64_t key = 0;
  std::uint64_t address = 0;
  mapped::Terms terms{};
  Text<62> provider{};
  Text<286> text{};
};
static_assert(sizeof(Message) == 512 && std::has_unique_object_representations_v<Message>);

}  // namespace weft::tether
