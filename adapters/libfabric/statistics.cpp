#include "adapters/libfabric/statistics.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace weft::provider {
namespace {

void accumulate(courier::Traffic& total, const courier::Traffic& part) noexcept {
  for (std::size_t way = 0; way < courier::way_count; ++way) {
    total.sent[way] += part.sent[way];
    total.received[way] += part.received[way];
  }
}

}  // namespace

// It is never destroyed, since an endpoint may be closed by a later handler.
Statistics& Statistics::get() {
  static Statistics* const statistics = [] {
    std::atexit([] { get().print(); });
    return new Statistics;
  }();
  return *statistics;
}

void Statistics::add(const courier::Traffic& traffic) {
  const std::scoped_lock lock(mutex_);
  open_.insert(&traffic);
}

void Statistics::settle(const courier::Traffic& traffic) noexcept {
  const std::scoped_lock lock(mutex_);
  open_.erase(&traffic);
  accumulate(settled_, traffic);
}

void Statistics::print() {
  if (birth_.inherited()) return;
  const std::scoped_lock lock(mutex_);
  courier::Traffic total = settled_;
  for (const courier::Traffic* traffic : open_) accumulate(total, *traffic);
  const auto by_way = [](const auto& bytes) {
    return fmt::format("ring={} single_copy={} verbs={} fabric={}", bytes[0], bytes[1], bytes[2], bytes[3]);
  };
  // In one piece, so that the lines of a job's processes do not mix.
  std::fputs(fmt::format("weft: process {} sent bytes {}; received {}\n", getpid(), by_way(total.sent),
                         by_way(total.received))
                 .c_str(),
             stderr);
}

}  // namespace weft::provider
