// WEFT_STATS: the bytes that this process's endpoints have carried, printed when it exits.
#pragma once

#include <mutex>
#include <set>

#include "runtime/birth.hpp"
#include "transports/courier/courier.hpp"

namespace weft::provider {

/// Thread-safe.
class Statistics {
 public:
  static Statistics& get();

  /// It counts until it is settled, which keeps its last figures.
  void add(const courier::Traffic& traffic);
  void settle(const courier::Traffic& traffic) noexcept;

 private:
  Statistics() = default;
  void print();

  const runtime::Birth birth_;
  std::mutex mutex_;
  std::set<const courier::Traffic*> open_;
  courier::Traffic settled_;
};

}  // namespace weft::provider
