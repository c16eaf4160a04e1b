#include "control/agents/pool_agent.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "control/agents/memory_tree.hpp"
#include "control/agents/storage_tree.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

constexpr const char* collection_methods = "GET, HEAD, POST";
constexpr const char* member_methods = "GET, HEAD, DELETE";
constexpr std::chrono::milliseconds health_period{250};

}  // namespace

PoolAgent::PoolAgent(Loop& loop, base::MemorySource& source, const base::Config& config,
                     Enrolment::Events events, const Surroundings& surroundings)
    : loop_(loop),
      source_(source),
      tree_(open_pools(config.pools, surroundings)),
      enrolment_(
          loop, config, tree_->fabric(),
          [this](const Request& request, const Reply& reply) { handle(request, reply); }, std::move(events)) {
  if (std::ranges::any_of(config.pools,
                          [](const base::PoolConfig& pool) { return !pool.health_file.empty(); }))
    loop.post([this] { watch_health(); });
}

std::unique_ptr<const PoolTree> PoolAgent::open_pools(const std::vector<base::PoolConfig>& pools,
                                                      const Surroundings& surroundings) {
  check_pools(pools);
  const auto on_freed = [this, &loop = loop_](const std::string& id) {
    loop.post([this, id] { forget(id); });
  };
  std::vector<Offer> offers;
  for (const base::PoolConfig& pool : pools) {
    if (!pool.power_command.empty()) switches_.try_emplace(pool.name, pool);
    const base::Stock stock = pool.stored() ? source_.open(pool, on_freed) : base::Stock{pool.size_bytes};
    offers.push_back({pool, stock.granule_bytes});
    offers.back().size_bytes = stock.size_bytes;
    for (const auto& [memory, label] : stock.kept) {
      const auto [entry, added] =
          chunks_.emplace(label.id, Chunk{pool.name, label.size_bytes, memory, {}, label});
      if (added) continue;
      base::fail(Errc::bad_configuration,
                 "the pools {} and {} hold copies of one region; serve only one of them", entry->second.pool,
                 pool.name);
    }
  }
  if (pools.front().block) return std::make_unique<StorageTree>(offers, surroundings.rails);
  return std::make_unique<MemoryTree>(offers, surroundings.hardware);
}

void PoolAgent::handle(const Request& request, const Reply& reply) {
  const std::string path = path_of(request);
  const std::string id = uri::last_segment(path);
  if (path == uri::action(enrolment_.method(), "Poll")) {
    check_method(request, "POST");
    return reply(json_response(poll()));
  }
  if (path == uri::action(enrolment_.method(), "Fence")) {
    check_method(request, "POST");
    return reply(json_response(fence()));
  }
  if (const base::PoolConfig* pool = tree_->pool_with_chunks_at(path))
    return serve_chunks(*pool, request, reply);
  if (tree_->pool_with_chunks_at(uri::parent(path)) != nullptr && chunks_.contains(id)) {
    return serve_chunk(id, request, reply);
  }
  const std::string owner = uri::parent(uri::parent(uri::parent(path)));
  if (const std::string chunk = uri::last_segment(owner);
      path.starts_with(uri::action(owner, "")) && chunks_.contains(chunk))
    return change_role(chunk, id, request, reply);
  if (path == tree_->connections()) return serve_connections(request, reply);
  if (uri::parent(path) == tree_->connections() && connections_.contains(id))
    return serve_connection(id, request, reply);

  Json body = tree_->get(path);
  for (const auto& [pool, power] : switches_) {
    if (path == power.action()) return reset(pool, request, reply);
    if (path == PowerSwitch::chassis_of(pool)) body = power.show();
  }
  if (body.is_null()) refuse_missing(path);
  check_method(request, "GET, HEAD");
  reply(resource_response(body, "GET, HEAD"));
}

void PoolAgent::serve_chunks(const base::PoolConfig& pool, const Request& request, const Reply& reply) {
  check_method(request, collection_methods);
  if (request.method == "POST") return create(pool, Fields(body_of(request)), reply);
  const std::string path = tree_->chunks(pool.name);
  std::vector<std::string> members;
  for (const auto& [id, chunk] : chunks_) {
    if (chunk.pool == pool.name) members.push_back(fmt::format("{}/{}", path, id));
  }
  reply(resource_response(collection(path, Vocabulary::of(pool.block).collection, members),
                          collection_methods));
}

void PoolAgent::serve_chunk(const std::string& id, const Request& request, const Reply& reply) {
  check_method(request, member_methods);
  if (request.method != "DELETE") return reply(resource_response(show_chunk(id), member_methods));
  // A chunk that is still being made is destroyed as soon as it is.
  if (!ended_.insert(id).second || !chunks_.at(id).memory) return reply({202});
  destroy(id, reply);
}

void PoolAgent::serve_connections(const Request& request, const Reply& reply) {
  check_method(request, collection_methods);
  if (request.method == "POST") return connect(Fields(body_of(request)), reply);
  std::vector<std::string> members;
  members.reserve(connections_.size());
  for (const auto& [id, connection] : connections_) members.push_back(tree_->connections() + "/" + id);
  reply(resource_response(collection(tree_->connections(), "ConnectionCollection", members),
                          collection_methods));
}

void PoolAgent::serve_connection(const std::string& id, const Request& request, const Reply& reply) {
  check_method(request, member_methods);
  if (request.method != "DELETE") return reply(resource_response(show_connection(id), member_methods));
  const Connection& connection = connections_.at(id);
  source_.revoke(connection.descriptor.token);
  chunks_.at(connection.chunk).connections.erase(id);
  connections_.erase(id);
  reply({204});
}

void PoolAgent::create(const base::PoolConfig& pool, const Fields& body, const Reply& reply) {
  check_generation(body);
  const std::string id = body.identifier("Id");
  const std::uint64_t size_bytes = body.oem().number("SizeBytes");
  base::PoolConfig placed = pool;
  if (!placed.node) placed.node = body.oem().optional_index("Node");
  placed.mappable = !body.oem().flag("Unmapped");
  std::optional<base::Label> label;
  if (const Fields oem = body.oem(); oem.has("Name"))
    label = {id, oem.text("Name"), oem.text("Tenant"), oem.text("Request"), size_bytes};
  // libcurl repeats a request whose connection broke. The service learns the outcome by reconciling.
  if (!chunks_.emplace(id, Chunk{.pool = pool.name, .size_bytes = size_bytes, .label = label}).second) {
    base::fail(Errc::stale_epoch, "the chunk {} exists already", id);
  }

  PowerSwitch* const power = switches_.contains(pool.name) ? &switches_.at(pool.name) : nullptr;
  if (power != nullptr) ++power->uses;
  const auto memory = std::make_shared<base::ChunkId>();
  const Loop::Task on_freed = [this, &loop = loop_, id] { loop.post([this, id] { forget(id); }); };
  loop_.offload(
      [this, memory, placed, size_bytes, label, on_freed, power] {
        // An order to go off may have come late.
        if (power != nullptr) power->switch_on();
        *memory = source_.create(placed, size_bytes, on_freed);
        try {
          if (label) source_.keep(*memory, *label);
        } catch (...) {
          source_.destroy(*memory);
          throw;
        }
      },
      [this, memory, id, reply](const std::exception_ptr& error) {
        if (error) {
          forget(id);
          return reply(response_to(error));
        }
        chunks_.at(id).memory = *memory;
        reply(created_response(show_chunk(id)));
        if (ended_.contains(id)) destroy(id, [](const Response&) {});
      });
}

/// Answers 204 if the memory is free, and 202 if a process still holds it.
void PoolAgent::destroy(const std::string& id, const Reply& reply) {
  Chunk& chunk = chunks_.at(id);
  for (const std::string& connection : std::exchange(chunk.connections, {})) connections_.erase(connection);
  loop_.offload([this, memory = chunk.memory.value()] { source_.destroy(memory); },
                [this, id, reply](const std::exception_ptr& error) {
                  if (!error) return reply({chunks_.contains(id) ? 202 : 204});
                  ended_.erase(id);
                  reply(response_to(error));
                });
}

void PoolAgent::forget(const std::string& id) {
  chunks_.erase(id);
  ended_.erase(id);
}

void PoolAgent::connect(const Fields& body, const Reply& reply) {
  check_generation(body);
  const std::string id = body.identifier("Id");
  const Vocabulary& words = Vocabulary::of(tree_->is_block());
  const std::vector<Fields> targets = body.objects(words.targets);
  if (targets.size() != 1)
    base::fail(Errc::invalid_argument, "{} must name exactly one chunk", words.targets);
  const auto chunk = chunks_.find(uri::last_segment(targets[0].link(words.target)));
  if (chunk == chunks_.end() || !chunk->second.memory || ended_.contains(chunk->first)) {
    base::fail(Errc::not_found, "the region has been released");
  }
  if (chunk->second.follows) base::fail(Errc::busy, "the region has moved");
  if (!connections_.contains(id)) {
    const std::vector<std::string> access = targets[0].texts("AccessCapabilities");
    const bool writes = std::find(access.begin(), access.end(), "Write") != access.end();
    const base::Rights rights = writes ? base::Rights::read_write : base::Rights::read;
    const base::Reach reach =
        body.oem().flag("ThroughServer") ? base::Reach::through_server : base::Reach::any_path;
    connections_.emplace(id,
                         Connection{chunk->first, source_.grant(*chunk->second.memory, {rights, reach, id})});
    chunk->second.connections.insert(id);
  }
  reply(created_response(show_connection(id)));
}

void PoolAgent::check_generation(const Fields& body) const {
  if (body.oem().number("Generation") != generation_) {
    base::fail(Errc::stale_epoch, "the request was sent before the last fence");
  }
}

/// A create that a dead service sent, or a live one gave up on, may still be on its way. From here on it
/// is refused, so the inventory lists all that the service has to account for.
Json PoolAgent::fence() {
  Json chunks = Json::array();
  for (const auto& [id, chunk] : chunks_) {
    chunks.push_back({{"Id", id}, {"Pool", chunk.pool}, {"SizeBytes", chunk.size_bytes}});
    if (!chunk.label || !chunk.memory || ended_.contains(id)) continue;
    chunks.back().update(
        {{"Name", chunk.label->name}, {"Tenant", chunk.label->tenant}, {"Request", chunk.label->request}});
  }
  Json connections = Json::array();
  for (const auto& [id, connection] : connections_)
    connections.push_back({{"Id", id}, {"Chunk", connection.chunk}});
  return {
      {"Generation", ++generation_}, {"Chunks", std::move(chunks)}, {"Connections", std::move(connections)}};
}

/// One report is on its way at a time, and is repeated until the service has taken it.
void PoolAgent::watch_health() {
  loop_.after(health_period, [this] { watch_health(); });
  for (const auto& [name, pool] : tree_->pools()) {
    const bool degraded = is_degraded(pool);
    if (reporting_ || pool.health_file.empty() ||
        (degraded_.contains(name) && degraded_.at(name) == degraded))
      continue;
    reporting_ = true;
    enrolment_.report_change(tree_->domain_of(name), [this, degraded, name = name](bool taken) {
      reporting_ = false;
      if (!taken) return;
      degraded_[name] = degraded;
      if (degraded) base::log(base::LogLevel::warning, "the pool {} is reported as degraded", name);
    });
  }
}

void PoolAgent::reset(const std::string& pool, const Request& request, const Reply& reply) {
  check_method(request, "POST");
  const std::string type = Fields(body_of(request)).text("ResetType");
  if (type != "On" && type != "ForceOff") refuse_value("ResetType", "On or ForceOff");
  const bool on = type == "On";
  if (!on && std::any_of(chunks_.begin(), chunks_.end(),
                         [&](const auto& entry) { return entry.second.pool == pool; }))
    base::fail(Errc::busy, "the pool {} holds regions, and stays on; drain it first", pool);
  PowerSwitch& power = switches_.at(pool);
  loop_.offload(
      [&power, on, uses = power.uses.load()] { on ? power.switch_on() : power.switch_off(uses); },
      [reply](const std::exception_ptr& error) { reply(error ? response_to(error) : Response{204}); });
}

Json PoolAgent::show_chunk(const std::string& id) const {
  const Chunk& chunk = chunks_.at(id);
  return chunk_resource(tree_->chunks(chunk.pool) + "/" + id, chunk.size_bytes,
                        tree_->pool(chunk.pool).persistent, tree_->is_block());
}

Json PoolAgent::show_connection(const std::string& id) const {
  const Connection& connection = connections_.at(id);
  const std::string chunk = tree_->chunks(chunks_.at(connection.chunk).pool) + "/" + connection.chunk;
  Json body = connection_resource(tree_->connections() + "/" + id, chunk, connection.descriptor.rights,
                                  tree_->is_block());
  base::Descriptor descriptor = connection.descriptor;
  source_.update(descriptor);
  body["Oem"] = weft_oem("Connection", {{"Descriptor", base::to_text(descriptor)}});
  return body;
}

}  // namespace weft::control
