// Records that share the frames of a carrier.
#pragma once

#include <map>

#include "base/units.hpp"
#include "transports/courier/carrier.hpp"
#include "transports/courier/outlet.hpp"

namespace weft::courier {

/// Records follow it, each at a multiple of 8.
struct FrameHeader {
  std::uint64_t session;  ///< random, and told only on the tether
  std::uint64_t sequence;
};
static_assert(sizeof(FrameHeader) == 16);

constexpr std::size_t framed_bytes(std::size_t payload_bytes) noexcept {
  return sizeof(Record) + base::round_up(payload_bytes, 8);
}

class FrameWriter final : public Outlet {
 public:
  FrameWriter(std::unique_ptr<Route> route, std::uint64_t session) noexcept;

  std::byte* reserve(std::size_t payload_bytes) noexcept override;
  void commit(const Record& record) noexcept override;
  bool flush() noexcept override;

  Route& route() const noexcept { return *route_; }
  std::uint64_t frames_sent() const noexcept { return header_.sequence; }

 private:
  const std::unique_ptr<Route> route_;
  FrameHeader header_;
  std::size_t used_ = sizeof(FrameHeader);
};

/// Puts one session's frames in order.
class FrameReader {
 public:
  /// Gives `take` each record whose turn has come. False if something is malformed, or `take` says so.
  template <class Take>
  bool read(std::uint64_t sequence, std::span<const std::byte> records, Take take) {
    if (sequence != next_) {
      return sequence - next_ < max_early &&
             early_.try_emplace(sequence, records.begin(), records.end()).second;
    }
    bool sound = unpack(records, take);
    for (++next_; !early_.empty() && early_.begin()->first == next_; ++next_)
      sound = sound && unpack(early_.extract(early_.begin()).mapped(), take);
    return sound;
  }

  std::uint64_t frames_read() const noexcept { return next_; }

 private:
  static constexpr std::uint64_t max_early = 1 << 16;

  template <class Take>
  static bool unpack(std::span<const std::byte> records, Take take) {
    while (!records.empty()) {
      Record record{};
      if (records.size() < sizeof record) return false;
      std::memcpy(&record, records.data(), sizeof record);
      const std::size_t size = framed_bytes(record.size_bytes);
      if (size > records.size() || !take(record, records.data() + sizeof record)) return false;
      records = records.subspan(size);
    }
    return true;
  }

  std::uint64_t next_ = 0;
  std::map<std::uint64_t, std::vector<std::byte>> early_;
};

}  // namespace weft::courier
