#include "allocator/persistent/size_classes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <weft/types.hpp>

#include "allocator/persistent/pmdk.hpp"

namespace weft::allocator::persistent {
namespace {

// libpmemobj's own measures.
constexpr std::size_t chunk_bytes = 256_KiB;
constexpr std::size_t object_header_bytes = 16;

/// An object takes whole units, out of runs of one chunk.
struct SizeClass {
  unsigned id;  ///< from the range that libpmemobj leaves to its users
  std::size_t unit_bytes;
  std::size_t most_bytes;
};
constexpr std::array<SizeClass, 3> classes{{{128, 64, 1_KiB}, {129, 512, 8_KiB}, {130, 4_KiB, 240_KiB}}};

/// With its headers, a piece of the undo log then fills seven units of the last class. A run holds nine such
/// pieces with nothing left over, so libpmemobj prefers that class to any of its own.
constexpr long long undo_piece_bytes = 28_KiB - 256;
constexpr std::size_t bytes_per_arena = 64_MiB;

template <class T>
bool set(PMEMobjpool* pool, const std::string& name, T value) {
  return Pmdk::get().pmemobj_ctl_set(pool, name.c_str(), &value) == 0;
}

}  // namespace

bool define_size_classes(PMEMobjpool* pool, std::size_t pool_bytes) {
  for (const SizeClass& each : classes) {
    const pobj_alloc_class_desc description{
        .unit_size = each.unit_bytes,
        .units_per_block = static_cast<unsigned>((chunk_bytes - 4_KiB) / each.unit_bytes),
        .header_type = POBJ_HEADER_COMPACT};
    if (!set(pool, fmt::format("heap.alloc_class.{}.desc", each.id), description)) return false;
  }
  unsigned arenas = 0;
  if (Pmdk::get().pmemobj_ctl_get(pool, "heap.narenas.total", &arenas) != 0) return false;
  for (; arenas > std::max<std::size_t>(1, pool_bytes / bytes_per_arena); --arenas) {
    if (!set(pool, fmt::format("heap.arena.{}.automatic", arenas), 0)) return false;
  }
  return set(pool, "tx.cache.size", undo_piece_bytes);
}

Order order_for(std::size_t size_bytes) noexcept {
  const std::size_t total_bytes = size_bytes + object_header_bytes;
  for (const SizeClass& each : classes) {
    if (total_bytes <= each.most_bytes) return {size_bytes, POBJ_CLASS_ID(each.id)};
  }
  // Only an exact number of chunks keeps it from choosing a class of its own.
  return {(total_bytes + chunk_bytes - 1) / chunk_bytes * chunk_bytes - object_header_bytes, 0};
}

}  // namespace weft::allocator::persistent
