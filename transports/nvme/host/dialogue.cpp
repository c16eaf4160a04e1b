#include "transports/nvme/host/dialogue.hpp"

#include <poll.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "transports/nvme/names.hpp"

namespace weft::nvme {
namespace {

using namespace std::chrono_literals;

// 64-byte commands and 16-byte completions.
constexpr std::uint32_t entry_sizes = 6U << 16 | 4U << 20;

std::unique_ptr<Wire> open_wire(const Approach& approach, WireOptions& options) {
  options.rail = approach.rail;
  options.memory_bytes = std::max(options.memory_bytes, identify::bytes);
  options.header_digests = approach.names.header_digests;
  options.data_digests = approach.names.data_digests;
  return approach.rail.kind == base::Rail::Kind::nvme_rdma ? open_rdma_wire(options, approach.domains)
                                                           : open_tcp_wire(options);
}

}  // namespace

Command get_log(std::uint8_t log, std::size_t size, std::uint64_t offset) {
  return {.opcode = admin::get_log,
          .space = log == page::discovery ? 0 : all_namespaces,
          .dword10 = log | static_cast<std::uint32_t>(size / 4 - 1) << 16,
          .dword12 = static_cast<std::uint32_t>(offset),
          .dword13 = static_cast<std::uint32_t>(offset >> 32)};
}

Dialogue::Dialogue(const Approach& approach, WireOptions options, std::chrono::milliseconds keep_alive_time,
                   std::function<void()> meanwhile)
    : approach_(approach), meanwhile_(std::move(meanwhile)), wire_(open_wire(approach, options)) {
  wait_until([this] { return wire_->is_connected(); });
  connect(options, keep_alive_time);
}

void Dialogue::connect(const WireOptions& options, std::chrono::milliseconds keep_alive_time) {
  const base::Namespace& names = approach_.names;
  ConnectData data{.host_id = host_id_of(names.host), .controller = options.controller};
  data.subsystem.set(names.subsystem);
  data.host.set(names.host);
  const Completion answer = attempt({.opcode = fabrics::opcode,
                                     .space = fabrics::connect,
                                     .dword10 = std::uint32_t{options.queue} << 16,
                                     .dword11 = options.depth | fabrics::no_flow_control,
                                     .dword12 = static_cast<std::uint32_t>(keep_alive_time.count())},
                                    std::as_writable_bytes(std::span(&data, 1)));
  if (answer.code() == Code::invalid_host)
    base::fail(Errc::denied, "it does not admit this host's NQN; add that to the subsystem's allowed hosts");
  if (answer.code() == Code::invalid_parameter && options.queue == 0)
    base::fail(Errc::not_found, "it has no subsystem {}", base::cited(names.subsystem));
  if (!answer.succeeded()) {
    base::fail(Errc::peer_lost, "it has refused to connect queue {}, with NVMe status {:#x}", options.queue,
               static_cast<unsigned>(answer.code()));
  }
  controller_ = static_cast<std::uint16_t>(answer.result);
  if ((answer.result & fabrics::secure_channel_required) != 0)
    base::fail(Errc::unsupported, "it requires TLS, which weft's NVMe host lacks");
  if ((answer.result & fabrics::authentication_required) != 0) return authenticate();
  if (!names.controller_key.empty() && options.queue == 0)
    base::fail(Errc::denied, "it does not offer to prove the controller's key; set the keys there too");
}

std::uint64_t Dialogue::get_property(std::uint32_t offset) {
  const Command get{.opcode = fabrics::opcode,
                    .space = fabrics::get_property,
                    .dword10 = offset == property::capabilities,
                    .dword11 = offset};
  return run("Property Get", get).result;
}

std::uint64_t Dialogue::enable() {
  const std::uint64_t capabilities = get_property(property::capabilities);
  const auto page_shift = static_cast<std::uint32_t>(capabilities >> 48 & 0xf);
  run("Property Set", {.opcode = fabrics::opcode,
                       .space = fabrics::set_property,
                       .dword11 = property::configuration,
                       .dword12 = entry_sizes | page_shift << 7 | property::enable});
  for (const Clock::time_point deadline = Clock::now() + approach_.timeout;; sleep(2ms)) {
    const std::uint64_t status = get_property(property::status);
    if ((status & property::ready) != 0) return capabilities;
    if ((status & property::fatal) != 0 || Clock::now() > deadline)
      base::fail(Errc::peer_lost, "its controller does not become ready");
  }
}

void Dialogue::post(Id id, Command command) {
  command.id = id;
  wire_->post(command, {});
  wire_->flush();
}

std::optional<Completion> Dialogue::take(Id id) {
  wire_->flush();
  for (bool heard = true; std::exchange(heard, false);) {
    for (const Completion& completion : wire_->poll(heard)) answers_.at(completion.id) = completion;
  }
  if (const Fault& fault = wire_->fault(); fault && !answers_[id]) throw Error(fault.code(), fault.text());
  return std::exchange(answers_[id], std::nullopt);
}

Completion Dialogue::attempt(Command command, std::span<std::byte> data) {
  const std::span staged = wire_->memory().first(data.size());
  std::ranges::copy(data, staged.begin());
  command.id = waited_for;
  wire_->post(command, staged);
  std::optional<Completion> answer;
  wait_until([&] { return (answer = take(waited_for)).has_value(); });
  std::ranges::copy(staged, data.begin());
  return *answer;
}

Completion Dialogue::run(std::string_view what, const Command& command, std::span<std::byte> data) {
  const Completion answer = attempt(command, data);
  if (answer.succeeded()) return answer;
  base::fail(Errc::peer_lost, "it has refused {}, with NVMe status {:#x}", what,
             static_cast<unsigned>(answer.code()));
}

void Dialogue::wait_until(const std::function<bool()>& done) {
  const Clock::time_point deadline = Clock::now() + approach_.timeout;
  // The time is read first, so that an answer that came while this thread was stopped counts.
  for (Clock::time_point now = Clock::now(); !done(); now = Clock::now()) {
    if (approach_.thread.stopping()) base::fail(Errc::cancelled, "the region is being released");
    if (now > deadline)
      base::fail(Errc::timed_out, "it has not answered for {}", base::format_duration(approach_.timeout));
    if (meanwhile_) meanwhile_();
    sleep(50ms);
  }
}

void Dialogue::sleep(Clock::duration limit) const {
  const Wire::Sleep kind = wire_->prepare_to_sleep();
  if (kind == Wire::Sleep::never) return;
  const Bell& bell = approach_.thread.bell();
  std::array watched{pollfd{wire_->wait_fd(), POLLIN}, pollfd{bell.fd(), POLLIN}};
  const timespec time =
      to_timespec(kind == Wire::Sleep::briefly ? std::min<Clock::duration>(limit, 500us) : limit);
  ppoll(watched.data(), watched.size(), &time, nullptr);
  if (watched.back().revents != 0) bell.clear();
}

}  // namespace weft::nvme
