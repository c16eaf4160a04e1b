// What a memory server serves, and to whom.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/memory_source.hpp"
#include "transports/mapped/segment.hpp"
#include "transports/mapped/store.hpp"
#include "transports/program/executor.hpp"
#include "transports/program/inbox.hpp"

namespace weft::server {

class Peer;
struct Grant;

/// Leased memory, or memory that the process exposes. It lasts while the registry or a holder has it.
class Chunk {
 public:
  Chunk(const base::PoolConfig& pool, std::uint64_t size_bytes);
  Chunk(std::unique_ptr<mapped::Plot> plot, std::uint64_t size_bytes);
  explicit Chunk(std::span<std::byte> exposed);
  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;
  ~Chunk();

  program::Memory memory(bool writable) const noexcept;
  /// False for exposed or private memory, which no other process can map.
  bool has_file() const noexcept { return segment_ ? segment_->has_file() : plot_ != nullptr; }
  /// Null unless it is of a stored pool.
  mapped::Plot* plot() const noexcept { return plot_.get(); }
  std::uint64_t page_bytes() const noexcept { return segment_ ? segment_->page_bytes() : 0; }
  int node() const noexcept { return node_; }

  mapped::Terms terms(const Grant& grant) const noexcept;
  /// A descriptor for the grant's holder to map. Throws Errc::unsupported if it may have none.
  base::Fd share(const Grant& grant, bool writable) const;
  /// Whether transfers may go around the executor: by an adapter's DMA, or else by a provider's copies.
  bool allows_keys(bool by_adapter) const noexcept;

  /// Only the server's thread changes these two.
  std::uint64_t epoch() const noexcept { return epoch_; }
  base::Ordering ordering() const noexcept { return ordering_; }
  void enter(std::uint64_t epoch, base::Ordering ordering) noexcept {
    ordering_ = ordering;
    epoch_ = epoch;
  }
  /// For that thread: what each hold keeps through which a holder can write unseen by a Replica.
  std::shared_ptr<void> bypass();

  /// The destructor runs it, after the memory has gone.
  void when_freed(std::function<void()> call) noexcept { when_freed_ = std::move(call); }

 private:
  std::unique_ptr<mapped::Segment> segment_;
  std::unique_ptr<mapped::Plot> plot_;
  std::unique_ptr<const mapped::PmemMapping> mapping_;  // of the plot
  std::unique_ptr<program::Inbox> inbox_;
  std::span<std::byte> bytes_;
  int node_ = -1;
  std::atomic<std::uint64_t> epoch_ = 1;
  std::atomic<base::Ordering> ordering_ = base::Ordering::none;
  std::weak_ptr<void> bypass_;
  std::function<void()> when_freed_;
};

/// One token's rights to a chunk.
struct Grant {
  struct Holder {
    Peer* peer;
    std::uint32_t handle;

    friend bool operator<(const Holder& left, const Holder& right) noexcept {
      return left.peer != right.peer ? std::less<>()(left.peer, right.peer) : left.handle < right.handle;
    }
  };

  std::shared_ptr<Chunk> chunk;
  bool writable = false;
  base::Reach reach = base::Reach::any_path;
  std::set<Holder> holders{};  ///< only the server's thread uses it
};

/// Thread-safe.
class Registry {
 public:
  using Grants = std::vector<std::shared_ptr<Grant>>;

  base::ChunkId add(std::shared_ptr<Chunk> chunk, std::function<void()> on_freed);
  /// Throws Errc::not_found.
  std::pair<base::Token, std::shared_ptr<Grant>> grant(base::ChunkId chunk, bool writable,
                                                       base::Reach reach = base::Reach::any_path);
  /// Null if it has been removed.
  std::shared_ptr<Chunk> find(base::ChunkId chunk) const;
  /// Null if the token is not, or no longer, good.
  std::shared_ptr<Grant> find(const base::Token& token) const;

  Grants grants_of(base::ChunkId chunk) const;

  /// Each forgets, and returns the grants that peers may still hold.
  Grants remove(const base::Token& token);
  Grants remove(base::ChunkId chunk);

 private:
  struct ChunkEntry {
    std::shared_ptr<Chunk> chunk;
    std::function<void()> on_freed;
    std::vector<base::Token> tokens{};
  };
  struct GrantEntry {
    base::ChunkId chunk;
    std::shared_ptr<Grant> grant;
  };

  mutable std::mutex mutex_;
  std::uint64_t last_id_ = 0;
  std::unordered_map<base::ChunkId, ChunkEntry> chunks_;
  std::unordered_map<base::Token, GrantEntry, base::TokenHash> grants_;
};

}  // namespace weft::server
