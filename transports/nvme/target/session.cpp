// The fabrics commands, which make a queue of a connection.
#include "transports/nvme/target/session.hpp"

namespace weft::nvme::target {
namespace {

using namespace std::chrono_literals;

constexpr auto time_to_connect = 30s;
// A target that has just started has yet to be told the leases of the one before it.
constexpr auto time_to_recover = 30s;
// Anyone may discover, so those who do get little, and not for long.
constexpr auto time_to_discover = 120s;
constexpr std::ptrdiff_t max_discoverers = 16;
constexpr std::uint16_t last_controller_id = 0xffef;

// The result says which field of a Connect is at fault.
Completion refuse_field(std::size_t offset_in_data) noexcept {
  return Completion::of(Code::invalid_parameter, 1U << 16 | offset_in_data);
}

}  // namespace

void yield(std::span<std::byte> room, std::span<const std::byte> bytes) noexcept {
  const auto end = std::copy_n(bytes.begin(), std::min(room.size(), bytes.size()), room.begin());
  std::fill(end, room.end(), std::byte{0});
}

Session::Session(Directory& directory) noexcept
    : directory_(directory), deadline_(directory.now + time_to_connect) {}

bool Session::is_over() const noexcept {
  if (!admitted_ && directory_.now > deadline_) return true;
  if (!controller_) return false;
  const Controller& controller = *controller_;
  if (!controller.subsystem && directory_.now > deadline_ + (time_to_discover - time_to_connect)) return true;
  return controller.ended || directory_.now > controller.expiry || (queue_ != 0 && !controller.enabled()) ||
         (controller.subsystem && controller.subsystem->removed);
}

void Session::end() noexcept {
  if (!controller_ || std::exchange(ended_, true)) return;
  controller_->queues.reset(queue_);
  if (queue_ != 0) return;
  controller_->ended = true;
  directory_.controllers.erase(controller_->id);
}

std::optional<Completion> Session::run(const Command& command, std::span<std::byte> data) {
  if (command.opcode == fabrics::opcode) return run_fabrics(command, data);
  if (controller_ && !admitted_) return Completion::of(Code::authentication_required);
  if (!controller_ || !controller_->enabled()) return Completion::of(Code::out_of_sequence);
  return run_admin(command, data);
}

Completion Session::run_fabrics(const Command& command, std::span<std::byte> data) {
  const std::uint8_t type = command.fabrics_type();
  if ((type == fabrics::connect) == (controller_ != nullptr)) return Completion::of(Code::out_of_sequence);
  if (type == fabrics::connect) {
    return data.size() == sizeof(ConnectData) ? connect(command, read_as<ConnectData>(data))
                                              : Completion::of(Code::wrong_data_length);
  }
  if (type == fabrics::auth_send || type == fabrics::auth_receive) {
    if (command.dword10 >> 8 != fabrics::dhchap >> 8 || subsystem() == nullptr ||
        subsystem()->names.key.empty())
      return Completion::of(Code::invalid_field);
    return type == fabrics::auth_send ? hear(data) : tell(data);
  }
  if (!admitted_) return Completion::of(Code::authentication_required);
  if (queue_ != 0 || (type != fabrics::get_property && type != fabrics::set_property))
    return Completion::of(Code::invalid_opcode);
  if (!data.empty()) return Completion::of(Code::wrong_data_length);
  if (type == fabrics::get_property) return get_property(command.dword11);
  if (command.dword11 != property::configuration) return Completion::of(Code::invalid_field);
  controller_->configuration = command.dword12;
  return {};
}

Completion Session::connect(const Command& command, const ConnectData& data) {
  const auto queue = static_cast<std::uint16_t>(command.dword10 >> 16);
  const auto depth = static_cast<std::uint16_t>(command.dword11);
  if ((command.dword10 & 0xffff) != 0) return Completion::of(Code::incompatible_format);
  if (depth == 0 || depth >= max_entries)
    return Completion::of(Code::invalid_parameter, offsetof(Command, dword11));

  std::shared_ptr<Served> served;
  if (data.subsystem.get() != discovery_nqn) {
    const auto found = directory_.subsystems.find(data.subsystem.get());
    if (found == directory_.subsystems.end()) {
      Completion refusal = refuse_field(offsetof(ConnectData, subsystem));
      if (directory_.now < directory_.started + time_to_recover) refusal.status &= ~Completion::do_not_retry;
      return refusal;
    }
    served = found->second;
    if (!chap::equal(std::as_bytes(std::span(data.host.get())), std::as_bytes(std::span(served->names.host))))
      return Completion::of(Code::invalid_host);
    // Or what a lost queue has started could land after what its successor writes.
    if (served->dying_queues != 0) return Completion::of(Code::controller_busy);
  } else if (std::count_if(directory_.controllers.begin(), directory_.controllers.end(),
                           [](const auto& entry) { return !entry.second->subsystem; }) >= max_discoverers) {
    return Completion::of(Code::controller_busy);
  }
  Completion answer =
      queue == 0 ? make_controller(command, data, served) : join_controller(queue, data, served.get());
  if (!answer.succeeded()) return answer;

  controller_->queues.set(queue_ = queue);
  entries_ = depth + 1;
  flow_control_ = (command.dword11 & fabrics::no_flow_control) == 0;
  admitted_ = !served || served->names.key.empty();
  answer.result = controller_->id | (admitted_ ? 0 : fabrics::authentication_required);
  return answer;
}

// There are fewer connections than ids, so one is free.
Completion Session::make_controller(const Command& command, const ConnectData& data,
                                    std::shared_ptr<Served> served) {
  if (data.controller != any_controller) return refuse_field(offsetof(ConnectData, controller));
  std::uint16_t& id = directory_.last_id;
  do {
    id = id % last_controller_id + 1;
  } while (directory_.controllers.contains(id));
  auto made =
      std::make_shared<Controller>(Controller{id, std::move(served), std::string(data.host.get()),
                                              data.host_id, std::chrono::milliseconds(command.dword12)});
  made->renew(directory_.now);
  controller_ = directory_.controllers.emplace(id, std::move(made)).first->second;
  return {};
}

Completion Session::join_controller(std::uint16_t queue, const ConnectData& data, const Served* served) {
  const auto found = directory_.controllers.find(data.controller);
  if (served == nullptr || found == directory_.controllers.end() ||
      found->second->subsystem.get() != served || found->second->host_id != data.host_id) {
    return refuse_field(offsetof(ConnectData, controller));
  }
  if (queue > max_io_queues) return Completion::of(Code::invalid_parameter, offsetof(Command, dword10) + 2);
  if (!found->second->enabled() || found->second->queues.test(queue))
    return Completion::of(Code::out_of_sequence);
  controller_ = found->second;
  return {};
}

Completion Session::get_property(std::uint32_t offset) const noexcept {
  // Contiguous queues, a time-out of 15 s, and the NVM command set.
  constexpr std::uint64_t capabilities = (max_entries - 1) | 1U << 16 | 30U << 24 | std::uint64_t{1} << 37;
  const std::uint32_t configuration = controller_->configuration;
  switch (offset) {
    case property::capabilities: return {capabilities};
    case property::version: return {version};
    case property::configuration: return {configuration};
    case property::status:
      return {(controller_->enabled() ? property::ready : 0) |
              ((configuration & property::shut_down) != 0 ? property::is_shut_down : 0)};
    default: return Completion::of(Code::invalid_field);
  }
}

}  // namespace weft::nvme::target
