#include "transports/fabric/library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/shared_library.hpp"

namespace weft::fabric {
namespace {

constexpr const char* soname = "libfabric.so.1";
constexpr const char* cleanup_variable = "FI_AV_REMOVE_CLEANUP";
// Over tcp, rxm fills 4,096 receive buffers for each endpoint unless it is given the default that fi_rxm(7)
// states. That is most of the memory and time that a link takes to open, as it must when a region moves.
constexpr const char* receives_variable = "FI_OFI_RXM_MSG_RX_SIZE";
constexpr const char* documented_receives = "128";
// rxm frees a connection before it reads that connection's last completions, and then posts their buffers on
// it again. A shared receive queue outlives the connection, and takes them instead.
constexpr const char* sharing_variable = "FI_OFI_RXM_USE_SRX";

// The kernel's software adapters keep the completions of a destroyed queue pair. A driver that discards them,
// as mlx5 does, needs no shared queue, and one would lose a buffer with each.
bool has_software_adapter() noexcept {
  return access("/sys/module/rdma_rxe", F_OK) == 0 || access("/sys/module/siw", F_OK) == 0;
}

// libinfinipath and libpsm2, which Debian's libfabric links, take these signals as they load.
class HandlersKept {
 public:
  HandlersKept() noexcept {
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], nullptr, &handlers_[i]);
  }
  HandlersKept(const HandlersKept&) = delete;
  HandlersKept& operator=(const HandlersKept&) = delete;
  ~HandlersKept() {
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &handlers_[i], nullptr);
  }

 private:
  static constexpr std::array signals{SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM};

  std::array<struct sigaction, signals.size()> handlers_{};
};

template <class Function>
void resolve(const base::SharedLibrary& library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(library.find(name));
}

Library load() {
  Library::prepare();
  const HandlersKept kept;
  const base::SharedLibrary handle(soname, "libfabric1", Errc::no_path);
  Library library{};
  resolve(handle, "fi_getinfo", library.getinfo);
  resolve(handle, "fi_dupinfo", library.dupinfo);
  resolve(handle, "fi_freeinfo", library.freeinfo);
  resolve(handle, "fi_fabric", library.fabric);
  resolve(handle, "fi_strerror", library.strerror);
  resolve(handle, "fi_version", library.version);
  const char* const cleanup = std::getenv(cleanup_variable);
  library.removal_disconnects = cleanup != nullptr && std::string_view(cleanup) == "1";
  return library;
}

}  // namespace

void Library::prepare() noexcept {
  // libfabric reads these variables once, as it starts, and the application may have started it already.
  [[maybe_unused]] static const bool set =
      dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) == nullptr &&
      base::set_variable(cleanup_variable, "1", base::IfSet::keep) &&
      base::set_variable(receives_variable, documented_receives, base::IfSet::keep);
  // This one it reads for each endpoint.
  [[maybe_unused]] static const bool shared =
      has_software_adapter() && base::set_variable(sharing_variable, "1", base::IfSet::keep);
}

const Library& Library::get() {
  static const Library library = load();
  return library;
}

void check(long result, std::string_view action) {
  if (result >= 0) return;
  const char* const cure = result == -FI_EMFILE ? "; raise the limit with `ulimit -n`" : "";
  base::fail(Errc::no_path, "cannot {}: {}{}", action, Library::get().strerror(static_cast<int>(-result)),
             cure);
}

void InfoFree::operator()(fi_info* info) const noexcept { Library::get().freeinfo(info); }

}  // namespace weft::fabric
