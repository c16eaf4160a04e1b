#include "adapters/shmem/launchers/launcher.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::shmem {
namespace {

class Alone final : public Launcher {
 public:
  std::vector<std::string> gather(const std::string& own) override { return {own}; }
  void leave() noexcept override {}
  void abort(int /*status*/) noexcept override {}
};

// Otherwise each process would take itself for the whole job.
void refuse_several(const char* variable, const char* cure) {
  const char* const count = std::getenv(variable);
  if (count == nullptr || std::string_view(count) == "1") return;
  base::fail(Errc::unsupported, "{} is {}, but the launcher offers neither PMIx nor PMI_FD; {}", variable,
             base::cited(count), cure);
}

}  // namespace

std::unique_ptr<Launcher> Launcher::find() {
  if (std::getenv("PMI_FD") != nullptr) return open_pmi();
  if (std::getenv("PMIX_RANK") != nullptr) return open_pmix();
  refuse_several("SLURM_STEP_NUM_TASKS", "start the job with `srun --mpi=pmix`");
  refuse_several("PMI_SIZE", "start the job with mpirun, mpiexec or srun");
  return std::make_unique<Alone>();
}

}  // namespace weft::shmem
