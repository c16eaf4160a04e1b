// A lease and the best path to it.
#pragma once

#include <weft/c/region.h>

#include <list>

#include "runtime/route.hpp"

/// The handle of the C interface, which the inline fast paths read.
struct weft_region {
  weft_view view{.version = WEFT_VIEW_VERSION};
};

namespace weft::runtime {

/// Thread-safe. What makes one throws weft::Error, and then gives back what it was handed.
class Region : public weft_region {
 public:
  struct Access {
    bool mappable = false;
    bool read_only = false;
    bool keep_file = false;  ///< for `take_file`
  };

  static std::unique_ptr<Region> of_lease(std::shared_ptr<Runtime> runtime, control::Lease lease,
                                          Access access);
  /// One that has the name, or else the stripes that do.
  static std::unique_ptr<Region> of_name(const std::shared_ptr<Runtime>& runtime, const std::string& name,
                                         Access access);
  static std::unique_ptr<Region> of_ticket(std::shared_ptr<Runtime> runtime, std::string_view ticket,
                                           Access access);
  static std::unique_ptr<Region> exposing(std::shared_ptr<Runtime> runtime, std::span<std::byte> memory,
                                          bool peers_may_write);
  /// New memory of this process, in small pages and from no pool. Peers on this host can map it.
  static std::unique_ptr<Region> unleased(std::shared_ptr<Runtime> runtime, std::uint64_t size_bytes);

  static std::unique_ptr<Region> of_target(std::shared_ptr<Runtime> runtime, const weft_nvme_target& target);
  static std::unique_ptr<Region> of_window(std::shared_ptr<Runtime> runtime, const weft_window& window);

  Region(std::shared_ptr<Runtime> runtime, Access access, const Region* whole = nullptr);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  const Birth& birth() const noexcept { return runtime_->birth(); }
  const Runtime& runtime() const noexcept { return *runtime_; }
  const std::shared_ptr<Runtime>& shared_runtime() const noexcept { return runtime_; }
  std::uint64_t id() const noexcept { return id_; }
  bool ended() const noexcept { return ended_; }
  /// It lasts as long as the region does. But unless the region is mappable, its mapping is good only during
  /// a Visit.
  const Route& route() const noexcept { return *route_; }
  const program::Memory& memory() const noexcept { return route().memory; }
  bool is_mapped() const noexcept { return route().is_mapped(); }
  bool is_window() const noexcept { return route().window != nullptr; }

  // In pursuit.cpp.

  /// Whether the service may move it, or replace its server.
  bool can_move() const noexcept { return can_move_; }
  bool is_mirrored() const noexcept { return mirrored_; }
  /// Rises whenever the service has said where it is, after the route has been changed to suit.
  std::uint32_t turn() const noexcept { return turn_; }
  /// Has the service asked, off this thread.
  void pursue(Clock::duration delay = {}) const noexcept;
  /// For the Pursuer. False if it has to try again.
  bool catch_up() noexcept;

  weft_region_info info() const noexcept;
  const std::string& ticket();
  /// The file behind a lease that is mapped from a server, for another process to map.
  base::Fd take_file() noexcept { return std::move(route_.load()->file); }

  /// The same for a writable lease of the runtime's own pools, or for `unleased` memory. Throws weft::Error.
  base::Fd share_own_memory() const;

  /// As `take_file`, but borrowed, of a persistent region that is mapped and is a whole file. Else -1.
  int file() const noexcept { return route_.load()->file.get(); }

  void on_news(control::LeaseNews news, const std::string& reason);

 private:
  static std::unique_ptr<Region> holding(std::unique_ptr<Region> region, control::Lease lease);
  Route open(const base::Descriptor& descriptor);
  void open_lease(control::Lease& lease);
  void reroute(control::Lease lease);
  void serve(base::ChunkId chunk, base::Rights rights_of_peers);
  void clear();
  void adopt(Route route);
  void on_server_news(tether::Attachments::News news, const std::string& text);
  void lose(std::string_view reason, bool close);
  void set_view(std::uint64_t readable, std::uint64_t writable) noexcept;

  std::atomic<bool> ended_ = false;
  std::list<Route> routes_{1};  // the earlier ones stay for the operations that they had
  std::atomic<Route*> route_ = &routes_.front();
  std::atomic<std::uint32_t> turn_ = 0;

  const std::shared_ptr<Runtime> runtime_;
  const std::uint64_t id_;  // a stripe has that of its whole, and so tells of events in its name
  const Access access_;
  bool can_move_ = false;
  bool mirrored_ = false;
  std::optional<control::LeaseId> lease_;
  std::optional<base::ChunkId> exposed_;
  std::vector<std::unique_ptr<Region>> stripes_;

  std::mutex routing_;  // for the next two, and for changes of the route; never taken under the other
  base::Descriptor descriptor_;
  std::atomic<bool> stays_ = false;

  std::mutex mutex_;  // for what follows, and for changes to the view
  bool server_gone_ = false;
  bool loss_reported_ = false;
  std::string ticket_;
};

inline const Region& region_of(const weft_region* handle) noexcept {
  return *static_cast<const Region*>(handle);
}

}  // namespace weft::runtime
