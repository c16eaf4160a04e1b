// The host's side of NVMe/RDMA. Capsules are sends, and the target reads and writes the data by its key.
#include <optional>

#include "transports/nvme/host/wire.hpp"
#include "transports/tether/socket.hpp"
#include "transports/verbs/buffers.hpp"
#include "transports/verbs/connection.hpp"
#include "transports/verbs/domains.hpp"

namespace weft::nvme {
namespace {

/// What the connection request carries.
struct Greeting {
  std::uint16_t format = 0;
  std::uint16_t queue;
  std::uint16_t receive_entries;
  std::uint16_t depth;
  std::uint16_t controller;
  Reserved<22> reserved{};
};
static_assert(sizeof(Greeting) == 32);

/// The memory that the target has no key to.
struct Capsules {
  std::array<Command, max_depth> commands;
  std::array<Completion, max_depth + 1> completions;
};

// A response can be seen before the completion of its command's send.
constexpr std::uint32_t send_entries = 4 * max_depth;
constexpr unsigned incoming_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

class RdmaWire final : public Wire {
 public:
  RdmaWire(const WireOptions& options, const verbs::Port& port, verbs::Domains& domains);

  bool is_connected() override { return connected_ = connection_.advance(); }
  std::span<std::byte> memory() const noexcept override { return memory_.bytes(); }
  // Registering takes some 30 us, in which this much can be copied.
  std::size_t min_borrowed_bytes() const noexcept override { return std::size_t{128} << 10; }
  bool borrow(std::uint16_t id, std::span<std::byte> data, bool incoming) noexcept override {
    loans_[id] =
        verbs::try_register(domain_, data, incoming ? incoming_access : unsigned{IBV_ACCESS_REMOTE_READ});
    return loans_[id] != nullptr;
  }
  void post(const Command& command, std::span<std::byte> data) noexcept override;
  bool flush() noexcept override;
  std::span<const Completion> poll(bool& heard) noexcept override;
  const Fault& fault() const noexcept override { return fault_; }
  Sleep prepare_to_sleep() noexcept override;
  int wait_fd() const noexcept override { return channel_->fd; }

 private:
  Capsules& capsules() const noexcept { return *reinterpret_cast<Capsules*>(capsules_.bytes().data()); }
  bool post_receive(std::uint64_t slot) noexcept;
  void take(const ibv_wc& work) noexcept;

  const WireOptions options_;
  ibv_pd* const domain_;
  const mapped::Mapping memory_;
  const verbs::Registration registration_;
  const verbs::Buffers capsules_;
  std::array<verbs::Registration, max_depth> loans_;
  const verbs::CompletionChannel channel_;
  const verbs::CompletionQueue queue_;
  verbs::Connection connection_;  // after the memory, which it must let go of first

  Fault fault_;
  bool connected_ = false;
  bool armed_ = false;
  std::optional<ibv_wc> held_;  // taken from the queue, and not yet handled
  std::size_t listed_ = 0;
  std::size_t completed_ = 0;
  std::array<bool, max_depth> in_flight_{};
  std::array<ibv_send_wr, max_depth> list_{};
  std::array<std::array<ibv_sge, 2>, max_depth> elements_{};
  std::array<Completion, max_depth> completions_;
};

RdmaWire::RdmaWire(const WireOptions& options, const verbs::Port& port, verbs::Domains& domains)
    : options_(options),
      domain_(domains.of(port.adapter)),
      memory_(mapped::Mapping::anonymous(options.memory_bytes)),
      registration_(
          verbs::register_memory(domain_, memory_.bytes(), incoming_access | IBV_ACCESS_REMOTE_READ)),
      capsules_(domain_, sizeof(Capsules)),
      channel_(verbs::open_completion_channel(domain_->context)),
      queue_(verbs::open_completion_queue(channel_, send_entries + max_depth + 1, this)),
      connection_(port,
                  {.send_cq = queue_.get(),
                   .recv_cq = queue_.get(),
                   .cap = {send_entries, max_depth + 1, 2, 1},
                   .sq_sig_all = 1,
                   .pd = domain_},
                  false) {
  for (std::uint64_t slot = 0; slot <= options.depth; ++slot) {
    if (!post_receive(slot)) verbs::fail_to("post an RDMA receive");
  }
  const Greeting greeting{.queue = options.queue,
                          .receive_entries = static_cast<std::uint16_t>(options.depth + 1),
                          .depth = options.depth,
                          .controller = options.queue == 0 ? std::uint16_t{0} : options.controller};
  connection_.dial(options.rail.address, bytes_of(greeting), verbs::Connection::Reads::both_ways);
}

bool RdmaWire::post_receive(std::uint64_t slot) noexcept {
  return connection_.post_receive(slot,
                                  verbs::element_of(bytes_of(capsules().completions[slot]), capsules_.key()));
}

void RdmaWire::post(const Command& command, std::span<std::byte> data) noexcept {
  Command& capsule = capsules().commands[command.id] = command;
  auto& elements = elements_[listed_];
  ibv_send_wr& request = list_[listed_++] = {.sg_list = elements.data(), .num_sge = 1, .opcode = IBV_WR_SEND};
  request.next = &request + 1;
  elements[0] = verbs::element_of(bytes_of(capsule), capsules_.key());
  in_flight_[command.id] = true;

  const ibv_mr& holder = loans_[command.id] ? *loans_[command.id] : *registration_;
  const auto length = static_cast<std::uint32_t>(data.size());
  if (data.empty()) {
    capsule.data = {.type = DataBlock::keyed};
  } else if (command.sends_data() && command.opcode != fabrics::opcode && length <= options_.capsule_bytes) {
    capsule.data = {.length = length, .type = DataBlock::in_capsule};
    elements[request.num_sge++] = verbs::element_of(data, holder.lkey);
  } else {
    capsule.data = {reinterpret_cast<std::uintptr_t>(data.data()), length | holder.rkey << 24,
                    read_as<Reserved<3>>(bytes_of(holder.rkey).subspan(1)), DataBlock::keyed};
  }
}

bool RdmaWire::flush() noexcept {
  if (listed_ == 0) return false;
  list_[std::exchange(listed_, 0) - 1].next = nullptr;
  ibv_send_wr* refused = nullptr;
  if (const int number = fault_ ? 0 : ibv_post_send(connection_.pair().raw, list_.data(), &refused))
    fault_ = {Fault::Kind::broken, "", number};
  return !fault_;
}

std::span<const Completion> RdmaWire::poll(bool& heard) noexcept {
  completed_ = 0;
  if (held_) take(*std::exchange(held_, std::nullopt));
  std::array<ibv_wc, 64> works;
  const int count = ibv_poll_cq(queue_.get(), works.size(), works.data());
  if (count < 0 && !fault_) fault_ = {Fault::Kind::broken, "the adapter's completion queue has failed"};
  for (int index = 0; index < count; ++index) take(works[index]);
  heard |= completed_ != 0;
  return std::span(completions_).first(completed_);
}

void RdmaWire::take(const ibv_wc& work) noexcept {
  if (fault_) return;
  if (work.status != IBV_WC_SUCCESS) {
    fault_ = work.status == IBV_WC_LOC_LEN_ERR
                 ? Fault{Fault::Kind::malformed, "it has sent an oversized capsule"}
                 : Fault{Fault::Kind::broken, "the RDMA connection has failed"};
    return;
  }
  if (work.opcode != IBV_WC_RECV) return;
  const Completion completion = capsules().completions[work.wr_id];
  if (work.byte_len != sizeof completion || completion.id >= max_depth ||
      !std::exchange(in_flight_[completion.id], false)) {
    fault_ = {Fault::Kind::malformed, "it has answered a command that is not waiting for that"};
    return;
  }
  loans_[completion.id].reset();
  completions_[completed_++] = completion;
  if (!post_receive(work.wr_id)) fault_ = {Fault::Kind::broken, "the RDMA connection has failed"};
}

// What completes between the last poll and the arming wakes nobody, so it looks once more.
Wire::Sleep RdmaWire::prepare_to_sleep() noexcept {
  if (!connected_) return Sleep::briefly;
  while (verbs::next_woken(channel_) != nullptr) armed_ = false;
  if (!std::exchange(armed_, true)) ibv_req_notify_cq(queue_.get(), 0);
  if (ibv_wc work; !held_ && ibv_poll_cq(queue_.get(), 1, &work) > 0) held_ = work;
  if (!held_ && !fault_ && connection_.has_ended())
    fault_ = {Fault::Kind::closed, "it has closed the connection"};
  return held_ || fault_ ? Sleep::never : Sleep::until_readable;
}

}  // namespace

std::unique_ptr<Wire> open_rdma_wire(const WireOptions& options, verbs::Domains& domains) {
  return std::make_unique<RdmaWire>(options, verbs::find_port(tether::Address(options.rail).source()),
                                    domains);
}

}  // namespace weft::nvme
