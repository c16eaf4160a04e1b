#include "transports/fabric/survey.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "transports/fabric/provider.hpp"

namespace weft::fabric {
namespace {

std::string objection_to(std::string_view provider) {
  const std::string_view core = core_of(provider);
  const std::string cure = "; it is used only if FI_PROVIDER or fabric.provider names it";
  if (core == "shm" || core == "sm2") return "it does not enforce keys" + cure;
  if (core == "sockets" || provider.ends_with(";ofi_rxd")) return "it is slower than tcp" + cure;
  return {};
}

}  // namespace

// FI_PROVIDER lists the providers to use, or after a caret those not to. A list with weft is the
// application's.
bool is_asked_for(const base::FabricConfig& config) {
  const char* const filter = std::getenv("FI_PROVIDER");
  return !config.provider.empty() ||
         (filter != nullptr && *filter != '\0' && *filter != '^' &&
          std::ranges::count(base::words_of(base::folded(filter)), own_provider) == 0);
}

std::vector<Verdict> survey(const base::FabricConfig& config) {
  std::vector<Verdict> verdicts;
  const Info found = find_endpoints(config.provider, {}, config.strict_registration);
  for (const fi_info* info = found.get(); info != nullptr; info = info->next) {
    const std::string name = info->fabric_attr->prov_name;
    if (name != own_provider && std::none_of(verdicts.begin(), verdicts.end(),
                                             [&](const Verdict& v) { return v.provider == name; })) {
      verdicts.push_back({name, objection_to(name)});
    }
  }
  std::stable_partition(verdicts.begin(), verdicts.end(),
                        [](const Verdict& v) { return v.objection.empty(); });
  if (is_asked_for(config)) {
    for (Verdict& verdict : verdicts) verdict.objection.clear();
  }
  return verdicts;
}

}  // namespace weft::fabric
