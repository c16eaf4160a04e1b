#include "transports/verbs/domains.hpp"

#include "transports/verbs/session.hpp"

namespace weft::verbs {

ibv_pd* Domains::of(ibv_context* device) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = domains_.find(device); found != domains_.end()) return found->second.get();
  Domain domain = open_domain(device);
  { const Buffers trial(domain.get(), Session::buffer_bytes); }
  return domains_.emplace(device, std::move(domain)).first->second.get();
}

}  // namespace weft::verbs
