// Turns pages that are in use into shared memory, at the same address.
#pragma once

#include <cstddef>
#include <span>

#include "base/fd.hpp"

namespace weft::shmem {

inline constexpr std::size_t max_overlays = 4;

/// Copies the pages into the file, and maps that over them for good. No other thread may write to them
/// meanwhile. A child gets a private copy, as they were when it was forked. Throws weft::Error.
void overlay(std::span<std::byte> pages, const base::Fd& file);

}  // namespace weft::shmem
