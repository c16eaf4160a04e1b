// A heap's memory, made of leases.
#pragma once

#include "base/places.hpp"
#include "runtime/heap_memory.hpp"

namespace weft::runtime {

/// Whether a smaller request might succeed.
bool is_shortage(const Error& error);
/// What to ask for after a shortage.
std::size_t halved(std::size_t size_bytes, const allocator::Growth& growth);

/// It takes no lease until the heap grows. Throws weft::Error.
std::unique_ptr<HeapMemory> open_lease_memory(std::shared_ptr<Runtime> runtime, base::Resolution resolution);

}  // namespace weft::runtime
