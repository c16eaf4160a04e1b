// Choosing and opening the best path to a region.
#pragma once

#include "runtime/runtime.hpp"
#include "transports/mapped/window.hpp"
#include "transports/tether/attachments.hpp"

namespace weft::nvme {
class Controller;
}

namespace weft::runtime {

/// An open path.
struct Route {
  Path path = Path::mapped;
  std::string reason{};
  std::string pool{};
  program::Memory memory{};  ///< its `base` is null unless the path is mapped
  std::uint64_t page_bytes = 0;
  int node = -1;

  // In this order, the mapping goes before the server is told that it has.
  std::unique_ptr<tether::Attachments> attachments{};
  std::shared_ptr<const server::Chunk> own_chunk{};
  mapped::Mapping mapping{};
  std::unique_ptr<mapped::PmemMapping> pmem{};  ///< in place of `mapping`, for a stored pool
  base::Fd file{};  ///< behind the mapping, if a server has sent one and the region is all of it
  std::unique_ptr<mapped::Window> window{};        ///< over the mapping, if other hosts have it too
  std::shared_ptr<nvme::Controller> controller{};  ///< of a block region
  /// In its place, if that is striped.
  std::shared_ptr<const std::vector<std::shared_ptr<nvme::Controller>>> stripes{};
  std::uint32_t block_bytes = 0;

  bool is_mapped() const noexcept { return memory.base != nullptr; }
  void unmap() noexcept {
    window.reset();
    mapping = {};
    pmem.reset();
    file.reset();
  }
};

struct RouteRequest {
  const base::Descriptor& descriptor;
  bool mappable;
  bool writable;
  /// Whether the embedded client leased it, and will therefore say when the lease ends.
  bool embedded;
  tether::Attachments::Listener listener;
  /// Of a lease: asks for its present descriptor.
  std::function<base::Descriptor()> describe{};
};

/// Throws weft::Error, with the reason why each path is closed.
Route open_route(Runtime& runtime, const RouteRequest& request);

/// Throws if the region has more than one.
const base::Copy& only_copy(const base::Descriptor& descriptor);
std::vector<base::Rail> rails_of(const base::Copy& copy, base::Rail::Kind kind);
/// Holds the region at its server. With no provider, `reply` comes with the memory's file.
Route attach(Runtime& runtime, const RouteRequest& request, std::span<const base::Rail> rails,
             std::string_view provider, tether::Parcel& reply);

// In mapped_route.cpp.

/// What a server's reply to `attach` says of the memory, on any path.
Route route_of(const tether::Message& reply);
/// Empty if it can be mapped.
std::string why_not_mappable(const base::Copy& copy);
Route open_mapped(Runtime& runtime, const RouteRequest& request);
/// To memory of the runtime's own server, which needs no path.
Route route_in_place(Runtime& runtime, const base::Token& token, bool writable);

// In block_route.cpp.

Route open_block(Runtime& runtime, const RouteRequest& request);
/// Over the routes to its stripes. Throws unless they fit together.
Route join_stripes(std::span<const Route* const> stripes);
/// With no size, and perhaps no subsystem or namespace, until it is opened.
base::Descriptor descriptor_of(const weft_nvme_target& target);
/// Fills those in.
void complete(base::Descriptor& descriptor, const Route& route);

// In device_route.cpp.

Route open_device(const Runtime& runtime, const RouteRequest& request);

// In window_route.cpp.

Route open_window(const Runtime& runtime, const weft_window& window);

}  // namespace weft::runtime
