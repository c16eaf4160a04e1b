#include "adapters/libfabric/counter.hpp"

namespace weft::provider {

template <auto which>
std::uint64_t Counter::read(fid_cntr* counter) noexcept {
  Counter& self = of(counter);
  const Domain::Lock lock(self.domain());
  guarded([&] { return int{self.domain().progress()}; });
  return self.read_.*which = self.seen_.*which = self.counts_.*which;
}

template <auto which, bool adds>
int Counter::change(fid_cntr* counter, std::uint64_t value) noexcept {
  return enter(counter, [&](Counter& self) {
    self.counts_.*which = value + (adds ? self.counts_.*which : 0);
    if (!adds) self.read_.*which = value;
    self.wake();
    return 0;
  });
}

constinit fi_ops_cntr Counter::calls{.size = sizeof(fi_ops_cntr),
                                     .read = read<&Counts::successes>,
                                     .readerr = read<&Counts::errors>,
                                     .add = change<&Counts::successes, true>,
                                     .set = change<&Counts::successes, false>,
                                     .wait = wait,
                                     .adderr = change<&Counts::errors, true>,
                                     .seterr = change<&Counts::errors, false>};

// MPICH asks for any kind of wait, and only ever polls. So only an explicit descriptor makes senders pay.
Counter::Counter(Domain& domain, const fi_cntr_attr& attributes, void* context)
    : Member(domain, FI_CLASS_CNTR, context), Waitable(attributes.wait_obj == FI_WAIT_FD) {
  ops = &calls;
  const Domain::Lock lock(domain);
  domain.add(*this);
}

Counter::~Counter() {
  const Domain::Lock lock(domain());
  domain().remove(*this);
}

// An error that the caller has not read ends the wait, also one from before it.
int Counter::wait(fid_cntr* counter, std::uint64_t threshold, int timeout_ms) noexcept {
  return guarded([&] {
    Counter& self = of(counter);
    int result = -FI_ETIMEDOUT;
    self.block(timeout_ms, [&] {
      const Domain::Lock lock(self.domain());
      if (self.counts_.successes >= threshold) {
        result = 0;
      } else if (self.counts_.errors > self.read_.errors) {
        result = -FI_EAVAIL;
      }
      return result != -FI_ETIMEDOUT;
    });
    return result;
  });
}

bool Counter::advance() {
  const Domain::Lock lock(domain());
  return domain().progress();
}

bool Counter::may_sleep() {
  const Domain::Lock lock(domain());
  return domain().may_sleep() && std::exchange(seen_, counts_) == counts_;
}

}  // namespace weft::provider
