#include "control/agents/infiniband/opensm.hpp"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control::infiniband {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::uint16_t default_key = 0x7fff;
constexpr std::uint16_t full_member = 0x8000;
constexpr std::string_view first_line = "# Written by weftd, which replaces this file at each change.\n";
constexpr std::size_t max_file_bytes = 256U << 20;
constexpr auto first_pause = 10ms;
/// The rest is for an order that is under way already.
constexpr auto longest_wait = longest_partition_change / 4;

std::string present_text(const std::string& file) {
  std::error_code error;
  return fs::exists(file, error) ? base::read_text_file(file, max_file_bytes) : "";
}

bool names_file(const fs::path& process, const std::string& file) {
  std::ifstream words(process / "cmdline");
  for (std::string word; std::getline(words, word, '\0');) {
    if (word.ends_with(file)) return true;
  }
  return false;
}

/// OpenSM writes a pid file only as a daemon. A stale one may name any process, which a hang-up would end.
pid_t find_opensm(const base::InfinibandConfig& config) {
  std::string given;
  std::ifstream(config.opensm_pid_file) >> given;
  std::error_code ignored;
  for (const fs::path& process : fs::directory_iterator("/proc", ignored)) {
    std::string name;
    if (!(std::ifstream(process / "comm") >> name) || name != "opensm") continue;
    if (process.filename() != given && !names_file(process, config.partitions_file)) continue;
    return std::stoi(process.filename());
  }
  base::fail(Errc::no_path,
             "no OpenSM runs with --Pconfig {}; start it so, or set opensm_pid_file under [infiniband]",
             config.partitions_file);
}

void have_opensm_read(const base::InfinibandConfig& config) {
  if (::kill(find_opensm(config), SIGHUP) != 0) base::fail_system("signal OpenSM");
}

}  // namespace

std::set<std::uint16_t> keys_for(const Endpoint& port, const Membership& membership) {
  const bool serves = !port.host.empty() && membership.servers.contains(port.host);
  std::set<std::uint16_t> keys{
      static_cast<std::uint16_t>(serves || port.manages ? default_key | full_member : default_key)};
  for (const auto& [key, clients] : membership.clients) {
    if (serves || (!port.host.empty() && clients.contains(port.host)))
      keys.insert(serves ? key | full_member : key);
  }
  return keys;
}

// OpenSM cuts a long line, and gathers the lines that have one key.
std::string partitions_text(const Subnet& subnet, const Membership& membership) {
  std::string text(first_line);
  text += "Default=0x7fff, ipoib : ALL=limited, ALL_SWITCHES=full, SELF=full;\n";
  for (const auto& [guid, port] : subnet.endpoints) {
    for (const std::uint16_t entry : keys_for(port, membership)) {
      const std::uint16_t key = entry & default_key;
      if (key == default_key && !membership.servers.contains(port.host)) continue;
      text += fmt::format("{}={:#06x} : {:#018x}={};\n",
                          key == default_key ? "Default" : fmt::format("weft{:04x}", key), key, guid,
                          entry == key ? "limited" : "full");
    }
  }
  return text;
}

void check_partitions_file(const base::InfinibandConfig& config) {
  if (const std::string text = present_text(config.partitions_file);
      base::trimmed(text).empty() || text.starts_with(first_line))
    return;
  base::fail(Errc::bad_configuration,
             "{} holds partitions that are not weft's; move it away, or name another file",
             config.partitions_file);
}

void enforce(const base::InfinibandConfig& config, const Subnet& subnet, const Membership& membership,
             const std::function<bool()>& stopping) {
  if (const std::string text = partitions_text(subnet, membership);
      text != present_text(config.partitions_file)) {
    base::replace_file(config.partitions_file, text, 0644);
    have_opensm_read(config);
  } else {
    find_opensm(config);
  }
  std::map<Guid, Endpoint> doubtful = subnet.endpoints;
  std::erase_if(doubtful, [](const auto& entry) { return entry.second.state != LinkState::active; });
  const Clock::time_point start = Clock::now();
  bool reminded = false;
  for (auto pause = first_pause;; pause = std::min(2 * pause, 250ms)) {
    auto tables = read_keys(config, doubtful);
    if (tables.empty() && pause == first_pause && !doubtful.empty())
      base::fail(Errc::no_path, "no port tells its keys; see `smpquery pkeys`, and do without an M_Key");
    // A port that no longer answers has gone down since the last sweep.
    std::erase_if(doubtful, [&](const auto& entry) {
      return !tables.contains(entry.first) || tables.at(entry.first) == keys_for(entry.second, membership);
    });
    if (doubtful.empty()) return;
    if (stopping() || Clock::now() - start > longest_wait) {
      const auto& [guid, port] = *doubtful.begin();
      base::fail(Errc::system,
                 "{} ports have the wrong keys, such as {:#018x} with {:#06x} in place of {:#06x}; see that "
                 "OpenSM reads "
                 "{}, and that no port needs more keys than its {}",
                 doubtful.size(), guid, fmt::join(tables.at(guid), " "),
                 fmt::join(keys_for(port, membership), " "), config.partitions_file, port.key_slots);
    }
    // The file may have been right already, or OpenSM in the middle of a sweep.
    if (Clock::now() - start > longest_wait / 16 && !std::exchange(reminded, true)) have_opensm_read(config);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace weft::control::infiniband
