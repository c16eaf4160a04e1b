#include "transports/mapped/pmem.hpp"

#include <libpmem2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "base/shared_library.hpp"

namespace weft::mapped {
namespace {

struct Library : base::SharedLibrary {
  Library() : SharedLibrary("libpmem2.so.1", "libpmem2", Errc::unsupported) {}

  WEFT_IMPORT(pmem2_config_delete);
  WEFT_IMPORT(pmem2_config_new);
  WEFT_IMPORT(pmem2_config_set_length);
  WEFT_IMPORT(pmem2_config_set_offset);
  WEFT_IMPORT(pmem2_config_set_protection);
  WEFT_IMPORT(pmem2_config_set_required_store_granularity);
  WEFT_IMPORT(pmem2_errormsg);
  WEFT_IMPORT(pmem2_get_persist_fn);
  WEFT_IMPORT(pmem2_map_delete);
  WEFT_IMPORT(pmem2_map_get_address);
  WEFT_IMPORT(pmem2_map_get_store_granularity);
  WEFT_IMPORT(pmem2_map_new);
  WEFT_IMPORT(pmem2_source_alignment);
  WEFT_IMPORT(pmem2_source_delete);
  WEFT_IMPORT(pmem2_source_from_fd);
  WEFT_IMPORT(pmem2_source_size);
  // Only in 1.12 and 1.13.
  int (*const set_mover)(pmem2_config*, void*) =
      reinterpret_cast<int (*)(pmem2_config*, void*)>(find_if_there("pmem2_config_set_vdm"));
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

void check(int result, std::string_view name) {
  if (result == 0) return;
  base::fail(result == -ENOMEM ? Errc::out_of_memory : Errc::system, "libpmem2 cannot map {}: {}", name,
             library().pmem2_errormsg());
}

struct Deleter {
  void operator()(pmem2_source* source) const noexcept { library().pmem2_source_delete(&source); }
  void operator()(pmem2_config* config) const noexcept { library().pmem2_config_delete(&config); }
};

std::unique_ptr<pmem2_source, Deleter> source_of(int fd, std::string_view name) {
  pmem2_source* source = nullptr;
  check(library().pmem2_source_from_fd(&source, fd), name);
  return std::unique_ptr<pmem2_source, Deleter>(source);
}

// libpmem2 refuses these. They have only the page cache.
bool is_block_device(int fd) noexcept {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISBLK(status.st_mode);
}

// libpmem2 must not be the one to find this out. It asks at an address that it has reserved, where ext4's
// refusal leaves a hole, and then maps over whatever another thread has put there meanwhile.
bool is_behind_page_cache(int fd, std::uint64_t offset, std::uint64_t length) noexcept {
  struct stat status {};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return S_ISBLK(status.st_mode);
  void* const probe =
      mmap(nullptr, length, PROT_READ, MAP_SHARED_VALIDATE | MAP_SYNC, fd, static_cast<off_t>(offset));
  if (probe != MAP_FAILED) munmap(probe, length);
  return probe == MAP_FAILED;
}

}  // namespace

Geometry measure(int fd, std::string_view name) {
  if (is_block_device(fd))
    return {static_cast<std::uint64_t>(std::max<off_t>(lseek(fd, 0, SEEK_END), 0)),
            static_cast<std::uint64_t>(getpagesize())};
  const auto source = source_of(fd, name);
  Geometry geometry;
  check(library().pmem2_source_size(source.get(), &geometry.size_bytes), name);
  check(library().pmem2_source_alignment(source.get(), &geometry.alignment), name);
  return geometry;
}

PmemMapping::PmemMapping(int fd, std::uint64_t offset, std::uint64_t length, bool writable) {
  constexpr std::string_view name = "the region's memory";
  if (is_behind_page_cache(fd, offset, length)) {
    if (const std::uint64_t size = measure(fd, name).size_bytes; offset > size || length > size - offset)
      base::fail(Errc::system, "cannot map {}: its file has been cut short, to {} bytes", name, size);
    void* const start = mmap(nullptr, length, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd,
                             static_cast<off_t>(offset));
    if (start == MAP_FAILED) base::fail_system("map the region's memory");
    bytes_ = {static_cast<std::byte*>(start), length};
    return;
  }
  const Library& pmem = library();
  pmem2_config* raw = nullptr;
  check(pmem.pmem2_config_new(&raw), name);
  const std::unique_ptr<pmem2_config, Deleter> config(raw);
  check(pmem.pmem2_config_set_offset(raw, offset), name);
  check(pmem.pmem2_config_set_length(raw, length), name);
  check(pmem.pmem2_config_set_protection(raw, PMEM2_PROT_READ | (writable ? PMEM2_PROT_WRITE : 0)), name);
  check(pmem.pmem2_config_set_required_store_granularity(raw, PMEM2_GRANULARITY_PAGE), name);
  // Its own mover takes one of the process's 1,024 thread keys for each mapping, and deletes another's once
  // they have run out. Only its asynchronous calls would look at this one.
  if (static char unused; pmem.set_mover != nullptr) check(pmem.set_mover(raw, &unused), name);
  check(pmem.pmem2_map_new(&map_, raw, source_of(fd, name).get()), name);
  bytes_ = {static_cast<std::byte*>(pmem.pmem2_map_get_address(map_)), length};

  const pmem2_granularity granularity = pmem.pmem2_map_get_store_granularity(map_);
  // libpmem2's own function for pages takes a lock, and aborts the process when the disk fails.
  if (granularity != PMEM2_GRANULARITY_PAGE) flush_ = pmem.pmem2_get_persist_fn(map_);
  if (granularity == PMEM2_GRANULARITY_CACHE_LINE) rule_ = "flushes cache lines";
  if (granularity == PMEM2_GRANULARITY_BYTE) rule_ = "is a fence";
}

PmemMapping::~PmemMapping() {
  map_ != nullptr ? library().pmem2_map_delete(&map_) : munmap(bytes_.data(), bytes_.size());
}

base::Status PmemMapping::persist(program::Range range) const noexcept {
  if (flush_ != nullptr) {
    flush_(range.data(), range.size());
    return WEFT_OK;
  }
  const std::size_t head = reinterpret_cast<std::uintptr_t>(range.data()) % getpagesize();
  // Linux reports a failed write once and then takes the page for clean, so no later success means anything.
  if (msync(const_cast<std::byte*>(range.data() - head), head + range.size(), MS_SYNC) != 0) failure_ = errno;
  return failure_ == 0 ? WEFT_OK : WEFT_ERROR_SYSTEM;
}

void PmemMapping::commit(program::Range range) const {
  if (persist(range) != WEFT_OK) base::fail_system("write to persistent memory", failure_);
}

}  // namespace weft::mapped
