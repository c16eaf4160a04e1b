// What the provider claims, and how that meets an application's hints.
#pragma once

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>

namespace weft::provider {

inline constexpr std::size_t inject_bytes = 4096;

/// libfabric's `getinfo`. It reads no file and opens nothing.
int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** info) noexcept;

}  // namespace weft::provider
