// Where the program's global and static variables lie. Those of shared libraries are not symmetric.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace weft::shmem {

/// Whole pages, in the order of their addresses.
std::vector<std::span<std::byte>> variables_of_executable();

/// Whether the range lies in the program. If it is not among its variables it is constant, and so the same at
/// every PE.
bool is_in_executable(const void* address, std::size_t size) noexcept;

}  // namespace weft::shmem
