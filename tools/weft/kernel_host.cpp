// Also weft connect-args.
#include "tools/weft/kernel_host.hpp"

#include <fcntl.h>

#include <cstdio>
#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/client/client.hpp"
#include "tools/weft/files.hpp"
#include "transports/nvme/host/choice.hpp"
#include "transports/nvme/names.hpp"
#include "transports/tether/socket.hpp"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto longest_scan = 30s;

/// By the kernel's name for it. A switch has no value.
struct Option {
  std::string name;
  std::string value{};
};

/// A shell or the kernel splits the line that it stands in, for root.
const std::string& plain_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(".:-_+/=").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!std::all_of(text.begin(), text.end(), is_plain))
    base::fail(Errc::malformed, "the region's agent has given a name or a key that a shell would misread");
  return text;
}

std::vector<Option> options_for(const base::Config& config, const std::string& name) {
  const auto client = control::connect_to_service(config, {});
  base::Descriptor descriptor;
  try {
    descriptor = client->attach_kernel(name);
  } catch (const Error& error) {
    const base::Striping striping =
        error.code() == Errc::not_found ? client->striping_of(name) : base::Striping();
    if (striping.count == 1) throw;
    base::fail(Errc::unsupported, "the region is striped; connect each stripe, from {} on",
               base::cited(striping.name_of(name, 0)));
  }
  const base::Copy copy = nvme::as_configured(descriptor.extents.at(0).copies.at(0), config.nvme);
  const base::Namespace& names = copy.space.value();
  const bool rdma = copy.rails.front().kind == base::Rail::Kind::nvme_rdma;
  const tether::Address address(copy.rails.front());
  std::vector<Option> options{{"transport", rdma ? "rdma" : "tcp"},
                              {"traddr", address.host()},
                              {"trsvcid", fmt::format("{}", address.port())},
                              {"nqn", plain_word(names.subsystem)},
                              {"hostnqn", plain_word(names.host)},
                              {"hostid", nvme::to_text(nvme::host_id_of(names.host))}};
  if (!names.key.empty()) options.push_back({"dhchap_secret", plain_word(names.key)});
  if (config.nvme.digests && !rdma) options.insert(options.end(), {{"hdr_digest"}, {"data_digest"}});
  return options;
}

/// With multipath, the controller has nvme0c3n1, and the device is nvme0n1.
std::string device_of(const fs::path& controller) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(controller, error)) {
    std::string name = entry.path().filename();
    const std::size_t space = name.rfind('n');
    if (!name.starts_with("nvme") || space == 0) continue;
    if (const std::size_t path = name.find('c'); path < space) name.erase(path, space - path);
    if (base::Fd(::open(("/dev/" + name).c_str(), O_RDONLY | O_CLOEXEC))) return "/dev/" + name;
  }
  return {};
}

}  // namespace

void print_connect_args(const Context& context, const std::string& name) {
  std::string line;
  for (auto [option, value] : options_for(context.service_config(), name)) {
    std::replace(option.begin(), option.end(), '_', '-');
    line += fmt::format("{}--{}{}{}", line.empty() ? "" : " ", option, value.empty() ? "" : "=", value);
  }
  write_stdout(line + '\n');
}

// Not by `nvme connect`, whose command line would show the key to every user.
KernelDisk::KernelDisk(const base::Config& config, const std::string& name) {
  std::string line;
  for (const auto& [option, value] : options_for(config, name))
    line += fmt::format("{}{}{}{}", line.empty() ? "" : ",", option, value.empty() ? "" : "=", value);
  const base::Fd fabrics(::open(control_file, O_RDWR | O_CLOEXEC));
  std::array<char, 128> answer{};
  unsigned instance = 0;
  if (!fabrics || ::write(fabrics.get(), line.data(), line.size()) < 0 ||
      ::read(fabrics.get(), answer.data(), answer.size() - 1) < 0 ||
      std::sscanf(answer.data(), "instance=%u", &instance) != 1) {
    base::fail(Errc::no_path,
               "the kernel cannot connect to {}: {}; see dmesg, and load nvme-tcp or nvme-rdma",
               base::cited(name), base::system_reason(errno));
  }
  controller_ = fmt::format("/sys/class/nvme/nvme{}", instance);
  const auto deadline = std::chrono::steady_clock::now() + longest_scan;
  while ((device_ = device_of(controller_)).empty()) {
    if (std::chrono::steady_clock::now() > deadline) {
      disconnect();
      base::fail(Errc::timed_out, "the kernel has made no device for {}; see dmesg", base::cited(name));
    }
    std::this_thread::sleep_for(10ms);
  }
}

void KernelDisk::disconnect() noexcept { std::ofstream(controller_ / "delete_controller") << '1'; }

}  // namespace weft::cli
