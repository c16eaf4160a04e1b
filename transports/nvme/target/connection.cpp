// The target's side of NVMe/TCP.
#include "transports/nvme/target/connection.hpp"

namespace weft::nvme::target {

using pdu::Header;
using pdu::Objection;
using pdu::Type;

Connection::Connection(base::Fd socket, Directory& directory, Disk& disk)
    : disk_(disk),
      session_(directory),
      stream_(std::in_place, std::move(socket), Stream::Side::target),
      buffers_(mapped::Mapping::anonymous(max_entries * max_transfer_bytes)) {
  for (auto slot = slots_.rbegin(); slot != slots_.rend(); ++slot) idle_.push(&*slot);
}

void Connection::close() noexcept {
  stream_.reset();
  session_.end();
  if (jobs_ != 0) ++session_.subsystem()->dying_queues;
}

bool Connection::receive() {
  if (!stream_->fill(large_writes_ != 0)) return false;
  for (Stream::Event event{}; (event = stream_->next()) != Stream::Event::none;)
    event == Stream::Event::header ? on_header() : on_data();
  return true;
}

void Connection::on_header() {
  const Type type = stream_->header().type;
  if ((type == Type::request) == std::exchange(greeted_, true))
    return stream_->refuse(Objection::out_of_sequence, "it has not started with exactly one greeting");
  if (type == Type::command) return on_command(stream_->header<pdu::Capsule>().command);
  if (type == Type::host_data) return on_data_header(stream_->header<pdu::Transfer>());
  greet(stream_->header<pdu::Greeting>());
}

void Connection::greet(const pdu::Greeting& greeting) {
  const std::uint8_t digests = greeting.digests & (Header::header_digest | Header::data_digest);
  if (digests != 0) Stream::prepare_digests();
  if (greeting.version == 0 && greeting.alignment < pdu::max_alignment_dwords)
    stream_->send(pdu::Greeting{.header = {Type::response}, .digests = digests, .limit = max_transfer_bytes});
  stream_->agree(greeting);
}

void Connection::on_command(const Command& command) {
  if (max_entries - idle_.size() >= session_.entries())
    return stream_->refuse(Objection::out_of_sequence, "it has sent more commands than its queue holds");
  const std::size_t inside = stream_->data_bytes();
  const std::size_t length = command.data.length;
  if (inside > (session_.queue() == 0 ? admin_capsule_bytes : io_capsule_bytes))
    return stream_->refuse(Objection::too_much_data, "it has sent a capsule with too much data");
  const bool says_inside = command.data.type == DataBlock::in_capsule && length != 0;
  if (inside != (says_inside ? length : 0) ||
      (says_inside && (!command.sends_data() || command.data.address != 0)))
    return stream_->refuse(Objection::invalid_field,
                           "it has sent a capsule whose data is not what its command says");

  if (++head_ >= session_.entries()) head_ = 0;
  Slot& slot = *idle_.pop() = {{}, command};
  slot.bytes =
      buffers_.bytes().subspan(index_of(slot) * max_transfer_bytes, std::min(length, max_transfer_bytes));
  const Code code = length > max_transfer_bytes ? Code::invalid_field
                    : is_io(command)            ? admit_io(slot)
                                                : Code::success;
  slot.completion = Completion::of(code);
  if (inside != 0) return deliver_to(slot);
  if (code != Code::success || length == 0 || !command.sends_data()) return execute(slot);
  slot.wants_data = true;
  large_writes_ += length >= Stream::large_bytes;
  unsent_.push(index_of(slot));
}

void Connection::on_data_header(const pdu::Transfer& transfer) noexcept {
  Slot* const slot = transfer.tag < slots_.size() ? &slots_[transfer.tag] : nullptr;
  if (slot == nullptr || !slot->asked || slot->command.id != transfer.command)
    return stream_->refuse(Objection::out_of_sequence, "it has sent data that was not asked for");
  if (transfer.offset != slot->received || transfer.length == 0 || transfer.length != stream_->data_bytes() ||
      transfer.length > slot->bytes.size() - slot->received) {
    return stream_->refuse(Objection::out_of_range, "it has sent data beyond what was asked for");
  }
  deliver_to(*slot);
}

// A host that dies while it sends tears no block.
void Connection::deliver_to(Slot& slot) noexcept {
  const bool whole_blocks = slot.volume != nullptr && slot.received % slot.volume->block_bytes == 0;
  stream_->deliver_to(&slot.bytes[slot.received], whole_blocks ? slot.volume->block_bytes : 1);
  slot.received += stream_->data_bytes();
  arriving_ = &slot;
}

void Connection::on_data() {
  Slot& slot = *arriving_;
  if (!stream_->data_is_intact()) slot.completion = Completion::of(Code::transport_error);
  if (slot.received != slot.bytes.size()) return;
  large_writes_ -= slot.wants_data && slot.received >= Stream::large_bytes;
  slot.wants_data = slot.asked = false;
  execute(slot);
}

void Connection::execute(Slot& slot) {
  if (!slot.completion.succeeded()) return answer(slot, slot.completion);
  if (slot.volume != nullptr) return execute_io(slot);
  // It came before its queue was admitted.
  if (is_io(slot.command)) return answer(slot, Completion::of(Code::out_of_sequence));
  if (const std::optional<Completion> completion = session_.run(slot.command, slot.bytes))
    return answer(slot, *completion);
  idle_.push(&slot);
}

void Connection::answer(Slot& slot, Completion completion) noexcept {
  slot.completion = completion;
  unsent_.push(index_of(slot));
}

void Connection::send_next(Slot& slot) noexcept {
  const std::uint16_t id = slot.command.id;
  const auto length = static_cast<std::uint32_t>(slot.bytes.size());
  if (slot.wants_data) {
    slot.asked = true;
    return stream_->send(
        pdu::Transfer{{Type::ready}, id, static_cast<std::uint16_t>(index_of(slot)), 0, length});
  }
  Completion completion = slot.completion;
  const bool yields = completion.succeeded() && length != 0 && !slot.command.sends_data();
  // Without flow control, the data of a command can stand for its completion.
  const bool implied = yields && !session_.has_flow_control();
  if (yields) {
    const std::uint8_t flags = Header::last | (implied ? Header::success : 0);
    stream_->send(pdu::Transfer{{Type::target_data, flags}, id, 0, 0, length}, slot.bytes);
  }
  if (!implied) {
    completion.head = session_.has_flow_control() ? head_ : 0xffff;
    completion.queue = session_.queue();
    completion.id = id;
    stream_->send(pdu::Answer{.completion = completion});
  }
  slot.mark = stream_->queued();
  leaving_.push(index_of(slot));
}

void Connection::send() noexcept {
  do {
    for (; !unsent_.empty() && stream_->has_room(); unsent_.pop()) send_next(slots_[unsent_.front()]);
  } while (stream_->flush() && !unsent_.empty());
  for (; !leaving_.empty() && slots_[leaving_.front()].mark <= stream_->sent(); leaving_.pop())
    idle_.push(&slots_[leaving_.front()]);
}

}  // namespace weft::nvme::target
