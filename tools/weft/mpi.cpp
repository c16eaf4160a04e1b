#include "tools/weft/mpi.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "tools/weft/child.hpp"
#include "tools/weft/preload.hpp"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

// What the user has set stands.
constexpr std::pair<const char*, const char*> settings[] = {
    {"OMPI_MCA_pml", "cm"},
    {"OMPI_MCA_mtl", "ofi"},
    {"OMPI_MCA_btl", "self,ofi"},
    {"OMPI_MCA_opal_common_ofi_provider_include", "weft"},
    {"OMPI_MCA_osc", "^ucx"},
    // Below that of osc/sm, which takes the windows that MPI allocates on one host. Open MPI 4.1's osc/rdma
    // crashes on those, over any network.
    {"OMPI_MCA_osc_rdma_priority", "90"},
    {"MPIR_CVAR_CH4_NETMOD", "ofi"},
    // Or MPICH keeps the traffic within a host to itself.
    {"MPIR_CVAR_NOLOCAL", "1"},
};

// The list must also have the providers that carry weft between hosts. MPICH takes the most capable.
void allow_provider(const base::FabricConfig& fabric) {
  const char* const given = std::getenv("FI_PROVIDER");
  std::string list = given == nullptr ? "" : std::string(base::trimmed(given));
  if (list.starts_with('^') || std::ranges::count(base::words_of(base::folded(list)), "weft") != 0) return;
  if (list.empty())
    list = fabric.provider.empty() ? "tcp" : fabric.provider.substr(0, fabric.provider.find(';'));
  export_variable("FI_PROVIDER", "weft," + list);
}

bool is_open_mpi(const std::string& launcher) {
  std::error_code unknown;
  const fs::path file = fs::canonical(find_program(launcher), unknown);
  return file.filename() == "orterun" ||
         (file.filename() == "mpirun" && fs::exists(file.parent_path() / "ompi_info", unknown));
}

}  // namespace

void select_provider(const base::Config& config, std::vector<std::string>& command) {
  const fs::path folder = fs::path(base::installed_library("libweft-fi.so")).parent_path();
  if (folder.native().find(':') != std::string::npos) {
    base::fail(Errc::unsupported, "libfabric cannot be given {}; install weft in a folder with no `:`",
               folder.native());
  }
  prepend_to_variable("FI_PROVIDER_PATH", folder);
  allow_provider(config.fabric);
  for (const auto& [name, value] : settings) export_variable(name, value, base::IfSet::keep);

  // Other launchers pass on every variable.
  if (!is_open_mpi(command.front())) return;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("FI_") || text.starts_with("WEFT_"))
      command.insert(command.begin() + 1, {"-x", std::string(text.substr(0, text.find('=')))});
  }
}

}  // namespace weft::cli
