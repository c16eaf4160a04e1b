#include "transports/courier/ring.hpp"

#include "base/error.hpp"
#include "base/secret.hpp"

namespace weft::courier {

Ring::Ring(RingMemory memory, bool spans_hosts, Wake wake) noexcept
    : start_(memory.bytes.data() + sizeof(Header)),
      end_(memory.bytes.data() + memory.bytes.size()),
      at_(start_),
      spans_hosts_(spans_hosts),
      wake_(std::move(wake)),
      owner_(std::move(memory.owner)) {}

// A record and the end that it skips always fit beside what the reader has not yet reported.
RingWriter::RingWriter(RingMemory memory, std::size_t size_bytes, bool spans_hosts, Wake wake)
    : Outlet(Way::ring, size_bytes / 4), Ring(std::move(memory), spans_hosts, std::move(wake)) {
  static_assert(min_bytes / 4 >= least_payload_bytes);
  end_ = start_ + (size_bytes - sizeof(Header));
  limit_ = capacity();
  salt_ = base::random_u64() | std::uint64_t{1} << 63;
  header().writer.size_bytes = size_bytes;
  header().writer.salt = salt_;
  // The zeros too, which may still be in this host's cache.
  evict(&header(), size_bytes);
}

RingWriter::~RingWriter() { header().writer.closed = 1; }

bool RingWriter::make_room(std::size_t size) noexcept {
  const std::size_t skipped = size > left() ? left() : 0;
  if (position_ + skipped + size > limit_) {
    evict(&header().consumed, 1);
    // Pairs with the store in RingReader::report.
    limit_ = header().consumed.load(std::memory_order_acquire) + capacity();
    if (position_ + skipped + size > limit_) return false;
  }
  if (skipped != 0) publish(position_ | wrap_mark, skipped);
  return true;
}

// The exchange is also the fence between the stamp and this look, which RingReader::may_sleep mirrors.
void RingWriter::rouse() {
  if (header().reader_state.exchange(awake) == asleep) wake();
}

bool RingWriter::ask_for_room() noexcept {
  if (spans_hosts()) return false;
  header().writer_waits = 1;
  return header().consumed + capacity() == limit_;
}

RingReader::RingReader(RingMemory memory, bool spans_hosts, Wake wake)
    : Ring(std::move(memory), spans_hosts, std::move(wake)) {
  const std::size_t mapped_bytes = capacity() + sizeof(Header);
  if (mapped_bytes < min_bytes) base::fail(Errc::malformed, "the peer's ring is too small");
  evict(&header(), sizeof(Header));
  const std::uint64_t size = header().writer.size_bytes;
  if (size < min_bytes || size > mapped_bytes || size % mapped::line_bytes != 0)
    base::fail(Errc::malformed, "the peer's ring does not show in its memory");
  end_ = start_ + (size - sizeof(Header));
  salt_ = header().writer.salt;
}

bool RingReader::may_sleep() noexcept {
  header().reader_state.exchange(asleep);
  return !has_record();
}

void RingReader::report() {
  header().consumed = reported_ = position_;
  evict(&header().consumed, 1);
  if (header().writer_waits != 0 && header().writer_waits.exchange(0) != 0) wake();
}

}  // namespace weft::courier
