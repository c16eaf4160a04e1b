// The volumes of an agent's block pools, and the subsystem that each lease gets.
#include <map>
#include <mutex>

#include "base/host.hpp"
#include "base/units.hpp"
#include "transports/nvme/chap.hpp"
#include "transports/nvme/names.hpp"
#include "transports/nvme/target/open.hpp"
#include "transports/nvme/target/volume.hpp"

namespace weft::nvme {
namespace {

class Volumes final : public base::MemorySource {
 public:
  Volumes(const base::Config& config, bool keys)
      : keys_(keys),
        in_kernel_(config.nvme.target == base::NvmeConfig::Target::nvmet),
        target_(in_kernel_ ? open_nvmet(config) : open_embedded_target(config)) {}

  const Target& target() const noexcept { return *target_; }

  base::Stock open(const base::PoolConfig& pool,
                   const std::function<void(const std::string&)>& on_freed) override;
  base::ChunkId create(const base::PoolConfig& pool, std::uint64_t size_bytes,
                       std::function<void()> on_freed) override;
  void keep(base::ChunkId chunk, const base::Label& label) override;
  base::Descriptor grant(base::ChunkId chunk, const base::Grantee& grantee) override;
  void revoke(const base::Token& token) override;
  void destroy(base::ChunkId chunk) override;

 private:
  struct Entry {
    std::shared_ptr<Volume> volume;
    std::uint64_t size_bytes;  ///< as it was asked for
    /// Every name and key of its leases is derived from it, and so is the same after a restart.
    std::string secret;
    std::function<void()> on_freed;
  };

  base::ChunkId add(const base::PoolConfig& pool, Entry entry);
  Entry& entry_of(base::ChunkId chunk);

  const bool keys_;
  const bool in_kernel_;
  const std::uint64_t id_ = base::random_u64();
  const std::string host_ = base::host_identity();

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<mapped::Store>> stores_;
  std::uint64_t last_chunk_ = 0;
  std::map<base::ChunkId, Entry> entries_;
  std::unordered_map<base::Token, Subsystem, base::TokenHash> grants_;
  const std::unique_ptr<Target> target_;
};

base::Stock Volumes::open(const base::PoolConfig& pool,
                          const std::function<void(const std::string&)>& on_freed) {
  mapped::OpenStore opened = mapped::open_store(pool);
  base::Stock stock{opened.size_bytes, opened.granule_bytes};
  for (auto& [plot, label] : opened.kept) {
    const auto volume = std::make_shared<Volume>();
    volume->plot = std::move(plot);
    const std::string secret = std::exchange(label.secret, {});
    stock.kept.emplace_back(
        add(pool, {volume, label.size_bytes, secret, std::bind_front(on_freed, label.id)}), label);
  }
  const std::scoped_lock lock(mutex_);
  stores_[pool.name] = std::move(opened.store);
  return stock;
}

base::ChunkId Volumes::create(const base::PoolConfig& pool, std::uint64_t size_bytes,
                              std::function<void()> on_freed) {
  const auto volume = std::make_shared<Volume>();
  if (pool.stored()) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<mapped::Store> store = stores_.at(pool.name);
    lock.unlock();
    volume->plot = store->create(size_bytes);
  } else {
    base::PoolConfig memory = pool;
    // No holder maps a volume, but the target always needs its file.
    memory.mappable = true;
    // A loop device cannot write to hugetlbfs.
    if (in_kernel_) memory.huge_pages = base::HugePages::never;
    volume->segment = std::make_unique<mapped::Segment>(memory, size_bytes);
  }
  return add(pool, {volume, size_bytes, {}, std::move(on_freed)});
}

base::ChunkId Volumes::add(const base::PoolConfig& pool, Entry entry) {
  if (entry.secret.empty()) entry.secret = base::random_hex(32);
  Volume& volume = *entry.volume;
  volume.file = volume.plot ? volume.plot->share(true) : volume.segment->share(true);
  volume.offset = volume.plot ? volume.plot->terms().offset : 0;
  volume.block_bytes = pool.block_bytes;
  volume.size_bytes = base::round_up(entry.size_bytes, pool.block_bytes);
  volume.pool = pool.name;
  volume.uuid = uuid_from("namespace " + entry.secret);
  volume.serial = base::Token::derived_from(base::boot_identity() + entry.secret).hex().substr(0, 20);
  const std::scoped_lock lock(mutex_);
  return entries_.emplace(base::ChunkId{++last_chunk_}, std::move(entry)).first->first;
}

Volumes::Entry& Volumes::entry_of(base::ChunkId chunk) {
  const auto found = entries_.find(chunk);
  if (found == entries_.end()) base::fail(Errc::not_found, "the volume has been released");
  return found->second;
}

void Volumes::keep(base::ChunkId chunk, const base::Label& label) {
  std::unique_lock lock(mutex_);
  const Entry entry = entry_of(chunk);
  lock.unlock();
  if (!entry.volume->plot) base::fail(Errc::unsupported, "the volume is not persistent");
  base::Label with_secret = label;
  with_secret.secret = entry.secret;
  entry.volume->plot->keep(with_secret);
}

base::Descriptor Volumes::grant(base::ChunkId chunk, const base::Grantee& grantee) {
  const std::scoped_lock lock(mutex_);
  const Entry& entry = entry_of(chunk);
  const auto seed = [&](const char* use) {
    return fmt::format("{} {} {}", use, entry.secret, grantee.lease);
  };
  const Subsystem subsystem{entry.volume,
                            {.subsystem = nqn_of(uuid_from(seed("subsystem"))),
                             .id = 1,
                             .host = nqn_of(uuid_from(seed("host"))),
                             .key = keys_ ? chap::Key::derived_from(seed("key")) : "",
                             .persistent = entry.volume->plot != nullptr},
                            grantee.rights == base::Rights::read_write};
  const base::Token token = base::Token::random();
  target_->add(subsystem);
  grants_.emplace(token, subsystem);
  return {.size_bytes = entry.size_bytes,
          .rights = grantee.rights,
          .token = token,
          .extents = {{0, entry.size_bytes, {{id_, host_, target_->rails(), false, subsystem.names}}}}};
}

void Volumes::revoke(const base::Token& token) {
  const std::scoped_lock lock(mutex_);
  const auto found = grants_.find(token);
  if (found == grants_.end()) return;
  target_->remove(found->second);
  grants_.erase(found);
}

void Volumes::destroy(base::ChunkId chunk) {
  std::unique_lock lock(mutex_);
  if (!entries_.contains(chunk)) return;
  const std::shared_ptr<Volume> volume = entries_.at(chunk).volume;
  std::erase_if(grants_, [&](const auto& grant) {
    return grant.second.volume == volume && (target_->remove(grant.second), true);
  });
  lock.unlock();
  if (volume->plot) volume->plot->erase();
  lock.lock();
  if (auto entry = entries_.extract(chunk)) volume->when_freed = std::move(entry.mapped().on_freed);
  lock.unlock();
}

}  // namespace

std::unique_ptr<base::MemorySource> open_block_server(const base::Config& config, bool keys,
                                                      std::vector<base::Rail>& rails) {
  auto volumes = std::make_unique<Volumes>(config, keys);
  rails = volumes->target().rails();
  return volumes;
}

}  // namespace weft::nvme
