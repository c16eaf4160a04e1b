// The host's side of NVMe/TCP.
#include "transports/nvme/host/wire.hpp"
#include "transports/nvme/ring.hpp"
#include "transports/nvme/stream.hpp"
#include "transports/tether/socket.hpp"

namespace weft::nvme {
namespace {

using pdu::Header;
using pdu::Objection;
using pdu::Type;

base::Fd dial(const base::Rail& rail) {
  base::Fd socket = tether::Address(rail).dial();
  if (!socket) throw Error(Errc::peer_lost, base::system_reason(errno));
  return socket;
}

class TcpWire final : public Wire {
 public:
  explicit TcpWire(const WireOptions& options)
      : options_(options),
        memory_(mapped::Mapping::anonymous(options.memory_bytes)),
        stream_(dial(options.rail), Stream::Side::host) {
    stream_.send(pdu::Greeting{.header = {Type::request}, .digests = digests()});
  }

  bool is_connected() override;
  std::span<std::byte> memory() const noexcept override { return memory_.bytes(); }
  void post(const Command& command, std::span<std::byte> data) noexcept override;
  bool flush() noexcept override;
  std::span<const Completion> poll(bool& heard) noexcept override;
  const Fault& fault() const noexcept override { return stream_.fault(); }
  Sleep prepare_to_sleep() noexcept override {
    return stream_.sent() == stream_.queued() && unsent_.empty() ? Sleep::until_readable : Sleep::briefly;
  }
  int wait_fd() const noexcept override { return stream_.socket(); }

 private:
  struct Exchange {
    enum class State { idle, posted, sent, sending_data };

    State state = State::idle;
    Command command;
    std::span<std::byte> data;
    std::size_t moved = 0;
    std::size_t asked = 0;  ///< of the data that it sends, by the target
    std::uint16_t tag = 0;
    std::uint64_t mark = 0;  ///< what the stream has sent when it is done with the data

    bool brings_large() const noexcept { return data.size() >= Stream::large_bytes && !command.sends_data(); }
    /// The length of this one is only the room for a message.
    bool may_bring_less() const noexcept {
      return command.opcode == fabrics::opcode && command.fabrics_type() == fabrics::auth_receive;
    }
  };

  std::uint8_t digests() const noexcept {
    return (options_.header_digests ? Header::header_digest : 0) |
           (options_.data_digests ? Header::data_digest : 0);
  }
  void send_next(Exchange& exchange) noexcept;
  Exchange* awaiting(std::uint16_t id) noexcept;
  void on_header() noexcept;
  void on_ready(const pdu::Transfer& ready) noexcept;
  void on_data_header(const pdu::Transfer& transfer) noexcept;
  void on_data() noexcept;
  void complete(const Completion& completion) noexcept;

  const WireOptions options_;
  const mapped::Mapping memory_;
  Stream stream_;
  std::size_t max_data_bytes_ = 0;
  Ring unsent_;
  std::size_t large_reads_ = 0;
  pdu::Transfer arriving_{};
  std::size_t completed_ = 0;
  std::array<Completion, max_depth> completions_;
  std::array<Exchange, max_depth> exchanges_;
};

bool TcpWire::is_connected() {
  stream_.flush();
  stream_.fill(true);
  const bool greeted = stream_.next() == Stream::Event::header;
  const auto greeting = greeted ? stream_.header<pdu::Greeting>() : pdu::Greeting{};
  if (greeted) {
    stream_.agree(greeting);
    if (greeting.header.type != Type::response || greeting.limit < 4096 ||
        (greeting.digests & ~digests()) != 0)
      stream_.refuse(Objection::invalid_field, "it has not answered the greeting with a valid one");
    max_data_bytes_ = greeting.limit & ~3U;
  }
  if (fault()) throw Error(fault().code(), fault().text());
  if (greeted && greeting.digests != digests())
    base::fail(Errc::unsupported, "it declines digests; enable them there, or do without");
  return greeted;
}

void TcpWire::post(const Command& command, std::span<std::byte> data) noexcept {
  Exchange& exchange = exchanges_[command.id] = {Exchange::State::posted, command, data};
  large_reads_ += exchange.brings_large();
  unsent_.push(command.id);
}

void TcpWire::send_next(Exchange& exchange) noexcept {
  Command& command = exchange.command;
  if (exchange.state == Exchange::State::posted) {
    const std::size_t room = command.opcode == fabrics::opcode ? admin_capsule_bytes : options_.capsule_bytes;
    const bool inside = command.sends_data() && !exchange.data.empty() && exchange.data.size() <= room;
    command.data = {.length = static_cast<std::uint32_t>(exchange.data.size()),
                    .type = inside ? DataBlock::in_capsule : DataBlock::by_transport};
    exchange.moved = exchange.asked = inside ? exchange.data.size() : 0;
    stream_.send(pdu::Capsule{.command = command}, exchange.data.first(exchange.moved));
  } else {
    const std::span part =
        exchange.data.subspan(exchange.moved, std::min(exchange.asked - exchange.moved, max_data_bytes_));
    const bool last = exchange.moved + part.size() == exchange.asked;
    stream_.send(pdu::Transfer{{Type::host_data, last ? Header::last : Header::Flag{}},
                               command.id,
                               exchange.tag,
                               static_cast<std::uint32_t>(exchange.moved),
                               static_cast<std::uint32_t>(part.size())},
                 part);
    exchange.moved += part.size();
    if (!last) return;
  }
  exchange.state = Exchange::State::sent;
  exchange.mark = stream_.queued();
  unsent_.pop();
}

bool TcpWire::flush() noexcept {
  while (!unsent_.empty() && stream_.has_room()) send_next(exchanges_[unsent_.front()]);
  return stream_.flush();
}

std::span<const Completion> TcpWire::poll(bool& heard) noexcept {
  completed_ = 0;
  if (!stream_.fill(large_reads_ != 0)) return {};
  heard = true;
  for (Stream::Event event{}; (event = stream_.next()) != Stream::Event::none;)
    event == Stream::Event::header ? on_header() : on_data();
  return std::span(completions_).first(completed_);
}

// A target that answers what it has not received would leave the stream with a buffer that is not ours.
TcpWire::Exchange* TcpWire::awaiting(std::uint16_t id) noexcept {
  if (id < exchanges_.size() && exchanges_[id].state == Exchange::State::sent &&
      exchanges_[id].mark <= stream_.sent())
    return &exchanges_[id];
  stream_.refuse(Objection::out_of_sequence, "it has answered a command that is not waiting for that");
  return nullptr;
}

void TcpWire::on_header() noexcept {
  switch (stream_.header().type) {
    case Type::completion: return complete(stream_.header<pdu::Answer>().completion);
    case Type::ready: return on_ready(stream_.header<pdu::Transfer>());
    case Type::target_data: return on_data_header(stream_.header<pdu::Transfer>());
    default: return stream_.refuse(Objection::out_of_sequence, "it has sent a second greeting");
  }
}

void TcpWire::on_ready(const pdu::Transfer& ready) noexcept {
  Exchange* const exchange = awaiting(ready.command);
  if (exchange == nullptr) return;
  if (!exchange->command.sends_data() || ready.offset != exchange->moved || ready.length == 0 ||
      ready.length > exchange->data.size() - exchange->moved) {
    return stream_.refuse(Objection::out_of_range, "it has asked for data that the command does not have");
  }
  exchange->state = Exchange::State::sending_data;
  exchange->asked += ready.length;
  exchange->tag = ready.tag;
  unsent_.push(ready.command);
}

void TcpWire::on_data_header(const pdu::Transfer& transfer) noexcept {
  Exchange* const exchange = awaiting(transfer.command);
  if (exchange == nullptr) return;
  if (exchange->command.sends_data() || transfer.offset != exchange->moved || transfer.length == 0 ||
      transfer.length != stream_.data_bytes() || transfer.length > exchange->data.size() - exchange->moved) {
    return stream_.refuse(Objection::out_of_range, "it has sent data that the command did not ask for");
  }
  stream_.deliver_to(&exchange->data[exchange->moved]);
  exchange->moved += transfer.length;
  arriving_ = transfer;
}

void TcpWire::on_data() noexcept {
  if (!stream_.data_is_intact())
    return stream_.refuse(Objection::invalid_field, "data has come with a wrong digest",
                          Fault::Kind::corrupted);
  if ((arriving_.header.flags & Header::success) != 0) complete({.id = arriving_.command});
}

void TcpWire::complete(const Completion& completion) noexcept {
  Exchange* const exchange = awaiting(completion.id);
  if (exchange == nullptr) return;
  if (completion.succeeded() && exchange->moved != exchange->data.size() && !exchange->may_bring_less())
    return stream_.refuse(Objection::out_of_sequence, "it has completed a command without all of its data");
  large_reads_ -= exchange->brings_large();
  exchange->state = Exchange::State::idle;
  completions_[completed_++] = completion;
}

}  // namespace

std::unique_ptr<Wire> open_tcp_wire(const WireOptions& options) {
  if (options.header_digests || options.data_digests) Stream::prepare_digests();
  return std::make_unique<TcpWire>(options);
}

}  // namespace weft::nvme
