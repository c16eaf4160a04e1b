#include "transports/mirror/intake.hpp"

#include <cstring>

namespace weft::mirror {

namespace wire = program::wire;

bool Intake::advance() {
  Mark last = 0;
  for (std::size_t wanted = 0; !malformed_ && stream_.receive(wanted);) wanted = apply_frames(last);
  if (last != 0) {
    promised_until_ = Clock::now() + promise_time;
    stream_.write(bytes_of(last));
  }
  stream_.flush();
  return last != 0;
}

std::size_t Intake::apply_frames(Mark& last) {
  for (Frame frame{};;) {
    wire::Reader reader(stream_.unread());
    if (!reader.read(&frame)) return sizeof frame;
    malformed_ = frame.version != wire_version || frame.size_bytes > max_frame_bytes;
    const std::byte* const entries = reader.take(frame.size_bytes);
    if (malformed_ || entries == nullptr) return sizeof frame + frame.size_bytes;
    malformed_ = !apply({entries, frame.size_bytes});
    if (malformed_) return 0;
    last = frame.mark;
    stream_.consume(reader.used());
  }
}

bool Intake::apply(program::Range entries) {
  wire::Reader reader(entries);
  for (Entry entry{}; reader.read(&entry);) {
    const std::byte* const bytes = reader.take(entry.length);
    if (bytes == nullptr) return false;
    wire::Reader body({bytes, entry.length});
    if (entry.kind == Entry::Kind::put) {
      if (memory_.bounds.check(entry.offset, entry.length, true) != WEFT_OK) return false;
      std::memcpy(memory_.base + entry.offset, bytes, entry.length);
    } else if (entry.kind == Entry::Kind::persist) {
      std::uint64_t size = 0;
      if (!body.read(&size) || program::persist(memory_, entry.offset, size) != WEFT_OK) return false;
    } else {
      wire::Once once{};
      if (entry.kind != Entry::Kind::receipt || !body.read(&once) || body.left() < sizeof(wire::Answer))
        return false;
      receipts_.keep(once, {bytes + sizeof once, body.left()}, Clock::now());
    }
  }
  return reader.left() == 0;
}

}  // namespace weft::mirror
