#include "bench/heaps/allocators.hpp"

#include <fmt/format.h>

#include "base/installation.hpp"
#include "bench/harness/server.hpp"

namespace weft::bench::heaps {
namespace {

// Keeps the user's own weft.toml out of the measurement.
constexpr const char* no_configuration = "WEFT_CONFIG=/dev/null";

Allocator preloaded(std::string name, const std::string& library, std::vector<Words> tunings) {
  return {.name = name,
          .interface = Interface::malloc,
          .library = library,
          .source = fmt::format("install lib{}-dev", name),
          .tunings = std::move(tunings),
          .environment = {"LD_PRELOAD=" + library}};
}

}  // namespace

// The tunings are what each manual offers for speed: huge pages, and keeping freed memory.
Allocator allocator_of(Who who) {
  switch (who) {
    case Who::weft_run:
      return {.name = "weft",
              .interface = Interface::malloc,
              .library = "libweft-malloc.so",
              .source = "build the target weft-malloc",
              .launcher = {sibling_program("weft"), "run", "--tier", "capacity", "--"},
              .environment = {no_configuration}};
    case Who::weft_heap:
      return {.name = "weft",
              .interface = Interface::heap,
              .library = base::installed_library("libweft.so"),
              .source = "build the target weft",
              .environment = {no_configuration}};
    case Who::mimalloc:
      return preloaded(
          "mimalloc", "libmimalloc.so.2",
          {{"MIMALLOC_ALLOW_DECOMMIT=0"}, {"MIMALLOC_ALLOW_DECOMMIT=0", "MIMALLOC_LARGE_OS_PAGES=1"}});
    case Who::jemalloc:
      return preloaded("jemalloc", "libjemalloc.so.2",
                       {{"MALLOC_CONF=thp:always,metadata_thp:auto,dirty_decay_ms:-1"}});
    case Who::memkind:
      return {.name = "memkind",
              .interface = Interface::memkind,
              .library = "libmemkind.so.0",
              .source = "install libmemkind-dev, on a kernel with NUMA",
              .tunings = {{"MEMKIND_HOG_MEMORY=1"}}};
    case Who::glibc: break;
  }
  return {.name = "glibc",
          .interface = Interface::malloc,
          .library = "libc.so",
          .source = "remove the other allocator from /etc/ld.so.preload",
          .tunings = {{"GLIBC_TUNABLES=glibc.malloc.hugetlb=1", "MALLOC_TRIM_THRESHOLD_=1073741824",
                       "MALLOC_MMAP_THRESHOLD_=16777216"}}};
}

std::string method_of(const Allocator& allocator) {
  if (!allocator.launcher.empty()) return "weft run --tier capacity";
  return allocator.tuning.empty() ? "defaults" : fmt::format("{}", fmt::join(allocator.tuning, " "));
}

}  // namespace weft::bench::heaps
