#include "transports/nvme/host/discovery.hpp"

#include <arpa/inet.h>

#include <charconv>

#include "transports/tether/socket.hpp"

namespace weft::nvme {
namespace {

constexpr std::uint64_t max_records = 4096;
constexpr int max_readings = 8;

// Nothing if the log has changed meanwhile.
std::optional<std::vector<DiscoveryRecord>> read_log(Dialogue& dialogue) {
  const auto read_header = [&] {
    return dialogue.fetch<DiscoveryHeader>("its discovery log",
                                           get_log(page::discovery, sizeof(DiscoveryHeader)));
  };
  const DiscoveryHeader header = read_header();
  if (header.records > max_records)
    base::fail(Errc::limit_exceeded, "its discovery log has more than {} records", max_records);
  std::vector<DiscoveryRecord> records;
  while (records.size() < header.records) {
    records.push_back(dialogue.fetch<DiscoveryRecord>(
        "its discovery log",
        get_log(page::discovery, sizeof(DiscoveryRecord), (records.size() + 1) * sizeof header)));
  }
  return read_header().generation == header.generation ? std::optional(records) : std::nullopt;
}

// A target that listens on every address names none, and is reached where it was asked.
std::optional<base::Rail> rail_of(const DiscoveryRecord& record, const base::Rail& asked) {
  const std::string_view service = record.service.get();
  std::uint16_t port = 0;
  std::from_chars(service.begin(), service.end(), port);
  std::string host(record.address.get());
  in6_addr ip{};
  if (port == 0 ||
      inet_pton(record.family == DiscoveryRecord::ipv6 ? AF_INET6 : AF_INET, host.c_str(), &ip) != 1)
    return std::nullopt;
  if (IN6_IS_ADDR_UNSPECIFIED(&ip)) host = tether::Address(asked).host();
  return base::Rail{asked.kind, tether::ip_rail(host, port).address};
}

}  // namespace

std::map<std::string, std::vector<base::Rail>> discover(Approach approach) {
  approach.names.subsystem = discovery_nqn;
  approach.names.controller_key.clear();
  Dialogue dialogue(approach, {}, {});
  dialogue.enable();
  const bool rdma = approach.rail.kind == base::Rail::Kind::nvme_rdma;
  for (int reading = 0; reading < max_readings; ++reading) {
    const auto records = read_log(dialogue);
    if (!records) continue;
    std::map<std::string, std::vector<base::Rail>> found;
    for (const DiscoveryRecord& record : *records) {
      if (record.kind != DiscoveryRecord::storage ||
          record.transport != (rdma ? DiscoveryRecord::rdma : DiscoveryRecord::tcp))
        continue;
      if (const auto rail = rail_of(record, approach.rail))
        found[std::string(record.subsystem.get())].push_back(*rail);
    }
    return found;
  }
  base::fail(Errc::busy, "its discovery log keeps changing; try again");
}

}  // namespace weft::nvme
