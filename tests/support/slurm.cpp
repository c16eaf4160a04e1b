#include "tests/support/slurm.hpp"

#include <stdexcept>

namespace weft::test {
namespace {

// As root, Slurm would set a task's groups, which a user namespace forbids. And it resolves no name on a host
// whose only address is 127.0.0.1.
const std::vector<std::string> maker{
    "unshare",
    "--map-user=nobody",
    "--map-group=nogroup",
    "--keep-caps",
    "--net",
    "--uts",
    "sh",
    "-ec",
    R"(PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; ip address add 127.0.0.2/8 dev lo; hostname localhost; exec "$@")",
    "-"};

constexpr const char* settings = R"(ClusterName=weft
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=nobody
SlurmdUser=nobody
AuthType=auth/munge
CredType=cred/munge
SchedulerParameters=batch_sched_delay=0
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES
)";

}  // namespace

Slurm::Slurm() : host_(maker) {}

void Slurm::start(const std::string& plugins) {
  const std::string socket = folder_ / "munge.socket";
  daemons_.emplace_back(
      command({"/usr/sbin/munged", "--foreground", "--force", "--socket=" + socket,
               "--key-file=" + folder_.write("munge.key", folder_.path() + " is known to this test alone"),
               "--pid-file=" + folder_ / "munge.pid", "--seed-file=" + folder_ / "munge.seed"}));
  if (!eventually([&] { return run(command({"munge", "--no-input", "--socket=" + socket})).status == 0; }))
    throw std::runtime_error("munge does not start:\n" + daemons_[0].errors());
  std::string text = settings + ("AuthInfo=socket=" + socket) +
                     "\nPlugStackConfig=" + folder_.write("plugstack.conf", plugins) + '\n';
  for (const std::string key : {"StateSaveLocation", "SlurmdSpoolDir", "SlurmctldPidFile", "SlurmdPidFile"})
    text.append(key).append("=").append(folder_ / key).append("\n");
  folder_.write("slurm.conf", text + "TmpFS=" + folder_.path() + '\n');
  for (const char* daemon : {"/usr/sbin/slurmctld", "/usr/sbin/slurmd"})
    daemons_.emplace_back(command({daemon, "-D"}));
  if (!eventually([&] { return run(command({"sinfo", "--noheader", "--format=%t"})).out == "idle\n"; }))
    throw std::runtime_error("Slurm does not start:\n" + daemons_[1].errors() + daemons_[2].errors());
}

Command Slurm::command(const std::vector<std::string>& argv) const {
  return {host_.inside(argv), {{"SLURM_CONF", folder_ / "slurm.conf"}}, folder_.path()};
}

}  // namespace weft::test
