#include "adapters/shmem/executable.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.hpp"

namespace weft::shmem {
namespace {

using Header = ElfW(Phdr);

struct Executable {
  std::uintptr_t bias;  ///< not zero if it is position-independent
  std::span<const Header> headers;
};

// The loader names it first.
const Executable& executable() noexcept {
  static const Executable found = [] {
    Executable first{};
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
          *static_cast<Executable*>(result) = {info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
          return 1;
        },
        &first);
    return first;
  }();
  return found;
}

}  // namespace

std::vector<std::span<std::byte>> variables_of_executable() {
  const auto& [bias, headers] = executable();
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  std::vector<std::span<std::byte>> ranges;
  for (const Header& load : headers) {
    if (load.p_type != PT_LOAD || (load.p_flags & PF_W) == 0) continue;
    std::uintptr_t start = load.p_vaddr;
    const std::uintptr_t end = base::round_up(start + load.p_memsz, page);
    // The loader has made the front read-only, once it had relocated it.
    for (const Header& relro : headers) {
      if (relro.p_type == PT_GNU_RELRO && relro.p_vaddr >= load.p_vaddr && relro.p_vaddr < end)
        start = relro.p_vaddr + relro.p_memsz;
    }
    start -= start % page;
    if (start < end) ranges.emplace_back(reinterpret_cast<std::byte*>(bias + start), end - start);
  }
  return ranges;
}

bool is_in_executable(const void* address, std::size_t size) noexcept {
  const Executable& program = executable();
  return std::any_of(program.headers.begin(), program.headers.end(), [&](const Header& load) {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - program.bias - load.p_vaddr;
    return load.p_type == PT_LOAD && offset < load.p_memsz && size <= load.p_memsz - offset;
  });
}

}  // namespace weft::shmem
