// weft drain

#include <thread>

#include "base/error.hpp"
#include "base/units.hpp"
#include "tools/weft/redfish.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto period = 50ms;
/// For the holders to let go of what their regions have left.
constexpr auto letting_go_time = 3s;
/// A holder that is stopped keeps its region from moving.
constexpr auto time_to_wonder = 10s;

void list_stuck(const Context& context, const Fields& status) {
  Table table{"stuck",
              {{"NAME", "name"},
               {"SIZE", "size_bytes"},
               {"TENANT", "tenant"},
               {"ID", "id"},
               {"WHY IT STAYS", "reason"}}};
  for (const Fields& region : status.objects("Stuck")) {
    table.rows.push_back({text_cell(region.text("Name")), size_cell(region.number("SizeBytes")),
                          text_cell(region.text("Tenant")), text_cell(region.text("Id")),
                          text_cell(region.text("Reason"))});
  }
  if (context.json || !table.rows.empty()) print_table(table, context.json);
}

}  // namespace

void drain(const Context& context, const std::string& pool) {
  Redfish redfish(context);
  Json answer = redfish.send("POST", uri::action(uri::composition, "Drain"), {{"Pool", pool}});
  const Fields status(answer);
  {
    const std::uint64_t total_bytes = status.number("BytesLeft");
    Progress progress(total_bytes);
    Clock::time_point changed = Clock::now();
    bool wondered = false;
    while (status.number("Moving") != 0 ||
           (status.number("SetAsideBytes") != 0 && Clock::now() - changed < letting_go_time)) {
      progress.show(total_bytes - std::min(total_bytes, status.number("BytesLeft")));
      std::this_thread::sleep_for(period);
      const Json before = std::exchange(
          answer, redfish.send("POST", uri::action(uri::composition, "DrainStatus"), {{"Pool", pool}}));
      if (!status.flag("Draining")) base::fail(Errc::cancelled, "the drain of {} has been cancelled", pool);
      if (answer != before) changed = Clock::now();
      if (Clock::now() - changed > time_to_wonder && !std::exchange(wondered, true))
        tell(
            "nothing is moving; a holder may be stopped, and its region moves once it runs or its lease "
            "expires");
    }
  }
  list_stuck(context, status);
  if (const std::uint64_t stuck = status.number("StuckCount")) {
    base::fail(Errc::busy,
               "{} {} left in {}, which takes no new ones; `weft drain --cancel {}` opens it again", stuck,
               stuck == 1 ? "region is" : "regions are", pool, pool);
  }
  const std::uint64_t held_bytes = status.number("SetAsideBytes");
  tell(fmt::format("{} has no region left{}, and its agent can be stopped", pool,
                   held_bytes == 0 ? ""
                                   : fmt::format(", though {} of ended leases is still mapped",
                                                 base::format_size(held_bytes))));
}

void cancel_drain(const Context& context, const std::string& pool) {
  Redfish(context).send("POST", uri::action(uri::composition, "Drain"), {{"Pool", pool}, {"Cancel", true}});
}

}  // namespace weft::cli
