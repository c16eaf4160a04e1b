// Other vendors' pools, under names that last.
#pragma once

#include "control/service/estate.hpp"
#include "control/service/foreign/survey.hpp"
#include "control/service/foreign/works.hpp"

namespace weft::control {

/// A pool that vanishes from its agent's tree stays, unavailable, for as long as it has a region.
class Catalogue {
 public:
  Catalogue(Journal& journal, Atlas& atlas, Estate& estate, const Works& works) noexcept
      : journal_(journal), atlas_(atlas), estate_(estate), works_(works) {}

  /// Once the sources are there.
  void load(Store& store);
  /// After any change to another vendor's tree.
  void refresh();

  /// The name and the offering of the pool with this collection of chunks. Throws.
  std::pair<std::string, const Offering&> pool_with(const std::string& source,
                                                    const std::string& chunks) const;
  const std::vector<Device>& devices() const noexcept { return devices_; }

 private:
  struct Entry {
    std::string source;
    Offering offering;
    bool listed = false;
  };

  std::string name_for(const Offering& offering) const;
  void offer(const std::string& name, const Entry& entry);

  Journal& journal_;
  Atlas& atlas_;
  Estate& estate_;
  const Works& works_;
  std::map<std::string, Entry> pools_;
  std::vector<Device> devices_;
};

}  // namespace weft::control
