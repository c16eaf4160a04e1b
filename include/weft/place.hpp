#pragma once

#include <weft/c/place.h>

#include <optional>
#include <string>
#include <weft/error.hpp>
#include <weft/types.hpp>

namespace weft {

/// A tier, a NUMA node or a pool.
struct Place {
  Tier tier = Tier::any;
  std::optional<unsigned> node{};  ///< as the kernel numbers it
  std::string pool{};
  unsigned weight = 0;  ///< its share when interleaving, up to 255; 0 follows its bandwidth
};

/// How a list of places is used.
enum class Policy {
  prefer = WEFT_POLICY_PREFER,          ///< each in turn, and then whatever is next best
  bind = WEFT_POLICY_BIND,              ///< each in turn, and nowhere else
  interleave = WEFT_POLICY_INTERLEAVE,  ///< all of them, by their weights
};

namespace detail {

/// Refuses a text that C would read short, and so take for another name.
inline const char* c_text(const std::string& name) {
  if (name.find('\0') != std::string::npos) throw Error(Errc::invalid_argument, "a name holds a NUL byte");
  return name.c_str();
}

/// A heap's named root, through the C call that finds it and checks its size.
template <class T, class Find, class Handle>
T* find_root(Find find, Handle heap, const std::string& name) {
  std::size_t size = 0;
  if constexpr (!std::is_void_v<T>) size = sizeof(T);
  void* block = nullptr;
  check(find(heap, c_text(name), size, &block));
  return static_cast<T*>(block);
}

/// Points into `place`.
inline weft_place to_c(const Place& place) {
  auto raw = sized<weft_place>();
  raw.pool = c_text(place.pool);
  raw.flags = place.node ? WEFT_ON_NODE : 0;
  raw.tier = static_cast<weft_tier>(place.tier);
  raw.node = place.node.value_or(0);
  raw.weight = place.weight;
  return raw;
}

}  // namespace detail

/// The NUMA node that holds the page at any address. None if it has never been written, or is swapped out.
inline std::optional<unsigned> locate(const void* address) {
  std::uint32_t node = 0;
  const weft_status status = weft_locate(address, &node);
  if (status == WEFT_ERROR_NOT_FOUND) return std::nullopt;
  detail::check(status);
  return node;
}

/// Moves the pages that a range touches to a tier or a node. Addresses and contents stay as they are.
inline void move_to(const Place& place, const void* address, std::size_t size) {
  const weft_place raw = detail::to_c(place);
  detail::check(weft_move(address, size, &raw));
}

}  // namespace weft
