#include "bench/jobs/cases.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "bench/harness/child.hpp"
#include "bench/outside.hpp"

namespace weft::bench::jobs {
namespace {

// Since a job's start takes a second, its turn can be longer than others'.
constexpr int turns_in_a_job = 5;

struct Job {
  const char* carrier;
  const char* method;
  Words environment;
  const char* worker = "weft-bench-mpi";
};

const Job& job_of(Setup setup) {
  static const std::map<Setup, Job> jobs{
      {Setup::weft, {"Open MPI on the provider, through rings", "weft run --mpi", {}}},
      {Setup::shared_memory,
       {"Open MPI's own shared memory",
        "pml ob1, btl vader",
        {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader"}}},
      {Setup::ucx,
       {"Open MPI on UCX's shared memory",
        "pml ucx, UCX_TLS=self,sm",
        {"OMPI_MCA_pml=ucx", "OMPI_MCA_btl=self", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any",
         "UCX_TLS=self,sm"}}},
      {Setup::weft_on_tcp,
       {"Open MPI on the provider, over tcp;ofi_rxm on loopback",
        "weft run --mpi",
        {"WEFT_TRANSPORT=fabric", "WEFT_FABRIC_PROVIDER=tcp;ofi_rxm"}}},
      {Setup::tcp,
       {"Open MPI on tcp;ofi_rxm on loopback",
        "pml cm, mtl ofi",
        {"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "OMPI_MCA_btl=self",
         "OMPI_MCA_opal_common_ofi_provider_include=tcp;ofi_rxm"}}},
      {Setup::shmem, {"libweft-shmem, mapped", "mpirun", {}, "weft-bench-shmem"}},
      {Setup::shmem_on_tcp,
       {"libweft-shmem over tcp;ofi_rxm on loopback",
        "mpirun",
        {"WEFT_TRANSPORT=fabric", "WEFT_FABRIC_PROVIDER=tcp;ofi_rxm"},
        "weft-bench-shmem"}},
      // With its memory hooks it crashes in shmem_finalize.
      {Setup::oshmem,
       {"Open MPI's OpenSHMEM on UCX's shared memory",
        "spml ucx",
        {"OMPI_MCA_memory=^patcher", "OMPI_MCA_btl=self,vader", "UCX_NET_DEVICES=lo"},
        "weft-bench-oshmem"}}};
  return jobs.at(setup);
}

std::string run_job(Setup setup, const std::set<std::string>& works, const Comparison& found) {
  Words command{"mpirun.openmpi",
                "-n",
                "2",
                "--allow-run-as-root",
                "--oversubscribe",
                "--bind-to",
                "none",
                base::installed_program(job_of(setup).worker),
                std::to_string(found.cores.client),
                std::to_string(found.cores.servers),
                std::to_string(turns_in_a_job * found.schedule.turn.count())};
  command.insert(command.end(), works.begin(), works.end());
  if (setup == Setup::weft || setup == Setup::weft_on_tcp)
    command.insert(command.begin(), {base::installed_program("weft"), "run", "--mpi", "--"});
  Words environment = job_of(setup).environment;
  environment.insert(environment.end(), {"OMPI_MCA_mpi_yield_when_idle=0", "OMPI_MCA_oob_tcp_if_include=lo",
                                         "FI_TCP_IFACE=lo", "WEFT_CONFIG=/dev/null"});
  for (const char* name : {"PATH", "HOME", "TMPDIR"}) {
    if (const char* value = std::getenv(name)) environment.push_back(fmt::format("{}={}", name, value));
  }
  return Child(job_of(setup).carrier, command, environment, found.cores.client).finish();
}

}  // namespace

std::vector<Case> all_cases() {
  const auto local = [](const char* name, const char* work, double over_own, double over_ucx) {
    return Case{name,
                {Setup::weft, work},
                {{"Open MPI", {Setup::shared_memory, work}, ratio(over_own)},
                 {"UCX", {Setup::ucx, work}, ratio(over_ucx)}}};
  };
  const auto remote = [](const char* name, const char* work, const Target& target) {
    return Case{name, {Setup::weft_on_tcp, work}, {{"libfabric tcp", {Setup::tcp, work}, target}}};
  };
  const auto deep = [](const std::string& what) {
    return Case{"MPI latency behind 10,000 " + what,
                {Setup::weft, "many_" + what},
                {{"weft, behind 10", {Setup::weft, "few_" + what}, within_times(2)}}};
  };
  const auto shmem = [](const std::string& name, const char* work, const std::optional<Target>& target) {
    return Case{"SHMEM " + name, {Setup::shmem, work}, {{"UCX", {Setup::oshmem, work}, target}}};
  };
  Case to_static = shmem("p and quiet, to a static variable", "static_p", std::nullopt);
  to_static.rivals.push_back({"weft, to the heap", {Setup::shmem, "p"}, std::nullopt});
  return {local("MPI 8-byte latency", "latency", 1.2, 1),
          local("MPI 1 MiB ping-pong", "large", 1.2, 1.2),
          local("MPI stream of 8-byte messages", "rate", 1.2, 1.2),
          deep("posted"),
          deep("unexpected"),
          remote("MPI between hosts, 8-byte latency", "latency", within_times(1.05)),
          remote("MPI between hosts, 1 MiB ping-pong", "large", within_times(1.05)),
          remote("MPI between hosts, stream of 8-byte messages", "rate", ratio(3)),
          shmem("g", "g", ratio(3)),
          shmem("p and quiet", "p", ratio(3)),
          to_static,
          shmem("fetch-and-add", "fetch_add", ratio(3)),
          shmem("iput of 1024 elements", "iput", ratio(12)),
          {"SHMEM iput of 1024 elements, over tcp",
           {Setup::shmem_on_tcp, "iput"},
           {{"weft, contiguous", {Setup::shmem_on_tcp, "put"}, within_times(1.5)}}},
          shmem("barrier", "barrier", ratio(1.5))};
}

void keep_possible(std::vector<Case>& cases, Comparison& found) {
  if (cases.empty()) return;
#ifdef WEFT_SANITIZED
  const char* const reason = "a sanitizer is built in";
#else
  const char* const reason =
      found.cores.client == found.cores.servers ? "they need two cores"
      : !base::has_installed_program("weft-bench-oshmem") || !is_installed("mpirun.openmpi", found.cores)
          ? "Open MPI is missing; install libopenmpi-dev and build again"
          : nullptr;
#endif
  if (reason == nullptr) return;
  found.left_out.push_back(fmt::format("the MPI and SHMEM cases, because {}", reason));
  cases.clear();
}

void run_cases(const std::vector<Case>& cases, Comparison& found) {
  std::map<Setup, std::set<std::string>> works;
  for (const Case& row : cases) {
    works[row.weft.setup].insert(row.weft.work);
    for (const Case::Rival& rival : row.rivals) works[rival.entry.setup].insert(rival.entry.work);
  }
  struct Figures {
    Tally tally;
    std::size_t batch = 0;
    std::size_t checks = 0;
  };
  std::map<std::pair<Setup, std::string>, Figures> figures;
  interleave(works.size(), heat_rounds(found.schedule.rounds), [&](std::size_t lane) {
    const auto& [setup, names] = *std::next(works.begin(), static_cast<std::ptrdiff_t>(lane));
    const std::string report = run_job(setup, names, found);
    std::istringstream lines(report);
    for (const std::string& expected : names) {
      Figures& own = figures[{setup, expected}];
      std::string name;
      double median_ns = 0;
      double p99_ns = 0;
      if (!(lines >> name >> median_ns >> p99_ns >> own.batch) || name != expected)
        base::fail(Errc::malformed, "{} gave no figures for {}:\n{}", job_of(setup).carrier, expected,
                   report);
      own.tally.add(median_ns, {p99_ns});
      own.checks += 2;
    }
  });

  const auto timing_of = [&](const Entry& entry) {
    const Figures& own = figures.at({entry.setup, entry.work});
    return own.tally.timing(job_of(entry.setup).carrier, job_of(entry.setup).method, own.batch, own.checks);
  };
  for (const Case& row : cases) {
    CaseResult& result = found.cases.emplace_back(CaseResult{row.name, {}, timing_of(row.weft), {}});
    for (const Case::Rival& rival : row.rivals)
      result.rivals.push_back(judge(rival.name, rival.target, result.weft, timing_of(rival.entry)));
  }
}

}  // namespace weft::bench::jobs
