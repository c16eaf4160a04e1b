// The serving side of every path. It runs in weftd, behind the embedded pools, and in any process that
// exposes memory.
#pragma once

#include <map>

#include "transports/server/registry.hpp"

namespace weft::server {

class Loop;

/// Thread-safe. It has no thread and no socket until `listen`.
class MemoryServer final : public base::MemorySource {
 public:
  explicit MemoryServer(base::FabricConfig config);
  ~MemoryServer() override;

  std::uint64_t id() const noexcept { return id_; }

  /// Lets other processes in, if it has not yet. Descriptors have rails from then on.
  void listen();

  /// Serves memory that the caller owns. Once `destroy` has returned, no peer touches it.
  base::ChunkId expose(std::span<std::byte> memory);

  /// For a holder in this process, which needs no path. Null if the token is not good.
  std::shared_ptr<const Grant> find(const base::Token& token) const { return registry_.find(token); }

  base::Stock open(const base::PoolConfig& pool,
                   const std::function<void(const std::string&)>& on_freed) override;
  base::ChunkId create(const base::PoolConfig& pool, std::uint64_t size_bytes,
                       std::function<void()> on_freed) override;
  void keep(base::ChunkId chunk, const base::Label& label) override;
  base::Descriptor grant(base::ChunkId chunk, const base::Grantee& grantee) override;
  void revoke(const base::Token& token) override;
  void destroy(base::ChunkId chunk) override;
  void update(base::Descriptor& descriptor) const override;

  // In copies.cpp.
  base::Descriptor follow(base::ChunkId id) override;
  void lead(base::ChunkId id, const base::Leadership& terms) override;
  std::vector<base::FeedReport> feeds() override;

 private:
  Loop* loop() const;
  template <class Errand>
  auto with_replica(base::ChunkId id, Errand errand);
  void withdraw(const Registry::Grants& grants);

  const base::FabricConfig config_;
  const std::uint64_t id_;
  const std::string host_;
  Registry registry_;
  std::atomic<bool> has_had_replicas_ = false;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<mapped::Store>> stores_;  ///< by pool
  std::unique_ptr<Loop> loop_;
};

}  // namespace weft::server
