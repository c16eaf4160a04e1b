#include "transports/courier/frames.hpp"

namespace weft::courier {

FrameWriter::FrameWriter(std::unique_ptr<Route> route, std::uint64_t session) noexcept
    : Outlet(route->carrier().way,
             route->carrier().frame_bytes - sizeof(FrameHeader) - sizeof(Record) - sizeof(Access)),
      route_(std::move(route)),
      header_{session, 0} {}

std::byte* FrameWriter::reserve(std::size_t payload_bytes) noexcept {
  if (used_ + framed_bytes(payload_bytes) > route_->carrier().frame_bytes && !flush()) return nullptr;
  std::byte* const frame = route_->frame();
  return frame == nullptr ? nullptr : frame + used_ + sizeof(Record);
}

void FrameWriter::commit(const Record& record) noexcept {
  std::memcpy(route_->frame() + used_, &record, sizeof record);
  used_ += framed_bytes(record.size_bytes);
}

bool FrameWriter::flush() noexcept {
  if (used_ == sizeof header_) return true;
  std::memcpy(route_->frame(), &header_, sizeof header_);
  if (route_->send(used_) != Attempt::taken) return false;
  ++header_.sequence;
  used_ = sizeof header_;
  return true;
}

}  // namespace weft::courier
