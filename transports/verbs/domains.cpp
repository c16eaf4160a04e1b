#include "transports/verbs/domains.hpp"

#include "transports/verbs/session.hpp"

namespace weft::verbs {

struct Domains::Opened {
  explicit Opened(ibv_device* adapter) : device(open_device(adapter)), domain(open_domain(device.get())) {
    const Buffers trial(domain.get(), Session::buffer_bytes);
  }

  Device device;
  Domain domain;
};

ibv_pd* Domains::of(ibv_device* adapter) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Opened>& opened = domains_[adapter];
  if (!opened) opened = std::make_shared<Opened>(adapter);
  return opened->domain.get();
}

}  // namespace weft::verbs
