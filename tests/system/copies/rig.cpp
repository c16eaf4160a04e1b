#include "tests/system/copies/rig.hpp"

#include <nlohmann/json.hpp>

namespace weft::test {

using nlohmann::json;

Cluster::Cluster(std::size_t agents, const std::string& memory, const std::string& timeout)
    : Fabric({.config = "timeout = '" + timeout + "'"}) {
  for (std::size_t i = 0; i < agents; ++i) add_agent({.memory = memory});
}

Result Cluster::weft(std::vector<std::string> words) const {
  words.insert(words.begin(), program("weft"));
  return run({words, environment()});
}

Cluster::Whereabouts Cluster::find(const std::string& name) const {
  for (const json& lease : json::parse(weft({"leases", "--json"}).out)) {
    if (lease.at("name") == name)
      return {lease.at("pool"), lease.at("copy").is_null() ? "" : lease.at("copy").get<std::string>()};
  }
  throw std::runtime_error("there is no region " + name);
}

Cluster::Whereabouts Cluster::await_copies(const std::string& name, const std::string& avoided) const {
  Whereabouts found;
  if (eventually([&] {
        return found = find(name), !found.copy.empty() && found.pool != avoided && found.copy != avoided;
      }))
    return found;
  throw std::runtime_error("the mirror stays in `" + found.pool + "` and `" + found.copy + "`");
}

std::uint64_t Cluster::used_bytes() const {
  std::uint64_t bytes = 0;
  for (const json& pool : json::parse(weft({"pools", "--json"}).out))
    bytes += pool.at("size_bytes").get<std::uint64_t>() - pool.at("free_bytes").get<std::uint64_t>();
  return bytes;
}

}  // namespace weft::test
