#include "tests/soak/census.hpp"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace weft::soak {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using std::to_string;

// What malloc cannot return between live blocks, and buffers of a fixed size that the warm-up has not filled:
// a memory server has 2 MiB for requests, and 512 KiB for the replies to each queue. The agent that is
// never killed grows by nearly 16 MiB while malloc's bytes in use stay level.
constexpr std::uint64_t resident_slack_bytes = 20 << 20;

// The service keeps its last Chronicle::capacity events and Audit::capacity audit entries, which take up to
// 52 MiB, and each lease adds a few of both.
std::uint64_t room_for_logs(std::uint64_t leases) { return std::min<std::uint64_t>(leases << 12, 52 << 20); }

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool freed_memory_stays = true;
#else
constexpr bool freed_memory_stays = false;
#endif

std::uint64_t field(const std::string& status, const std::string& name) {
  return std::stoull(status.substr(status.find(name) + name.size()));
}

/// A runtime starts its one pursuer when a region first moves, which none does before the faults begin.
std::uint64_t lasting_threads(const fs::path& process) {
  std::uint64_t threads = 0;
  bool pursues = false;
  for (const auto& task : fs::directory_iterator(process / "task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    pursues = pursues || name == "weft-pursuer";
    ++threads;
  }
  return pursues ? threads - 1 : threads;
}

std::string listed(const std::vector<std::string>& descriptors) {
  std::map<std::string, unsigned> counts;
  for (const std::string& target : descriptors)
    ++counts[target.substr(0, target.starts_with("anon") ? target.size() : target.find(":["))];
  std::string text;
  for (const auto& [kind, count] : counts) text += (text.empty() ? "" : ", ") + to_string(count) + ' ' + kind;
  return text;
}

}  // namespace

std::vector<Leased> leased_regions(Site& site) {
  std::vector<Leased> regions;
  for (const json& region : json::parse(site.weft({"leases", "--json"})))
    regions.push_back({region.at("name").is_null() ? "" : region.at("name"), region.at("kept"),
                       !region.at("copy").is_null()});
  return regions;
}

std::string capacity_of(Site& site) {
  std::string text;
  for (const json& pool : json::parse(site.weft({"pools", "--json"}))) {
    text += "\n  " + pool.at("name").get<std::string>() + ": " + pool.at("free_bytes").dump() +
            " bytes free, " + pool.at("set_aside_bytes").dump() + " set aside" +
            (pool.at("available") ? "" : ", unavailable");
  }
  return text + "\n  files: " + site.files();
}

std::vector<Footprint> footprints_of(Site& site) {
  std::vector<Footprint> all;
  for (const auto& [name, process] : site.members()) {
    const fs::path folder = "/proc/" + to_string(process.pid());
    const std::string status = test::read_file(folder / "status");
    const std::uint64_t resident_kib =
        field(status, "RssAnon:") + field(status, "RssShmem:") + field(status, "VmSwap:");
    all.push_back({name, process.pid(), resident_kib << 10, lasting_threads(folder), {}});
    for (const auto& entry : fs::directory_iterator(folder / "fd")) {
      std::error_code closed;
      if (const fs::path target = fs::read_symlink(entry, closed); !closed)
        all.back().descriptors.push_back(target);
    }
  }
  return all;
}

std::string growth(const std::vector<Footprint>& before, const std::vector<Footprint>& after,
                   std::uint64_t leases) {
  std::string text;
  for (std::size_t index = 0; index < before.size(); ++index) {
    const Footprint &was = before[index], &is = after.at(index);
    const std::string who = "\n  " + is.name + " has ";
    const std::uint64_t slack =
        resident_slack_bytes + (is.name.starts_with("service@") ? room_for_logs(leases) : 0);
    if (is.resident_bytes > was.resident_bytes + slack && !freed_memory_stays)
      text += who + to_string(is.resident_bytes >> 10) + " KiB resident, and had " +
              to_string(was.resident_bytes >> 10);
    if (is.threads > was.threads)
      text += who + to_string(is.threads) + " threads, and had " + to_string(was.threads);
    if (is.descriptors.size() > was.descriptors.size())
      text += who + "the descriptors " + listed(is.descriptors) + "; it had " + listed(was.descriptors);
  }
  return text;
}

}  // namespace weft::soak
