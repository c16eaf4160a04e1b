// Starting, ending, and questions about the job.
#include "adapters/shmem/executable.hpp"
#include "adapters/shmem/routines/routine.hpp"

namespace weft::shmem {
namespace {

// Every level costs the same.
int start_with_threads(int requested, int* provided) {
  if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
    base::fail(Errc::invalid_argument, "{} is none of the SHMEM_THREAD_* values", requested);
  Job::start();
  if (provided != nullptr) *provided = SHMEM_THREAD_MULTIPLE;
  return 0;
}

// Programs ask after shmem_finalize too.
int known(int number) {
  if (directory.pe_count == 0) job();
  return number;
}

bool is_pe(int pe) {
  job();
  return pe >= 0 && pe < directory.pe_count;
}

bool is_in_segment(const void* address) noexcept {
  std::size_t offset = 0;
  return directory.find(address, offset) != nullptr;
}

bool is_accessible(const void* address, int pe) {
  return is_pe(pe) && (is_in_segment(address) || is_in_executable(address, 1));
}

void* pointer_to(const void* address, int pe) {
  if (pe != directory.self) {
    if (std::byte* const place = directory.in_place(address, 1, pe)) return place;
  }
  if (!is_accessible(address, pe)) return nullptr;
  if (pe == directory.self || !is_in_segment(address)) return const_cast<void*>(address);
  return job().teams().default_context().map(address, pe);
}

}  // namespace
}  // namespace weft::shmem

// clang-format off
WEFT_ROUTINE(void, shmem_init, (), Job::start())
WEFT_ROUTINE(int, shmem_init_thread, (int requested, int* provided), start_with_threads(requested, provided))
WEFT_ROUTINE(void, shmem_query_thread, (int* provided), void(*provided = known(SHMEM_THREAD_MULTIPLE)))
WEFT_ROUTINE(void, shmem_finalize, (), Job::finish())
WEFT_ROUTINE(int, shmem_my_pe, (), known(directory.self))
WEFT_ROUTINE(int, shmem_n_pes, (), known(directory.pe_count))
WEFT_ROUTINE(int, shmem_pe_accessible, (int pe), is_pe(pe))
WEFT_ROUTINE(int, shmem_addr_accessible, (const void* addr, int pe), is_accessible(addr, pe))
WEFT_ROUTINE(void*, shmem_ptr, (const void* dest, int pe), pointer_to(dest, pe))
WEFT_ROUTINE(void, shmem_info_get_version, (int* major, int* minor), void((*major = SHMEM_MAJOR_VERSION, *minor = SHMEM_MINOR_VERSION)))
WEFT_ROUTINE(void, shmem_info_get_name, (char* name), void(std::memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING)))
// It is there for a profiler to replace.
WEFT_ROUTINE(void, shmem_pcontrol, (int /*level*/, ...), void())

WEFT_ROUTINE(void, start_pes, (int /*npes*/), Job::start())
WEFT_ROUTINE(int, _my_pe, (), known(directory.self))
WEFT_ROUTINE(int, _num_pes, (), known(directory.pe_count))
// clang-format on

// No `return` may stand in it.
void pshmem_global_exit(int status) try {
  weft::shmem::job().watcher().exit_globally(status);
} catch (const std::exception& error) {
  weft::shmem::fail_job("shmem_global_exit", error);
}
extern "C" [[gnu::weak, gnu::alias("pshmem_global_exit")]] decltype(pshmem_global_exit) shmem_global_exit;
