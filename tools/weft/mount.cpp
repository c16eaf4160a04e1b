#include "tools/weft/mount.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/client/client.hpp"
#include "tools/weft/preload.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;
using base::Striping;

constexpr std::uint64_t sector_bytes = 512;

std::string system_program(const std::string& name) {
  for (const fs::path& file : {find_program(name), fs::path("/usr/sbin") / name, fs::path("/sbin") / name}) {
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  base::fail(Errc::not_found, "--mount needs {}; install e2fsprogs and dmsetup", name);
}

}  // namespace

void Mount::prepare(const std::string& directory) {
  if (::geteuid() != 0)
    base::fail(
        Errc::denied,
        "--mount needs root; without it, attach to the region `scratch` or use `weft get` and `weft put`");
  if (std::error_code error; !fs::is_directory(directory, error))
    base::fail(Errc::not_found, "{} is not a directory; make it, for --mount", directory);
  if (!fs::exists(KernelDisk::control_file))
    base::fail(Errc::no_path, "--mount needs the kernel's NVMe host; run `modprobe nvme-tcp`");
  system_program("mkfs.ext4");
  if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
    base::fail_system("give the job mounts of its own");
}

Mount::Mount(const base::Config& config, const std::string& scratch, std::uint64_t size_bytes,
             const std::string& directory, const Signals& signals)
    : signals_(signals), directory_(fs::canonical(directory)) {
  const Striping striping = control::connect_to_service(config, {})->striping_of(scratch);
  for (unsigned index = 0; index < striping.count; ++index)
    disks_.emplace_back(config, striping.name_of(scratch, index));
  try {
    const std::string device = striping.count == 1 ? disks_.front().device() : join_disks(size_bytes);
    // A new region reads as zeros, and a file system that is never mounted again needs no journal.
    run({"mkfs.ext4", "-q", "-F", "-m0", "-b4096", "-O^has_journal", "-Enodiscard,lazy_itable_init=1",
         device});
    if (::mount(device.c_str(), directory_.c_str(), "ext4", MS_NOATIME | MS_NOSUID | MS_NODEV,
                "noinit_itable") != 0)
      base::fail_system("mount the scratch on " + directory);
  } catch (...) {
    part_disks();
    throw;
  }
  // As /tmp is, since the command may give up root.
  ::chmod(directory_.c_str(), 01777);
  part_disks();
}

Mount::~Mount() {
  // A process that the command has left behind may keep it mounted.
  ::syncfs(base::Fd(::open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  ::umount2(directory_.c_str(), MNT_DETACH);
}

/// It has the bytes in the region's own order, so that `weft get` gives an image of the file system.
std::string Mount::join_disks(std::uint64_t size_bytes) {
  const std::uint64_t whole_rows_bytes = size_bytes - size_bytes % (disks_.size() * Striping::unit_bytes);
  std::string table = fmt::format("0 {} striped {} {}", whole_rows_bytes / sector_bytes, disks_.size(),
                                  Striping::unit_bytes / sector_bytes);
  for (const KernelDisk& disk : disks_) table += fmt::format(" {} 0", disk.device());
  const std::string name = "weft-" + base::random_hex(8);
  run({"dmsetup", "create", name, "--table", table});
  mapping_ = name;
  run({"dmsetup", "mknodes", name});
  return "/dev/mapper/" + name;
}

/// The kernel does so as soon as nothing has them open.
void Mount::part_disks() noexcept try {
  if (!mapping_.empty()) run({"dmsetup", "remove", "--deferred", mapping_});
} catch (const std::exception& error) {
  tell(error.what());
}

void Mount::run(const std::vector<std::string>& words) const {
  std::vector<std::string> command = words;
  command.front() = system_program(words.front());
  Child child(command, signals_, Child::Daemon{STDERR_FILENO, -1});
  if (const int status = child.wait(); status != 0)
    base::fail(Errc::system, "{} has ended with status {}; its reason is above", words.front(), status);
}

}  // namespace weft::cli
