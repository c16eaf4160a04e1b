// weft pools, weft explain --size, weft leases, weft acquire, weft release

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/client/client.hpp"
#include "tools/weft/commands.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/report.hpp"
#include "transports/server/open.hpp"

namespace weft::cli {
namespace {

/// A listing holds no lease, so it has no news to hear.
void ignore_news(const control::LeaseId& /*lease*/, control::LeaseNews /*news*/,
                 const std::string& /*reason*/) {}

/// Of the service, or else of the pools in weft.toml.
template <class Question>
auto ask_pools(const base::Config& config, const Question& question) {
  if (!config.service.empty()) return question(*control::connect_to_service(config, ignore_news));
  tell("no service is set; these are the pools that each program has to itself");
  const auto server = server::open_memory_server(config);
  return question(*control::open_embedded(config, *server, ignore_news));
}

Cell time_cell(std::optional<std::chrono::milliseconds> time) {
  if (!time) return {};
  const auto left = std::max(*time, std::chrono::milliseconds(0));
  return {static_cast<std::uint64_t>(left.count()),
          base::format_duration(std::chrono::ceil<std::chrono::seconds>(left))};
}

}  // namespace

void list_pools(const Context& context) {
  Table table{"pools",
              {{"NAME", "name"},
               {"HOST", "host"},
               {"NODE", "node"},
               {"SIZE", "size_bytes"},
               {"FREE", "free_bytes"},
               {"SET ASIDE", "set_aside_bytes"},
               {"MAPPABLE", "mappable"},
               {"AVAILABLE", "available"},
               {"PERSISTENT", "persistent"},
               {"KIND", "kind"},
               {"DRAINING", "draining"},
               {"POWER", "power"}}};
  for (const control::PoolInfo& pool : ask_pools(context.config(), std::mem_fn(&control::Client::pools))) {
    table.rows.push_back({text_cell(pool.name), text_cell(pool.host), number_cell(pool.node),
                          size_cell(pool.size_bytes), size_cell(pool.free_bytes),
                          size_cell(pool.set_aside_bytes), flag_cell(pool.local), flag_cell(pool.available),
                          flag_cell(pool.persistent), text_cell(pool.block ? "block" : "memory"),
                          flag_cell(pool.draining), text_cell(pool.asleep ? "off" : "on")});
  }
  print_table(table, context.json);
}

void explain(const Context& context, const Request& request, std::optional<base::PoolPolicy> policy) {
  if (request.size == 0) base::fail(Errc::invalid_argument, "the size is zero; ask for at least 1 byte");
  const control::LeaseRequest wanted{.size_bytes = request.size,
                                     .mappable = request.mappable,
                                     .tier = request.tier,
                                     .pool = request.pool,
                                     .persistent = request.persistent,
                                     .block = request.block,
                                     .policy = policy,
                                     .copies = request.copies};
  Table table{"pools", {{"POOL", "pool"}, {"RANK", "rank"}, {"VERDICT", "verdict"}, {"WHY", "reason"}}};
  for (const control::PoolVerdict& verdict :
       ask_pools(context.config(), [&](control::Client& client) { return client.explain(wanted); })) {
    table.rows.push_back({text_cell(verdict.pool), number_cell(verdict.rank),
                          text_cell(!verdict.rank        ? "no"
                                    : verdict.rank == 1U ? "chosen"
                                                         : "would do"),
                          text_cell(verdict.reason)});
  }
  print_table(table, context.json);
}

void list_leases(const Context& context) {
  Table table{"leases",
              {{"NAME", "name"},
               {"POOL", "pool"},
               {"SIZE", "size_bytes"},
               {"KEPT", "kept"},
               {"HOLDERS", "holders"},
               {"EXPIRES IN", "expires_in_ms"},
               {"TENANT", "tenant"},
               {"ID", "id"},
               {"COPY", "copy"}}};
  const auto client = control::connect_to_service(context.service_config(), ignore_news);
  for (const control::LeaseInfo& lease : client->leases()) {
    table.rows.push_back({text_cell(lease.name), text_cell(lease.pool), size_cell(lease.size_bytes),
                          flag_cell(lease.keep), number_cell(lease.holders), time_cell(lease.expires_in),
                          text_cell(lease.tenant), text_cell(lease.id),
                          text_cell(lease.copies.empty() ? "" : lease.copies.front())});
  }
  print_table(table, context.json);
}

void acquire(const Context& context, Request request) {
  request.lifetime = Lifetime::kept;
  const Region region = context.connect().acquire(request);
  print_record({"lease",
                {{"NAME", "name"}, {"POOL", "pool"}, {"SIZE", "size_bytes"}, {"PATH", "path"}},
                {{text_cell(request.name), text_cell(region.pool()), size_cell(region.size()),
                  text_cell(base::name_of(region.path()))}}},
               context.json);
}

void release(const Context& context, const std::string& name) { context.connect().release(name); }

}  // namespace weft::cli
