// Choosing and opening the best path to a region.
#pragma once

#include "runtime/runtime.hpp"
#include "transports/tether/attachment.hpp"

namespace weft::runtime {

/// An open path.
struct Route {
  Path path = Path::mapped;
  std::string reason{};
  program::Memory memory{};  ///< its `base` is null unless the path is mapped
  std::uint64_t page_bytes = 0;
  int node = -1;

  // In this order, the mapping goes before the server is told that it has.
  std::unique_ptr<tether::Attachment> attachment{};
  std::shared_ptr<const server::Chunk> own_chunk{};
  mapped::Mapping mapping{};
  base::Fd file{};  ///< behind the mapping, if a server has sent one
};

struct RouteRequest {
  const base::Descriptor& descriptor;
  bool mappable;
  bool writable;
  /// Whether the embedded client leased it, and will therefore say when the lease ends.
  bool embedded;
  tether::Attachment::Listener listener;
};

/// Throws weft::Error, with the reason why each path is closed.
Route open_route(Runtime& runtime, const RouteRequest& request);

/// To memory of the runtime's own server, which needs no path.
Route route_in_place(Runtime& runtime, const base::Token& token, bool writable);

}  // namespace weft::runtime
