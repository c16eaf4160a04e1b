// The admin commands: what the target says of itself, its namespace and its subsystems.
#include <bit>

#include "transports/nvme/target/session.hpp"
#include "transports/tether/socket.hpp"

namespace weft::nvme::target {
namespace {

ControllerIdentity identity_of(const Controller& controller) {
  constexpr std::uint32_t long_host_ids = 1;
  constexpr std::uint8_t log_offsets = 4;
  ControllerIdentity identity{
      .max_transfer_shift = std::countr_zero(max_transfer_bytes / 4096),
      .id = controller.id,
      .version = version,
      .attributes = long_host_ids,
      .type = 2,
      .firmware_slots = 3,
      .log_attributes = log_offsets,
      .keep_alive_step = 1,
      .command_sizes = 0x66,
      .completion_sizes = 0x44,
      .max_commands = max_entries,
      .data_blocks = 1 | ControllerIdentity::offsets_in_capsules,
  };
  identity.model.set("weft");
  identity.firmware.set(WEFT_VERSION);
  identity.serial.set("discovery");
  identity.subsystem.set(discovery_nqn);
  if (!controller.subsystem) return identity;

  const Volume& volume = *controller.subsystem->volume;
  identity.serial.set(volume.serial);
  identity.subsystem.set(controller.subsystem->names.subsystem);
  identity.type = 1;
  identity.multipath = 3;  // several ports, and several controllers
  identity.namespaces = space_id;
  identity.commands = ControllerIdentity::has_dataset_management | ControllerIdentity::has_write_zeroes;
  identity.write_cache = volume.plot != nullptr;
  identity.command_capsule = (sizeof(Command) + io_capsule_bytes) / 16;
  identity.response_capsule = sizeof(Completion) / 16;
  identity.max_data_blocks = 1;
  return identity;
}

NamespaceIdentity identity_of(const Subsystem& subsystem) {
  const Volume& volume = *subsystem.volume;
  const std::uint64_t blocks = volume.size_bytes / volume.block_bytes;
  NamespaceIdentity identity{.blocks = blocks,
                             .capacity = blocks,
                             .used = blocks,
                             .shared = 1,
                             .write_protected = !subsystem.writable};
  identity.formats[0].block_shift = static_cast<std::uint8_t>(std::countr_zero(volume.block_bytes));
  return identity;
}

// A host is told only of the subsystems that admit it.
chap::Bytes discovery_log(const Directory& directory, std::string_view host) {
  constexpr std::uint8_t flow_control_is_optional = 4;
  std::vector<DiscoveryRecord> records;
  for (const auto& [name, served] : directory.subsystems) {
    if (served->names.host != host) continue;
    for (std::uint16_t port_id = 0; const base::Rail& rail : directory.rails) {
      const tether::Address address(rail);
      DiscoveryRecord& record = records.emplace_back(DiscoveryRecord{
          DiscoveryRecord::tcp,
          address.raw()->sa_family == AF_INET6 ? DiscoveryRecord::ipv6 : DiscoveryRecord::ipv4,
          DiscoveryRecord::storage, flow_control_is_optional, ++port_id, any_controller, admin_entries});
      record.service.set(std::to_string(address.port()));
      record.address.set(address.host());
      record.subsystem.set(name);
    }
  }
  return chap::join(
      {bytes_of(DiscoveryHeader{directory.generation, records.size()}), std::as_bytes(std::span(records))});
}

}  // namespace

std::optional<Completion> Session::run_admin(const Command& command, std::span<std::byte> data) {
  if (command.opcode == admin::identify) return identify(command, data);
  if (command.opcode == admin::get_log) return get_log(command, data);
  // Nothing else fills a buffer, and an unfilled one must not be sent.
  if (!data.empty() && !command.sends_data()) return Completion::of(Code::invalid_field);
  switch (command.opcode) {
    case admin::set_features:
    case admin::get_features: return use_feature(command);
    case admin::keep_alive: return controller_->renew(directory_.now), Completion{};
    case admin::abort: return Completion{.result = 1};  // the command was not aborted
    case admin::await_event:
      // A subsystem never changes, so there is never an event.
      if (std::exchange(controller_->awaits_event, true)) return Completion::of(Code::too_many_events);
      return std::nullopt;
    default: return Completion::of(Code::invalid_opcode);
  }
}

Completion Session::identify(const Command& command, std::span<std::byte> data) const {
  if (data.size() != identify::bytes) return Completion::of(Code::wrong_data_length);
  const auto what = static_cast<std::uint8_t>(command.dword10);
  if (what == identify::controller) return yield(data, bytes_of(identity_of(*controller_))), Completion{};
  const Served* const served = subsystem();
  if (served == nullptr) return Completion::of(Code::invalid_field);
  if ((what == identify::space || what == identify::space_names) && command.space != space_id)
    return Completion::of(Code::invalid_namespace);

  constexpr std::array<std::uint8_t, 4> a_uuid_follows{3, sizeof(Uuid)};
  switch (what) {
    case identify::space: yield(data, bytes_of(identity_of(*served))); break;
    case identify::active_spaces: yield(data, bytes_of(command.space < space_id ? space_id : 0U)); break;
    case identify::space_names:
      yield(data, chap::join({bytes_of(a_uuid_follows), bytes_of(served->volume->uuid)}));
      break;
    case identify::command_set_space:
    case identify::command_set_controller: yield(data, {}); break;
    default: return Completion::of(Code::invalid_field);
  }
  return {};
}

Completion Session::get_log(const Command& command, std::span<std::byte> data) const {
  const auto log = static_cast<std::uint8_t>(command.dword10);
  const std::uint64_t dwords = (command.dword10 >> 16 | std::uint64_t{command.dword11 & 0xffff} << 16) + 1;
  if (data.size() != 4 * dwords) return Completion::of(Code::wrong_data_length);
  const bool is_known =
      subsystem() == nullptr ? log == page::discovery : log >= page::errors && log <= page::changed_spaces;
  if (!is_known) return Completion::of(Code::invalid_log_page);

  // The other pages have nothing to report.
  const chap::Bytes contents =
      log == page::discovery ? discovery_log(directory_, controller_->host) : chap::Bytes();
  const std::uint64_t offset = command.dword12 | std::uint64_t{command.dword13} << 32;
  yield(data, std::span(contents).subspan(std::min(offset, contents.size())));
  return {};
}

Completion Session::use_feature(const Command& command) {
  Controller& controller = *controller_;
  const bool set = command.opcode == admin::set_features;
  switch (static_cast<std::uint8_t>(command.dword10)) {
    case feature::queues: return {(max_io_queues - 1) * 0x1'0001U};
    case feature::events:
      if (set) controller.events = command.dword11;
      return {controller.events};
    case feature::keep_alive:
      if (set) controller.keep_alive_time = std::chrono::milliseconds(command.dword11);
      controller.renew(directory_.now);
      return {static_cast<std::uint64_t>(controller.keep_alive_time.count())};
    case feature::write_cache:
      if (!set && subsystem() != nullptr && subsystem()->volume->plot) return {1};
      [[fallthrough]];
    default: return Completion::of(Code::invalid_field);
  }
}

}  // namespace weft::nvme::target
