// Leases, taken through the `weft run` that started the program.
#pragma once

#include "adapters/malloc/far_link.hpp"
#include "allocator/lock.hpp"
#include "allocator/ranges.hpp"
#include "allocator/source.hpp"

namespace weft::adapter {

/// `weft run` holds and renews the leases, so the program gets no thread and no TLS library. If it cannot be
/// reached, the heap goes on in ordinary memory, and says so once.
class PoolMemory final : public allocator::Source {
 public:
  PoolMemory(const BrokerLine& line, bool far) noexcept : line_(line), far_(far) {}

  bool on_demand() const noexcept override { return false; }
  allocator::Extent take(const allocator::Growth& growth, allocator::Failure& failure) noexcept override;
  void expect(const allocator::Growth& growth) noexcept override;
  void give(const allocator::Extent& extent) noexcept override;
  void settle() noexcept override;

  bool is_leased(const void* pointer) noexcept;

  // A lease is a shared mapping, so a forked child needs a private copy in its place. The parent makes the
  // copies while it is frozen, and the child inherits them. Far memory is copied by the broker, into new
  // leases.
  void freeze() noexcept { lock_.lock(); }
  void thaw() noexcept { lock_.unlock(); }
  void begin_copies() noexcept;
  static void copy(const allocator::Extent& extent, allocator::Range range) noexcept;
  void drop_copies() noexcept;
  /// Null, or else why a copy is missing. The heap is then unusable.
  [[nodiscard]] const char* adopt_copies() noexcept;

 private:
  struct Lease {
    std::byte* data = nullptr;
    std::size_t mapped_bytes = 0;
    std::uint64_t number = 0;  ///< 0 for private memory, which is in no list
    std::byte* copy = nullptr;
    Lease* previous = nullptr;
    Lease* next = nullptr;
  };

  const char* adopt_far_copies() noexcept;
  bool fetch(const allocator::Growth& growth, Lease& lease, std::size_t& size_bytes,
             allocator::Failure& failure) noexcept;

  BrokerLine line_;
  const bool far_;
  FarLink link_;
  BrokerLine::Answer far_copies_;  // during a fork
  bool fallen_back_ = false;

  allocator::Lock lock_;
  Lease* leases_ = nullptr;
};

}  // namespace weft::adapter
