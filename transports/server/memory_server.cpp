#include "transports/server/memory_server.hpp"

#include "base/host.hpp"
#include "transports/server/loop.hpp"
#include "transports/server/open.hpp"

namespace weft::server {

MemoryServer::MemoryServer(base::FabricConfig config)
    : config_(std::move(config)), id_(base::random_u64()), host_(base::host_identity()) {}

MemoryServer::~MemoryServer() = default;

void MemoryServer::listen() {
  const std::scoped_lock lock(mutex_);
  if (!loop_) loop_ = std::make_unique<Loop>(config_, id_, registry_);
}

Loop* MemoryServer::loop() const {
  const std::scoped_lock lock(mutex_);
  return loop_.get();
}

void MemoryServer::update(base::Descriptor& descriptor) const {
  const Loop* const listening = loop();
  if (listening == nullptr) return;
  base::Copy& copy = descriptor.extents.at(0).copies.at(0);
  copy.rails = listening->ip_rails();
  const std::shared_ptr<const Grant> grant = find(descriptor.token);
  if (!grant) return;
  // In this order, a change in between leaves a stale epoch.
  descriptor.epoch = grant->chunk->epoch();
  copy.ordering = grant->chunk->ordering();
  if (grant->chunk->has_file() && grant->reach == base::Reach::any_path &&
      copy.ordering == base::Ordering::none)
    copy.rails.insert(copy.rails.begin(), listening->local_rail());
}

base::ChunkId MemoryServer::expose(std::span<std::byte> memory) {
  return registry_.add(std::make_shared<Chunk>(memory), {});
}

base::Stock MemoryServer::open(const base::PoolConfig& pool,
                               const std::function<void(const std::string&)>& on_freed) {
  mapped::OpenStore opened = mapped::open_store(pool);
  base::Stock stock{opened.size_bytes, opened.granule_bytes};
  for (auto& [plot, label] : opened.kept) {
    const auto chunk = std::make_shared<Chunk>(std::move(plot), label.size_bytes);
    stock.kept.emplace_back(registry_.add(chunk, std::bind_front(on_freed, label.id)), label);
  }
  const std::scoped_lock lock(mutex_);
  stores_[pool.name] = std::move(opened.store);
  return stock;
}

base::ChunkId MemoryServer::create(const base::PoolConfig& pool, std::uint64_t size_bytes,
                                   std::function<void()> on_freed) {
  if (!pool.stored()) return registry_.add(std::make_shared<Chunk>(pool, size_bytes), std::move(on_freed));
  std::unique_lock lock(mutex_);
  const std::shared_ptr<mapped::Store> store = stores_.at(pool.name);
  lock.unlock();
  return registry_.add(std::make_shared<Chunk>(store->create(size_bytes), size_bytes), std::move(on_freed));
}

void MemoryServer::keep(base::ChunkId chunk, const base::Label& label) {
  const std::shared_ptr<Chunk> found = registry_.find(chunk);
  if (!found || !found->memory(false).bounds.persistent)
    base::fail(Errc::unsupported, "the memory is not persistent");
  found->plot()->keep(label);
}

base::Descriptor MemoryServer::grant(base::ChunkId chunk, const base::Grantee& grantee) {
  const auto& [rights, reach, lease] = grantee;
  const auto [token, granted] = registry_.grant(chunk, rights == base::Rights::read_write, reach);
  const std::uint64_t size_bytes = granted->chunk->memory(false).bounds.size;
  base::Descriptor descriptor{
      .size_bytes = size_bytes,
      .rights = rights,
      .token = token,
      .extents = {{0, size_bytes, {{id_, host_, {}, reach == base::Reach::through_server}}}}};
  update(descriptor);
  return descriptor;
}

void MemoryServer::revoke(const base::Token& token) { withdraw(registry_.remove(token)); }

void MemoryServer::destroy(base::ChunkId chunk) {
  std::shared_ptr<Chunk> found = registry_.find(chunk);
  if (found && found->plot() != nullptr) found->plot()->erase();
  const Registry::Grants grants = registry_.remove(chunk);
  if (found && has_had_replicas_) loop()->ask([&] { loop()->replicas().remove(*found); });
  found.reset();
  withdraw(grants);
}

// The loop gets copies, so that as a rule the memory is freed on this thread and stalls no client.
void MemoryServer::withdraw(const Registry::Grants& grants) {
  if (Loop* const listening = loop(); listening != nullptr && !grants.empty()) listening->revoke(grants);
}

std::unique_ptr<base::MemorySource> open_memory_server(const base::Config& config) {
  auto server = std::make_unique<MemoryServer>(config.fabric);
  server->listen();
  return server;
}

}  // namespace weft::server
