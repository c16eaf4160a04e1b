#include "transports/nvme/host/association.hpp"

#include "base/units.hpp"

namespace weft::nvme {
namespace {

using namespace std::chrono_literals;
using Page = std::array<std::byte, identify::bytes>;

constexpr std::uint32_t wished_queues = 1024;
constexpr std::uint32_t max_transfer_bytes = 1U << 20;
constexpr std::uint32_t health_warnings = 0x1f;

Command identify_command(std::uint8_t what, std::uint32_t space = 0) {
  return {.opcode = admin::identify, .space = space, .dword10 = what};
}

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Each name in the list has a type, a length, and two reserved bytes before it.
std::string uuid_in(std::span<const std::byte> names) {
  while (names.size() >= 4 + sizeof(Uuid) && names[0] != std::byte{0}) {
    if (names[0] == std::byte{3}) return text_of(names.subspan(4, sizeof(Uuid)));
    names = names.subspan(std::min(names.size(), 4 + std::to_integer<std::size_t>(names[1])));
  }
  return {};
}

}  // namespace

Association::Association(const Approach& approach, std::chrono::seconds keep_alive_time)
    : approach_(approach), keep_alive_time_(keep_alive_time), admin_(approach, {}, keep_alive_time) {
  const std::uint64_t capabilities = admin_.enable();
  const auto identity = admin_.fetch<ControllerIdentity>("Identify", identify_command(identify::controller));
  std::uint32_t id = approach.names.id;
  if (id == 0) {
    const auto active = read_as<std::array<std::uint32_t, 2>>(
        admin_.fetch<Page>("Identify", identify_command(identify::active_spaces)));
    if (active[0] == 0) base::fail(Errc::not_found, "the subsystem has no namespace");
    if (active[1] != 0) {
      base::fail(Errc::invalid_argument, "the subsystem has several namespaces, such as {} and {}; name one",
                 active[0], active[1]);
    }
    id = active[0];
  }
  space_ = identify_space(id);
  set_limits(identity, capabilities);

  if ((identity.write_cache & 1) != 0) {
    HealthLog health{};
    admin_.attempt(get_log(page::health, sizeof health), std::as_writable_bytes(std::span(&health, 1)));
    cache_life_ = text_of(bytes_of(identity.serial)) + text_of(bytes_of(health.power_cycles)) +
                  text_of(bytes_of(health.unsafe_shutdowns));
  }
  const auto set = [](std::uint8_t which, std::uint32_t value) {
    return Command{.opcode = admin::set_features, .dword10 = which, .dword11 = value};
  };
  const std::uint64_t granted =
      admin_.run("Set Features", set(feature::queues, (wished_queues - 1) * 0x1'0001)).result;
  queues_granted_ = std::min<std::uint32_t>({static_cast<std::uint16_t>(granted),
                                             static_cast<std::uint16_t>(granted >> 16), wished_queues - 1}) +
                    1;
  // Linux's target refuses the warnings.
  const std::uint32_t notices = identity.events & ControllerIdentity::namespace_notices;
  if (!admin_.attempt(set(feature::events, notices | health_warnings)).succeeded())
    admin_.attempt(set(feature::events, notices));
  admin_.post(Dialogue::event, {.opcode = admin::await_event});
}

Space Association::identify_space(std::uint32_t id) {
  NamespaceIdentity identity{};
  const Completion answer =
      admin_.attempt(identify_command(identify::space, id), std::as_writable_bytes(std::span(&identity, 1)));
  if (!answer.succeeded() || identity.blocks == 0)
    base::fail(Errc::not_found, "the subsystem has no namespace {}", id);
  const auto [metadata_bytes, shift, performance] = identity.present_format();
  if (metadata_bytes != 0 || shift < 9 || shift > 12 || identity.blocks > UINT64_MAX >> (shift + 1)) {
    base::fail(
        Errc::unsupported,
        "namespace {} has blocks of 2^{} bytes and {} of metadata; format it with 512 to 4096, and none", id,
        shift, metadata_bytes);
  }
  Page names{};
  const bool listed = admin_.attempt(identify_command(identify::space_names, id), names).succeeded();
  std::string name = listed ? uuid_in(names) : "";
  if (name.empty()) name = text_of(bytes_of(identity.guid)) + text_of(bytes_of(identity.eui));
  return {id, 1U << shift, identity.blocks << shift, (identity.write_protected & 1) == 0, std::move(name)};
}

// A controller may keep a longer time than it was asked for, and counts in its own steps. One that takes any
// command as a sign of life looks only once in each period.
Clock::duration Association::find_afterlife(const ControllerIdentity& identity) {
  const Completion answer = admin_.attempt({.opcode = admin::get_features, .dword10 = feature::keep_alive});
  const std::chrono::milliseconds told(answer.succeeded() ? static_cast<std::uint32_t>(answer.result) : 0);
  const Clock::duration period = std::max<Clock::duration>(keep_alive_time_, told);
  const bool lazy = (identity.attributes & ControllerIdentity::traffic_keeps_alive) != 0;
  return (lazy ? 2 : 1) * period + identity.keep_alive_step * 100ms + identity.quiesce_time_ms * 1ms;
}

void Association::set_limits(const ControllerIdentity& identity, std::uint64_t capabilities) {
  const std::uint64_t shift = 12 + (capabilities >> 48 & 0xf) + identity.max_transfer_shift;
  const auto entries = static_cast<std::uint16_t>(capabilities);
  if (entries == 0) base::fail(Errc::malformed, "its queues have no room for a command");

  bond_->limits = {
      .space = space_.id,
      .block_bytes = space_.block_bytes,
      .max_transfer_bytes = identity.max_transfer_shift == 0 || shift > 20 ? max_transfer_bytes : 1U << shift,
      .depth = std::min({max_depth, entries, identity.max_commands == 0 ? max_depth : identity.max_commands}),
      .has_write_zeroes = (identity.commands & ControllerIdentity::has_write_zeroes) != 0,
      .has_deallocate = (identity.commands & ControllerIdentity::has_dataset_management) != 0,
      .afterlife = find_afterlife(identity),
      .drains_first = identity.model.get() == "weft"};

  const bool addressable = approach_.rail.kind == base::Rail::Kind::nvme_tcp ||
                           (identity.data_blocks & ControllerIdentity::offsets_in_capsules) != 0;
  if (addressable && identity.capsule_data_offset == 0 && identity.command_capsule > 4)
    capsule_bytes_ = std::size_t{identity.command_capsule} * 16 - sizeof(Command);
}

IoQueue Association::open_queue() {
  const WireOptions options{.queue = ++queues_opened_,
                            .depth = bond_->limits.depth,
                            .controller = admin_.controller(),
                            .capsule_bytes = capsule_bytes_,
                            .memory_bytes = IoQueue::memory_bytes};
  return {Dialogue(approach_, options, {}, [this] { keep_alive(); }).release(), bond_};
}

void Association::keep_alive() {
  const Clock::time_point now = Clock::now();
  if (const std::optional<Completion> answer = admin_.take(Dialogue::keep_alive)) {
    if (!answer->succeeded()) base::fail(Errc::peer_lost, "it has refused a keep-alive");
    unanswered_ = false;
  }
  if (unanswered_ && now - last_asked_ > keep_alive_time_)
    base::fail(Errc::timed_out, "it has not answered a keep-alive for {}",
               base::format_duration(keep_alive_time_));
  if (unanswered_ || now - last_asked_ < keep_alive_time_ / 4) return;
  admin_.post(Dialogue::keep_alive, {.opcode = admin::keep_alive});
  unanswered_ = true;
  last_asked_ = Clock::now();
}

std::optional<std::string> Association::tend() {
  keep_alive();
  const std::optional<Completion> event = admin_.take(Dialogue::event);
  if (!event || !event->succeeded()) return std::nullopt;
  std::string news = examine(static_cast<std::uint32_t>(event->result));
  admin_.post(Dialogue::event, {.opcode = admin::await_event});
  return news;
}

// A controller holds further events of a kind back until their log page has been read.
std::string Association::examine(std::uint32_t event) {
  const auto log = static_cast<std::uint8_t>(event >> 16);
  Page contents{};
  const std::span wanted =
      std::span(contents).first(log == page::changed_spaces ? contents.size() : sizeof(HealthLog));
  admin_.attempt(get_log(log, wanted.size()), wanted);
  if (log == page::health)
    return fmt::format("its drive gives the health warning {:#x}", read_as<HealthLog>(wanted).warnings);
  if (log != page::changed_spaces) return fmt::format("it reports the event {:#x}", event);

  const Space now = identify_space(space_.id);
  if (!now.continues(space_))
    base::fail(Errc::peer_lost, "namespace {} has shrunk or been replaced", space_.id);
  return fmt::format("its namespaces have changed, and namespace {} has {}", space_.id,
                     base::format_size(now.size_bytes));
}

}  // namespace weft::nvme
