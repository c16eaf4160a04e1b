// Linux's own target, driven through configfs. Each subsystem's namespace is a loop device over its volume.
#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "base/log.hpp"
#include "base/text.hpp"
#include "transports/nvme/names.hpp"
#include "transports/nvme/target/volume.hpp"
#include "transports/tether/socket.hpp"
#include "transports/verbs/port.hpp"

namespace weft::nvme {
namespace {

namespace fs = std::filesystem;

const char* const top = "/sys/kernel/config/nvmet";
/// Ports that weft makes have ids from here up, so that a later agent knows them.
constexpr unsigned first_port_id = 44'200;

fs::path in_top(std::string_view folder, std::string_view name = {}) { return fs::path(top) / folder / name; }

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator(folder, ignored), {}};
}

std::string read_attribute(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return std::string(base::trimmed(line));
}

// The message names no folder, since some are named by a secret.
void check(bool succeeded, std::string_view what) {
  if (!succeeded) base::fail_system(fmt::format("set {} in {}", what, top));
}

void write_attribute(const fs::path& file, std::string_view value) {
  const base::Fd fd(open(file.c_str(), O_WRONLY | O_CLOEXEC));
  check(fd && write(fd.get(), value.data(), value.size()) == std::ssize(value), file.filename().native());
}

/// What marks a pool's subsystems, so that a later agent knows them.
std::string model_of(const std::string& pool) { return "weft " + base::Token::derived_from(pool).hex(); }

/// It detaches itself when the last descriptor of it closes.
std::pair<base::Fd, std::string> make_loop_device(const Volume& volume) {
  const base::Fd control(open("/dev/loop-control", O_RDWR | O_CLOEXEC));
  if (!control) base::fail_system("open /dev/loop-control, which needs root and `modprobe loop`");
  const loop_config setup{
      .fd = static_cast<std::uint32_t>(volume.file.get()),
      .block_size = volume.block_bytes,
      .info = {
          .lo_offset = volume.offset, .lo_sizelimit = volume.size_bytes, .lo_flags = LO_FLAGS_AUTOCLEAR}};
  // Another program may take the free device first.
  for (int attempt = 0; attempt == 0 || (errno == EBUSY && attempt < 64); ++attempt) {
    std::string path = fmt::format("/dev/loop{}", ioctl(control.get(), LOOP_CTL_GET_FREE));
    base::Fd device(open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (!device || ioctl(device.get(), LOOP_CONFIGURE, &setup) != 0) continue;
    // A discard would punch a hole in the file, and the lease's capacity would no longer be there.
    std::ofstream(fs::path("/sys/block") / fs::path(path).filename() / "queue/discard_max_bytes") << 0;
    return {std::move(device), std::move(path)};
  }
  base::fail_system("make a loop device");
}

// Taking a subsystem off its ports ends its controllers, and waits for their commands.
void dismantle(const fs::path& subsystem) {
  for (const fs::path& port : entries_of(in_top("ports")))
    unlink((port / "subsystems" / subsystem.filename()).c_str());
  for (const fs::path& host : entries_of(subsystem / "allowed_hosts")) {
    unlink(host.c_str());
    rmdir(in_top("hosts", host.filename().native()).c_str());
  }
  rmdir((subsystem / "namespaces/1").c_str());
  check(rmdir(subsystem.c_str()) == 0 || errno == ENOENT, "the end of a subsystem");
}

/// A port that is there already is shared.
fs::path port_for(const base::Rail& rail) {
  const tether::Address address(rail);
  const std::array<std::pair<const char*, std::string>, 4> attributes{{
      {"addr_trtype", rail.kind == base::Rail::Kind::nvme_rdma ? "rdma" : "tcp"},
      {"addr_adrfam", address.raw()->sa_family == AF_INET ? "ipv4" : "ipv6"},
      {"addr_traddr", address.host()},
      {"addr_trsvcid", std::to_string(address.port())},
  }};
  for (const fs::path& port : entries_of(in_top("ports"))) {
    const auto matches = [&](const auto& attribute) {
      return read_attribute(port / attribute.first) == attribute.second;
    };
    if (std::all_of(attributes.begin(), attributes.end(), matches)) return port;
  }
  fs::path port;
  for (unsigned id = first_port_id; mkdir((port = in_top("ports", std::to_string(id))).c_str(), 0755) != 0;
       ++id)
    check(errno == EEXIST, "a port");
  for (const auto& [name, value] : attributes) write_attribute(port / name, value);
  return port;
}

bool has_adapter_at(const std::string& host) try {
  return verbs::find_port(host).interface.address == host;
} catch (const Error&) {
  return false;
}

class Nvmet final : public Target {
 public:
  explicit Nvmet(const base::Config& config);
  ~Nvmet() override;

  const std::vector<base::Rail>& rails() const noexcept override { return rails_; }
  void add(const Subsystem& subsystem) override;
  void remove(const Subsystem& subsystem) override {
    dismantle(in_top("subsystems", subsystem.names.subsystem));
  }

 private:
  void claim(const std::string& pool);
  void dismantle_all() const;

  std::vector<base::Fd> claims_;
  std::vector<std::string> models_;
  std::vector<base::Rail> rails_;
};

Nvmet::Nvmet(const base::Config& config) {
  if (access(in_top("subsystems").c_str(), W_OK) != 0) {
    base::fail(
        Errc::unsupported,
        "cannot use Linux's NVMe target at {}: {}; run as root after `modprobe nvmet-tcp`, with configfs "
        "mounted, or set `target = \"embedded\"` under [nvme]",
        top, base::system_reason(errno));
  }
  // The names in these folders are what admits a host, and configfs shows them to everyone.
  for (const char* folder : {"subsystems", "hosts"})
    check(chmod(in_top(folder).c_str(), S_IRWXU) == 0, folder);
  for (const base::PoolConfig& pool : config.pools) claim(pool.name);
  // What a killed agent has left is still served, and its volumes are about to be given to others.
  dismantle_all();
  for (const std::string& given : config.fabric.addresses()) {
    const base::Rail rail = tether::serving_rail(given, config.nvme.port.value_or(standard_port));
    if (has_adapter_at(tether::Address(rail).host()))
      rails_.push_back({base::Rail::Kind::nvme_rdma, rail.address});
    rails_.push_back({base::Rail::Kind::nvme_tcp, rail.address});
  }
}

// A port that still has a subsystem refuses to go.
Nvmet::~Nvmet() {
  try {
    dismantle_all();
    for (const base::Rail& rail : rails_) {
      if (const fs::path port = port_for(rail); std::stoul(port.filename()) >= first_port_id)
        rmdir(port.c_str());
    }
  } catch (const std::exception& error) {
    base::log(base::LogLevel::warning, "{}", error.what());
  }
}

// The name of an abstract socket is a lock that ends with its process.
void Nvmet::claim(const std::string& pool) {
  try {
    claims_.push_back(tether::Address({base::Rail::Kind::local, "weft-nvmet-" + pool}).listen());
  } catch (const Error&) {
    base::fail(Errc::busy,
               "another agent on this host serves a pool named {}; stop it, or choose another name", pool);
  }
  models_.push_back(model_of(pool));
}

void Nvmet::dismantle_all() const {
  for (const fs::path& subsystem : entries_of(in_top("subsystems"))) {
    if (std::ranges::count(models_, read_attribute(subsystem / "attr_model")) != 0) dismantle(subsystem);
  }
}

void Nvmet::add(const Subsystem& subsystem) {
  const base::Namespace& names = subsystem.names;
  const Volume& volume = *subsystem.volume;
  const fs::path folder = in_top("subsystems", names.subsystem);
  const fs::path host = in_top("hosts", names.host);
  const fs::path space = folder / "namespaces/1";
  check(mkdir(folder.c_str(), S_IRWXU) == 0, "a subsystem");
  try {
    write_attribute(folder / "attr_model", model_of(volume.pool));
    write_attribute(folder / "attr_serial", volume.serial);
    check((mkdir(host.c_str(), S_IRWXU) == 0 || errno == EEXIST) &&
              symlink(host.c_str(), (folder / "allowed_hosts" / names.host).c_str()) == 0,
          "a host");
    if (!names.key.empty()) {
      // Every user may read it otherwise.
      check(chmod((host / "dhchap_key").c_str(), S_IRUSR | S_IWUSR) == 0, "dhchap_key");
      write_attribute(host / "dhchap_key", names.key);
    }

    const auto [device, path] = make_loop_device(volume);
    check(mkdir(space.c_str(), S_IRWXU) == 0, "a namespace");
    write_attribute(space / "device_path", path);
    write_attribute(space / "device_uuid", to_text(volume.uuid));
    write_attribute(space / "enable", "1");
    for (const base::Rail& rail : rails_)
      check(symlink(folder.c_str(), (port_for(rail) / "subsystems" / names.subsystem).c_str()) == 0,
            "a port to listen");
  } catch (...) {
    dismantle(folder);
    throw;
  }
}

}  // namespace

std::unique_ptr<Target> open_nvmet(const base::Config& config) { return std::make_unique<Nvmet>(config); }

}  // namespace weft::nvme
