// Leases of this process's own pools.
#include <condition_variable>
#include <mutex>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/topology.hpp"
#include "control/client/client.hpp"
#include "control/service/ledger.hpp"

namespace weft::control {
namespace {

/// Shared with the source's `on_freed` calls, which can come after the client is gone.
struct Books {
  explicit Books(const base::DaemonConfig& limits) : ledger(limits) {}

  std::mutex mutex;
  std::condition_variable freed;
  Ledger ledger;
};

std::vector<base::PoolConfig> pools_of(const base::Config& config) {
  std::vector<base::PoolConfig> pools = config.pools;
  std::erase_if(pools, [](const base::PoolConfig& pool) { return pool.stored() || pool.block; });
  if (!pools.empty()) return pools;
  for (const base::Node& node : base::Topology::host().rank(Tier::any)) {
    pools.push_back({fmt::format("node{}", node.index), node.size_bytes, node.index});
  }
  return pools;
}

[[noreturn]] void refuse_blocks() {
  base::fail(Errc::unsupported,
             "this process has no block pool of its own; start a service with `weft up --block 1G` and set "
             "WEFT_SERVICE");
}

/// The source may wait for a thread that is inside `on_freed`, so the mutex is never held over its calls.
class EmbeddedClient final : public Client {
 public:
  EmbeddedClient(const base::Config& config, base::MemorySource& source, LeaseListener listener)
      : source_(source), listener_(std::move(listener)), books_(std::make_shared<Books>(config.daemon)) {
    for (const base::PoolConfig& pool : pools_of(config)) {
      pool_configs_.emplace(pool.name, pool);
      books_->ledger.pools()[pool.name] = {.name = pool.name,
                                           .host = base::host_identity(),
                                           .host_name = base::host_name(),
                                           .node = pool.node,
                                           .size_bytes = pool.size_bytes,
                                           .available = true};
    }
  }

  ~EmbeddedClient() override {
    for (const auto& [id, memory] : memory_) destroy(memory);
  }

  Lease acquire(const LeaseRequest& request) override {
    if (request.block) refuse_blocks();
    if (request.copies != 1)
      base::fail(Errc::unsupported,
                 "a mirror needs two memory servers; set WEFT_SERVICE to a service that has them");
    if (request.persistent) {
      base::fail(
          Errc::unsupported,
          "this process's own memory is not persistent; start a service with `weft up` and set WEFT_SERVICE");
    }
    if (request.keep) {
      base::fail(Errc::unsupported,
                 "this process's own memory cannot be kept after it ends; start a service with `weft up` and "
                 "set WEFT_SERVICE");
    }
    Demand demand = demand_from_here(request);
    std::exception_ptr shortage;
    while (true) {
      const Chunk chunk = reserve(demand, shortage);
      try {
        return create(chunk);
      } catch (const Error& error) {
        if (base::code_of(error) != Errc::out_of_memory) throw;
        shortage = std::current_exception();
        demand.tried.insert(chunk.pool);
      }
    }
  }

  Lease attach(const std::string& name, base::Rights rights, bool /*stays*/) override {
    std::unique_lock lock(books_->mutex);
    return grant(books_->ledger.named({}, name), rights, lock);
  }

  base::Descriptor attach_kernel(const std::string& /*name*/) override { refuse_blocks(); }

  base::Descriptor describe(const LeaseId& lease) override {
    const std::lock_guard lock(books_->mutex);
    const auto found = grants_.find(lease.value);
    if (found == grants_.end()) base::fail(Errc::lease_ended, "the lease has ended; acquire or attach again");
    return found->second.descriptor;
  }

  void release(const LeaseId& lease) noexcept override {
    try {
      std::unique_lock lock(books_->mutex);
      const auto grant = grants_.extract(lease.value);
      if (!grant) return;
      Chunk& chunk = *books_->ledger.find(grant.mapped().chunk);
      chunk.leases.erase(lease.value);
      if (chunk.leases.empty()) return end(chunk, lock);
      lock.unlock();
      source_.revoke(grant.mapped().descriptor.token);
    } catch (const std::exception& error) {
      base::log(base::LogLevel::warning, "cannot release a lease: {}", error.what());
    }
  }

  void release_name(const std::string& name) override {
    std::unique_lock lock(books_->mutex);
    Chunk& chunk = books_->ledger.named({}, name);
    const std::set<std::string> leases = chunk.leases;
    end(chunk, lock);
    if (!listener_) return;
    for (const std::string& lease : leases) {
      listener_({lease}, LeaseNews::lost, fmt::format("the name \"{}\" was released", name));
    }
  }

  std::vector<PoolVerdict> explain(const LeaseRequest& request) override {
    const std::lock_guard lock(books_->mutex);
    return books_->ledger.explain(demand_from_here(request));
  }

  std::vector<PoolInfo> pools() override {
    const std::lock_guard lock(books_->mutex);
    std::vector<PoolInfo> infos;
    for (const auto& [name, pool] : books_->ledger.pools()) {
      infos.push_back({name, pool.host_name, true, true, pool.node, pool.size_bytes, pool.free_bytes(),
                       pool.set_aside_bytes});
    }
    return infos;
  }

  std::vector<LeaseInfo> leases() override {
    const std::lock_guard lock(books_->mutex);
    std::vector<LeaseInfo> infos;
    for (const auto& [id, chunk] : books_->ledger.chunks()) {
      if (chunk.state != Chunk::State::live) continue;
      infos.push_back(
          {id, chunk.name, chunk.pool, chunk.size_bytes, false, static_cast<unsigned>(chunk.leases.size())});
    }
    return infos;
  }

 private:
  struct Grant {
    std::string chunk;
    base::Descriptor descriptor;
  };

  /// With no pool left to try, an earlier pool's `shortage` says more than the composer can.
  Chunk reserve(const Demand& demand, const std::exception_ptr& shortage) {
    const auto deadline = std::chrono::steady_clock::now() + set_aside_patience;
    std::unique_lock lock(books_->mutex);
    while (true) {
      try {
        return books_->ledger.reserve(demand);
      } catch (const Error& error) {
        if (books_->ledger.worth_waiting(demand, base::code_of(error)) &&
            books_->freed.wait_until(lock, deadline) == std::cv_status::no_timeout) {
          continue;
        }
        if (shortage) std::rethrow_exception(shortage);
        throw;
      }
    }
  }

  Lease create(const Chunk& reserved) {
    base::PoolConfig pool = pool_configs_.at(reserved.pool);
    pool.node = reserved.node;
    const auto forget = [books = books_, id = reserved.id] {
      const std::lock_guard lock(books->mutex);
      books->ledger.forget(id);
      books->freed.notify_all();
    };
    base::ChunkId memory{};
    try {
      memory = source_.create(pool, reserved.size_bytes, forget);
    } catch (...) {
      forget();
      throw;
    }

    std::unique_lock lock(books_->mutex);
    Chunk& chunk = *books_->ledger.find(reserved.id);
    chunk.state = Chunk::State::live;
    memory_.emplace(chunk.id, memory);
    return grant(chunk, base::Rights::read_write, lock);
  }

  /// The lease is entered first, so that the chunk stays while the lock is released.
  Lease grant(Chunk& chunk, base::Rights rights, std::unique_lock<std::mutex>& lock) {
    Lease lease{{base::random_hex(16)}, chunk.pool, {}};
    const base::ChunkId memory = memory_.at(chunk.id);
    grants_.emplace(lease.id.value, Grant{chunk.id, {}});
    chunk.leases.insert(lease.id.value);
    lock.unlock();
    try {
      lease.descriptor = source_.grant(memory, {rights});
    } catch (...) {
      release(lease.id);
      throw;
    }
    lock.lock();
    const auto found = grants_.find(lease.id.value);
    if (found == grants_.end()) base::fail(Errc::not_found, "the region's name was released meanwhile");
    found->second.descriptor = lease.descriptor;
    return lease;
  }

  /// Returns with the lock released.
  void end(Chunk& chunk, std::unique_lock<std::mutex>& lock) {
    for (const std::string& lease : chunk.leases) grants_.erase(lease);
    const base::ChunkId memory = memory_.extract(chunk.id).mapped();
    books_->ledger.end(chunk);
    lock.unlock();
    destroy(memory);
  }

  void destroy(base::ChunkId memory) noexcept {
    try {
      source_.destroy(memory);
    } catch (const std::exception& error) {
      base::log(base::LogLevel::warning, "cannot give memory back: {}", error.what());
    }
  }

  base::MemorySource& source_;
  LeaseListener listener_;
  std::map<std::string, base::PoolConfig> pool_configs_;
  std::shared_ptr<Books> books_;  ///< its mutex also guards the two tables below
  std::unordered_map<std::string, base::ChunkId> memory_;
  std::unordered_map<std::string, Grant> grants_;
};

}  // namespace

std::unique_ptr<Client> open_embedded(const base::Config& config, base::MemorySource& source,
                                      LeaseListener listener) {
  return std::make_unique<EmbeddedClient>(config, source, std::move(listener));
}

}  // namespace weft::control
