// The I/O commands, on memory or through the disk.
#include "base/log.hpp"
#include "transports/nvme/target/connection.hpp"

namespace weft::nvme::target {
namespace {

using Kind = Disk::Job::Kind;

bool holds(const Volume& volume, std::uint64_t first, std::uint64_t blocks) noexcept {
  const std::uint64_t all = volume.size_bytes / volume.block_bytes;
  return first <= all && blocks <= all - first;
}

bool holds_ranges(const Volume& volume, std::span<const std::byte> ranges) noexcept {
  for (; !ranges.empty(); ranges = ranges.subspan(sizeof(BlockRange))) {
    const auto range = read_as<BlockRange>(ranges);
    if (!holds(volume, range.first, range.blocks)) return false;
  }
  return true;
}

}  // namespace

// Checks all that can be known before the data is there, and makes a job of the command.
Code Connection::admit_io(Slot& slot) const noexcept {
  const Command& command = slot.command;
  const Served& served = *session_.io_subsystem();
  Volume& volume = *served.volume;
  switch (command.opcode) {
    case io::read: slot.kind = Kind::read; break;
    case io::write: slot.kind = Kind::write; break;
    case io::flush: slot.kind = Kind::flush; break;
    case io::write_zeroes: slot.kind = Kind::zero; break;
    case io::dataset_management: slot.kind = Kind::discard; break;
    default: return Code::invalid_opcode;
  }
  if (command.space != space_id && (slot.kind != Kind::flush || command.space != all_namespaces))
    return Code::invalid_namespace;
  if (!served.writable && slot.kind != Kind::read && slot.kind != Kind::flush) return Code::write_protected;

  if (slot.kind == Kind::discard) {
    slot.size = ((command.dword10 & 0xff) + 1) * sizeof(BlockRange);
    if (slot.bytes.size() < slot.size) return Code::wrong_data_length;
  } else if (slot.kind != Kind::flush) {
    if (!holds(volume, command.first_block(), command.blocks())) return Code::out_of_range;
    slot.offset = command.first_block() * volume.block_bytes;
    slot.size = std::uint64_t{command.blocks()} * volume.block_bytes;
    slot.durable = (command.dword12 & io::force_unit_access) != 0;
  }
  const bool moves = slot.kind == Kind::read || slot.kind == Kind::write;
  if (slot.kind != Kind::discard && slot.bytes.size() != (moves ? slot.size : 0))
    return Code::wrong_data_length;

  // With a digest, the data must be checked before it lands, and must not change before it is sent.
  if (moves && volume.segment && !stream_->has_data_digests())
    slot.bytes = {volume.segment->data() + slot.offset, slot.size};
  slot.data = slot.bytes.data();
  slot.volume = &volume;
  return Code::success;
}

void Connection::execute_io(Slot& slot) {
  Volume& volume = *slot.volume;
  if (slot.kind == Kind::discard) {
    if (!holds_ranges(volume, slot.bytes.first(slot.size)))
      return answer(slot, Completion::of(Code::out_of_range));
    // Memory stays committed, so it has nothing to give up.
    if (volume.segment || (slot.command.dword11 & io::deallocate) == 0) return answer(slot, {});
  }
  if (!volume.segment) {
    slot.owner = this;
    disk_.start(slot);
    ++jobs_;
    return;
  }
  std::byte* const place = volume.segment->data() + slot.offset;
  if (slot.kind == Kind::zero) {
    std::memset(place, 0, slot.size);
  } else if (slot.kind != Kind::flush && slot.data != place) {
    slot.kind == Kind::read ? std::memcpy(slot.data, place, slot.size)
                            : std::memcpy(place, slot.data, slot.size);
  }
  answer(slot, {});
}

Connection& Connection::finish(Disk::Job& job) noexcept {
  auto& connection = *static_cast<Connection*>(job.owner);
  Volume& volume = *job.volume;
  if (job.flushes() && job.failure != 0 && !std::exchange(volume.has_lost_writes, true)) {
    base::log(base::LogLevel::error,
              "a volume of the pool {} has lost writes, and none of its flushes succeeds now: {}",
              volume.pool, base::system_reason(job.failure));
  }
  const bool failed = job.failure != 0 || (job.kind == Kind::flush && volume.has_lost_writes);
  const Code code = job.kind == Kind::read ? Code::read_error : Code::write_fault;
  connection.answer(static_cast<Slot&>(job), Completion::of(failed ? code : Code::success));
  if (--connection.jobs_ == 0 && !connection.stream_) --connection.session_.subsystem()->dying_queues;
  return connection;
}

}  // namespace weft::nvme::target
