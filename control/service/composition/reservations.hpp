// What PreviewReserve keeps for a manifest until it is applied.
#pragma once

#include "control/service/composition/planner.hpp"

namespace weft::control {

struct Reservation {
  struct Region {
    std::string name;
    std::string pool;
    std::uint64_t size_bytes;
    std::string chunk;
  };

  std::string tenant{};
  std::string manifest{};    ///< as text, which is far smaller
  std::int64_t made_at = 0;  ///< in Unix time
  std::vector<Region> regions{};
  std::set<std::string> claimed{};
  bool applying = false;  ///< not stored
};

class Reservations {
 public:
  static constexpr std::chrono::seconds duration{600};
  static constexpr std::size_t max_of_tenant = 64;
  static constexpr std::size_t max_manifest_bytes = 128U << 10;
  static constexpr const char* path = "/redfish/v1/CompositionService/CompositionReservations";

  Reservations(const Workshop& shop, Blocks& blocks, Router& router);
  void load(Store& store);

  const std::map<std::string, Reservation>& all() const noexcept { return all_; }
  /// Throws if the tenant may have no more.
  void check_room(const std::string& tenant, const std::string& manifest) const;
  /// Keeps what the plan has reserved, and returns the Id.
  std::string add(const std::string& manifest, const Plan& plan);
  /// Lets go of what it keeps, for a plan to take at once. `restore` or `end` follows. Throws.
  const Reservation& redeem(const std::string& id, const std::string& tenant);
  void restore(const std::string& id);
  void end(const std::string& id);
  void expire();

 private:
  void let_go(const std::string& id);
  Json show(const std::string& id) const;

  Workshop shop_;
  Blocks& blocks_;
  std::map<std::string, Reservation> all_;
};

}  // namespace weft::control
