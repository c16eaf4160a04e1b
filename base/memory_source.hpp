// What the control plane asks of a memory server or a block server. It is declared here so that neither
// includes the other.
#pragma once

#include <cstdint>
#include <functional>

#include "base/config.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/label.hpp"

namespace weft::base {

enum class ChunkId : std::uint64_t {};

/// What a pool turns out to have.
struct Stock {
  std::uint64_t size_bytes = 0;
  std::uint64_t granule_bytes = 0;                ///< of a device: each chunk takes a multiple of it
  std::vector<std::pair<ChunkId, Label>> kept{};  ///< from earlier runs
};

enum class Reach { any_path, through_server };

/// Whom a chunk is opened to.
struct Grantee {
  Rights rights = Rights::read;
  Reach reach = Reach::any_path;
  std::string lease{};  ///< its id, which stays the same if the chunk is opened to it again after a restart
};

/// A further copy of a chunk, which the chunk's server keeps up to date through a *feed*.
struct Follower {
  std::string id;
  std::optional<Descriptor> intake{};  ///< from `follow`, unless the feed exists
  /// It has all that the chunk has, and may take its place. So no write completes without it.
  bool whole = false;
};

/// The terms on which a chunk serves its holders.
struct Leadership {
  std::uint64_t epoch = 1;
  Ordering ordering = Ordering::none;
  std::vector<Follower> followers{};
  bool handed_over = false;  ///< the chunk that it has followed so far is known to serve no more
};

struct FeedReport {
  enum class State { copying, whole, broken };

  std::string follower;
  State state;
  std::uint64_t copied_bytes;
};

/// Thread-safe. Its calls throw weft::Error.
class MemorySource {
 public:
  MemorySource() = default;
  MemorySource(const MemorySource&) = delete;
  MemorySource& operator=(const MemorySource&) = delete;
  virtual ~MemorySource() = default;

  /// What a chunk of this size takes of its pool.
  static constexpr std::uint64_t footprint(std::uint64_t size_bytes,
                                           std::uint64_t granule_bytes = 0) noexcept {
    const std::uint64_t page = granule_bytes != 0         ? granule_bytes
                               : size_bytes >= (2U << 20) ? (2U << 20)
                                                          : 4096;
    return size_bytes > UINT64_MAX - page ? UINT64_MAX : (size_bytes + page - 1) / page * page;
  }

  /// Opens a stored pool's directory or device, before any `create` in it. `on_freed` is as there, and gets
  /// the label's id.
  virtual Stock open(const PoolConfig& pool, const std::function<void(const std::string&)>& on_freed) = 0;

  /// Commits zeroed memory as the pool describes, which takes time in proportion to the size; the caller
  /// keeps the pool's accounts. Throws Errc::out_of_memory if what is behind the pool cannot give it.
  ///
  /// `on_freed` runs once, on any thread, when the chunk is destroyed and no process holds it any more.
  /// With no such holder that is before `destroy` returns. It must not call the source.
  virtual ChunkId create(const PoolConfig& pool, std::uint64_t size_bytes,
                         std::function<void()> on_freed) = 0;

  /// From its return, a chunk of a persistent pool outlasts this process, until it is destroyed.
  virtual void keep(ChunkId chunk, const Label& label) = 0;

  /// Opens the chunk to whoever shows the new descriptor's token.
  virtual Descriptor grant(ChunkId chunk, const Grantee& grantee) = 0;

  /// From its return the server refuses the token and its key. An unknown token is ignored.
  virtual void revoke(const Token& token) = 0;

  /// Revokes the chunk's grants and gives it up, for good also if it was kept. An unknown chunk is ignored.
  virtual void destroy(ChunkId chunk) = 0;

  // Mirrors and moves. One chunk gets one of the first two calls at a time.

  /// The chunk stops serving, once its followers have all that it has, and awaits a feed at the descriptor.
  virtual Descriptor follow(ChunkId /*chunk*/) { refuse_copies(); }
  /// If the chunk has followed another, this first cuts that off, and waits until it can no longer serve.
  virtual void lead(ChunkId /*chunk*/, const Leadership& /*terms*/) { refuse_copies(); }
  virtual std::vector<FeedReport> feeds() { return {}; }
  /// Gives one of `grant`'s descriptors the epoch and the rails that it has now.
  virtual void update(Descriptor& /*descriptor*/) const {}

 private:
  [[noreturn]] static void refuse_copies() { fail(Errc::unsupported, "only memory is mirrored or moved"); }
};

}  // namespace weft::base
