// weft top
#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "base/units.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/redfish.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t bar_width = 20;
constexpr std::size_t regions_shown = 10;

/// A report's figures, by resource and then by metric.
using Figures = std::map<std::string, std::map<std::string, double>>;

struct Reading {
  Figures tenants;
  Clock::time_point time = Clock::now();
};

Reading read_tenants(Redfish& service) {
  Figures figures;
  const Json report = service.get(uri::child(uri::reports, "Tenants"));
  for (const Fields& value : Fields(report).objects("MetricValues"))
    figures[uri::last_segment(value.text("MetricProperty"))][value.text("MetricId")] =
        std::stod(value.text("MetricValue"));
  return {figures};
}

/// Of one page, so that watching a large service costs it little.
Json first_page(Redfish& service, const char* action) {
  return service.send("POST", uri::action(uri::composition, action), Json::object());
}

Table pools(Redfish& service) {
  Table table{"pools",
              {{"POOL", "name"},
               {"AVAILABLE", "available"},
               {"SIZE", "size_bytes"},
               {"FREE", "free_bytes"},
               {"USED", "used_percent"}}};
  const Json page = first_page(service, "ListPools");
  for (const Fields& member : Fields(page).objects("Members")) {
    const Fields pool = member.oem();
    const std::uint64_t size = pool.number("SizeBytes");
    const std::uint64_t free = pool.number("FreeBytes");
    const auto percent = static_cast<std::uint64_t>(
        size == 0 ? 0 : std::ceil(100 * static_cast<double>(size - free) / static_cast<double>(size)));
    table.rows.push_back({text_cell(pool.text("Pool")),
                          flag_cell(pool.flag("Available")),
                          size_cell(size),
                          size_cell(free),
                          {percent, fmt::format("[{:{}}] {:3}%", std::string(percent * bar_width / 100, '#'),
                                                bar_width, percent)}});
  }
  return table;
}

Table tenants(const Reading& now, const std::optional<Reading>& before) {
  Table table{"tenants",
              {{"TENANT", "name"},
               {"LEASES", "leases"},
               {"NEW/S", "leases_per_s"},
               {"MEMORY", "memory_bytes"},
               {"PERSISTENT", "persistent_bytes"},
               {"BLOCK", "block_bytes"},
               {"TRAFFIC", "traffic_bytes"},
               {"TRAFFIC/S", "traffic_bytes_per_s"}}};
  for (const auto& entry : now.tenants) {
    const auto whole = [&](const char* metric) {
      return static_cast<std::uint64_t>(entry.second.at(metric));
    };
    const auto rate = [&](const char* metric) -> std::optional<std::uint64_t> {
      if (!before || !before->tenants.contains(entry.first)) return {};
      const double growth =
          std::max(0.0, entry.second.at(metric) - before->tenants.at(entry.first).at(metric));
      return std::llround(growth / std::chrono::duration<double>(now.time - before->time).count());
    };
    const std::optional<std::uint64_t> traffic = rate("weft_tenant_traffic_bytes_total");
    table.rows.push_back(
        {text_cell(entry.first), number_cell(whole("weft_tenant_leases")),
         number_cell(rate("weft_tenant_leases_granted_total")), size_cell(whole("weft_tenant_memory_bytes")),
         size_cell(whole("weft_tenant_persistent_bytes")), size_cell(whole("weft_tenant_block_bytes")),
         size_cell(whole("weft_tenant_traffic_bytes_total")), traffic ? size_cell(*traffic) : Cell()});
  }
  return table;
}

Table regions(Redfish& service) {
  const Json page = first_page(service, "ListChunks");
  std::vector<Fields> chunks = Fields(page).objects("Members");
  std::stable_sort(chunks.begin(), chunks.end(), [](const Fields& one, const Fields& other) {
    return one.oem().number("SizeBytes") > other.oem().number("SizeBytes");
  });
  Table table{"regions",
              {{page.contains("Next") ? "SOME REGIONS" : "LARGEST REGIONS", "name"},
               {"TENANT", "tenant"},
               {"POOL", "pool"},
               {"SIZE", "size_bytes"},
               {"HOLDERS", "holders"}}};
  for (const Fields& chunk : std::span(chunks).first(std::min(chunks.size(), regions_shown))) {
    const Fields oem = chunk.oem();
    table.rows.push_back({text_cell(oem.text_or("Name", "")), text_cell(oem.text("Tenant")),
                          text_cell(oem.text("Pool")), size_cell(oem.number("SizeBytes")),
                          number_cell(oem.number("Holders"))});
  }
  return table;
}

}  // namespace

void watch(const Context& context, const TopOptions& options) {
  if (options.interval < 100ms || options.interval > 1h)
    base::fail(Errc::invalid_argument, "the interval must be from 100ms to 1h");
  const bool live = ::isatty(STDOUT_FILENO) != 0 && !context.json;
  Redfish service(context);
  std::optional<Reading> before;
  for (unsigned left = options.count.value_or(live ? UINT_MAX : 1); left > 0; --left) {
    if (before) std::this_thread::sleep_until(before->time + options.interval);
    const Reading now = read_tenants(service);
    const std::vector<Table> tables{pools(service), tenants(now, before), regions(service)};
    write_stdout(live ? "\033[H\033[J" : before && !context.json ? "\n" : "");
    print_tables(tables, context.json);
    before = now;
  }
}

}  // namespace weft::cli
