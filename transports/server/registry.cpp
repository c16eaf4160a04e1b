#include "transports/server/registry.hpp"

namespace weft::server {

Chunk::Chunk(const base::PoolConfig& pool, std::uint64_t size_bytes)
    : segment_(std::make_unique<mapped::Segment>(pool, size_bytes)),
      bytes_(segment_->data(), size_bytes),
      node_(pool.node ? static_cast<int>(*pool.node) : -1) {}

Chunk::Chunk(std::span<std::byte> exposed) : inbox_(std::make_unique<program::Inbox>()), bytes_(exposed) {}

Chunk::Chunk(std::unique_ptr<mapped::Plot> plot, std::uint64_t size_bytes)
    : plot_(std::move(plot)),
      mapping_(new mapped::PmemMapping(plot_->map())),
      bytes_(mapping_->bytes().first(size_bytes)) {}

Chunk::~Chunk() {
  segment_.reset();
  mapping_.reset();
  plot_.reset();
  if (when_freed_) when_freed_();
}

program::Memory Chunk::memory(bool writable) const noexcept {
  const bool persistent = plot_ && plot_->terms().has(mapped::Terms::persistent);
  return {bytes_.data(),
          {bytes_.size(), writable, persistent},
          inbox_.get(),
          persistent ? mapping_.get() : nullptr};
}

mapped::Terms Chunk::terms(const Grant& /*grant*/) const noexcept {
  return plot_ ? plot_->terms() : mapped::Terms{};
}

base::Fd Chunk::share(const Grant& grant, bool writable) const {
  if (!has_file() || grant.reach != base::Reach::any_path)
    base::fail(Errc::unsupported, "this memory cannot be mapped");
  return plot_ ? plot_->share(writable) : segment_->share(writable);
}

// The page cache does not see what an adapter writes, so a persist would take those pages for clean.
bool Chunk::allows_keys(bool by_adapter) const noexcept {
  return !(by_adapter && mapping_ && mapping_->cached());
}

std::shared_ptr<void> Chunk::bypass() {
  std::shared_ptr<void> kept = bypass_.lock();
  if (!kept) bypass_ = kept = std::make_shared<char>();
  return kept;
}

base::ChunkId Registry::add(std::shared_ptr<Chunk> chunk, std::function<void()> on_freed) {
  const std::scoped_lock lock(mutex_);
  const base::ChunkId id{++last_id_};
  chunks_.emplace(id, ChunkEntry{std::move(chunk), std::move(on_freed)});
  return id;
}

std::pair<base::Token, std::shared_ptr<Grant>> Registry::grant(base::ChunkId chunk, bool writable,
                                                               base::Reach reach) {
  const base::Token token = base::Token::random();
  const std::scoped_lock lock(mutex_);
  const auto found = chunks_.find(chunk);
  if (found == chunks_.end()) base::fail(Errc::not_found, "the memory has been released");
  auto grant = std::make_shared<Grant>(Grant{found->second.chunk, writable, reach});
  found->second.tokens.push_back(token);
  grants_.emplace(token, GrantEntry{chunk, grant});
  return {token, std::move(grant)};
}

std::shared_ptr<Chunk> Registry::find(base::ChunkId chunk) const {
  const std::scoped_lock lock(mutex_);
  const auto found = chunks_.find(chunk);
  return found == chunks_.end() ? nullptr : found->second.chunk;
}

std::shared_ptr<Grant> Registry::find(const base::Token& token) const {
  const std::scoped_lock lock(mutex_);
  const auto found = grants_.find(token);
  return found == grants_.end() ? nullptr : found->second.grant;
}

Registry::Grants Registry::grants_of(base::ChunkId chunk) const {
  const std::scoped_lock lock(mutex_);
  Grants grants;
  if (const auto found = chunks_.find(chunk); found != chunks_.end()) {
    for (const base::Token& token : found->second.tokens) grants.push_back(grants_.at(token).grant);
  }
  return grants;
}

Registry::Grants Registry::remove(const base::Token& token) {
  const std::scoped_lock lock(mutex_);
  const auto entry = grants_.extract(token);
  if (!entry) return {};
  std::erase(chunks_.at(entry.mapped().chunk).tokens, token);
  return {entry.mapped().grant};
}

Registry::Grants Registry::remove(base::ChunkId chunk) {
  // Declared first, so that the memory goes after the lock does.
  decltype(chunks_)::node_type entry;
  const std::scoped_lock lock(mutex_);
  entry = chunks_.extract(chunk);
  if (!entry) return {};
  entry.mapped().chunk->when_freed(std::move(entry.mapped().on_freed));
  Grants grants;
  for (const base::Token& token : entry.mapped().tokens) {
    if (const auto removed = grants_.extract(token)) grants.push_back(removed.mapped().grant);
  }
  return grants;
}

}  // namespace weft::server
