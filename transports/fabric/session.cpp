#include "transports/fabric/session.hpp"

namespace weft::fabric {
namespace {

using program::wire::frame_bytes;

constexpr std::size_t window_bytes = program::wire::window * frame_bytes;

}  // namespace

Session::Session(const std::string& provider, const std::string& host, bool strict_registration,
                 Waiting waiting, const PinTable& pin_table)
    : outgoing(mapped::Mapping::anonymous(window_bytes + staging_buffers * staging_bytes)),
      incoming(mapped::Mapping::anonymous(window_bytes)),
      endpoint(std::in_place, provider, host, strict_registration, waiting),
      outgoing_registration(endpoint->register_buffers(outgoing.bytes())),
      receivers(*endpoint, incoming.bytes()),
      pins(pin_table, *endpoint) {
  std::byte* next = outgoing.data();
  for (Request& request : requests) {
    request.role = Context::Role::send;
    request.frame = {std::exchange(next, next + frame_bytes), frame_bytes};
    idle_requests.push(&request);
  }
  while (!idle_staging.full()) idle_staging.push(std::exchange(next, next + staging_bytes));
  for (Transfer& transfer : transfers) {
    transfer.role = Context::Role::one_sided;
    idle_transfers.push(&transfer);
  }
}

void Session::close_endpoint() noexcept {
  pins.clear();
  receivers.unregister();
  outgoing_registration = {};
  endpoint.reset();
}

}  // namespace weft::fabric
