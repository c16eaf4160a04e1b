// Open MPI's mpirun, and srun --mpi=pmix.
#include <pmix.h>

#include <cstdlib>
#include <cstring>

#include "adapters/shmem/launchers/launcher.hpp"
#include "base/error.hpp"
#include "base/shared_library.hpp"

namespace weft::shmem {
namespace {

constexpr const char* card_key = "weft.shmem.card";

// The headers' macros call into the library, and differ between its versions, so none is used.
struct Library : base::SharedLibrary {
  Library() : SharedLibrary("libpmix.so.2", "libpmix2", Errc::unsupported) {}

  WEFT_IMPORT(PMIx_Init);
  WEFT_IMPORT(PMIx_Put);
  WEFT_IMPORT(PMIx_Commit);
  WEFT_IMPORT(PMIx_Fence);
  WEFT_IMPORT(PMIx_Get);
  WEFT_IMPORT(PMIx_Abort);
  WEFT_IMPORT(PMIx_Finalize);
  WEFT_IMPORT(PMIx_Error_string);
};

struct ValueFree {
  void operator()(pmix_value_t* value) const noexcept {
    if (value->type == PMIX_STRING) std::free(value->data.string);
    std::free(value);
  }
};

class Pmix final : public Launcher {
 public:
  Pmix() {
    check(library_.PMIx_Init(&self_, nullptr, 0), "reach the launcher");
    rank_ = static_cast<int>(self_.rank);
    size_ = static_cast<int>(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32);
  }

  std::vector<std::string> gather(const std::string& own) override {
    pmix_value_t value{.type = PMIX_STRING, .data = {.string = const_cast<char*>(own.c_str())}};
    check(library_.PMIx_Put(PMIX_GLOBAL, card_key, &value), "publish this PE");
    check(library_.PMIx_Commit(), "publish this PE");
    pmix_info_t collect{.value = {.type = PMIX_BOOL, .data = {.flag = true}}};
    std::memcpy(collect.key, PMIX_COLLECT_DATA, sizeof PMIX_COLLECT_DATA);
    check(library_.PMIx_Fence(nullptr, 0, &collect, 1), "wait for the other PEs");

    std::vector<std::string> all(size_);
    for (int pe = 0; pe < size_; ++pe)
      all[pe] = pe == rank_ ? own : get(pe, card_key, PMIX_STRING)->data.string;
    return all;
  }

  void leave() noexcept override { library_.PMIx_Finalize(nullptr, 0); }
  void abort(int status) noexcept override { library_.PMIx_Abort(status, "a PE has failed", nullptr, 0); }

 private:
  void check(pmix_status_t status, std::string_view action) const {
    if (status != PMIX_SUCCESS)
      base::fail(Errc::system, "cannot {} through PMIx: {}", action, library_.PMIx_Error_string(status));
  }

  std::unique_ptr<pmix_value_t, ValueFree> get(pmix_rank_t rank, const char* key,
                                               pmix_data_type_t type) const {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    pmix_value_t* found = nullptr;
    check(library_.PMIx_Get(&owner, key, nullptr, 0, &found), fmt::format("read {}", key));
    std::unique_ptr<pmix_value_t, ValueFree> value(found);
    if (value->type != type) base::fail(Errc::malformed, "PMIx gives {} as another type", key);
    return value;
  }

  const Library library_;
  pmix_proc_t self_{};
};

}  // namespace

std::unique_ptr<Launcher> open_pmix() { return std::make_unique<Pmix>(); }

}  // namespace weft::shmem
