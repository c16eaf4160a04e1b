// The cost model of docs/verbs.md, in nanoseconds.
#pragma once

#include <cstdint>

#include "base/config.hpp"
#include "transports/program/wire.hpp"

namespace weft::verbs {

class Costs {
 public:
  explicit Costs(const base::VerbsConfig& config) noexcept
      : work_request_(static_cast<double>(config.work_request.count())),
        message_(static_cast<double>(config.message.count())),
        registration_(static_cast<double>(config.registration.count())),
        copy_(1e9 / static_cast<double>(config.copy_bytes_per_s)),
        registered_byte_(1e9 / static_cast<double>(config.registration_bytes_per_s)) {}

  /// Whether a work request for each block is cheaper than requests that the server unpacks.
  bool prefers_list(std::uint64_t blocks, std::uint64_t bytes) const noexcept {
    const std::uint64_t messages = bytes / program::wire::frame_bytes + 1;
    return blocks <= 1 || static_cast<double>(blocks) * work_request_ <=
                              static_cast<double>(messages) * message_ + static_cast<double>(bytes) * copy_;
  }

  /// Whether registering a buffer for one transfer is cheaper than copying it.
  bool prefers_registering(std::uint64_t bytes) const noexcept {
    return registration_ <= static_cast<double>(bytes) * (copy_ - registered_byte_);
  }

 private:
  double work_request_;
  double message_;
  double registration_;
  double copy_;
  double registered_byte_;
};

}  // namespace weft::verbs
