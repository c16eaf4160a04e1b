#include "transports/nvme/host/choice.hpp"

#include "base/error.hpp"
#include "transports/verbs/port.hpp"

namespace weft::nvme {

base::Copy as_configured(base::Copy copy, const base::NvmeConfig& config) {
  using Transport = base::NvmeConfig::Transport;
  std::vector<base::Rail> tcp;
  std::vector<base::Rail> chosen;
  for (const base::Rail& rail : copy.rails) {
    if (rail.kind == base::Rail::Kind::nvme_tcp) tcp.push_back(rail);
    if (rail.kind == base::Rail::Kind::nvme_rdma) chosen.push_back(rail);
  }
  // With nothing else to try, the attempt says best why RDMA is closed.
  if (config.transport == Transport::tcp ||
      (config.transport == Transport::best && !tcp.empty() && !verbs::has_adapters()))
    chosen.clear();
  if (config.transport != Transport::rdma) chosen.insert(chosen.end(), tcp.begin(), tcp.end());
  if (chosen.empty())
    base::fail(Errc::no_path,
               "the region's target has no address that `transport` under [nvme] allows; leave that out");
  copy.rails = std::move(chosen);
  base::Namespace& space = copy.space.value();
  space.header_digests |= config.digests;
  space.data_digests |= config.digests;
  return copy;
}

}  // namespace weft::nvme
