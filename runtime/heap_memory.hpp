// What a growing heap is made of.
#pragma once

#include <optional>
#include <vector>
#include <weft/place.hpp>

#include "allocator/source.hpp"

namespace weft::runtime {

class Runtime;

/// A heap's source, and whatever that needs to stay alive. Thread-safe.
class HeapMemory {
 public:
  /// With a service or configured pools it takes leases. With neither it maps the host's memory directly,
  /// which needs no descriptor and commits nothing ahead. `places` is not empty. Throws weft::Error.
  static std::unique_ptr<HeapMemory> open(std::shared_ptr<Runtime> runtime, std::vector<Place> places,
                                          std::optional<Policy> policy);

  virtual ~HeapMemory() = default;

  virtual allocator::Source& source() noexcept = 0;

  /// The bytes that it keeps ready for the heap's next growth.
  virtual std::uint64_t ready_bytes() const noexcept { return 0; }
  /// How often `take` has had to wait for a lease.
  virtual std::uint64_t stalls() const noexcept { return 0; }
};

}  // namespace weft::runtime
