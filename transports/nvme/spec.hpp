// Commands, completions and data structures of NVMe over Fabrics, as its specifications lay them out.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace weft::nvme {

inline constexpr std::string_view discovery_nqn = "nqn.2014-08.org.nvmexpress.discovery";
inline constexpr std::uint16_t standard_port = 4420;
inline constexpr std::size_t max_nqn_bytes = 223;
inline constexpr std::uint16_t any_controller = 0xffff;
inline constexpr std::uint32_t all_namespaces = 0xffff'ffff;
/// Every admin queue has this many entries, and on TCP takes this much data in a capsule.
inline constexpr std::uint16_t admin_entries = 32;
inline constexpr std::size_t admin_capsule_bytes = 8192;

template <std::size_t Size>
using Reserved = std::array<std::uint8_t, Size>;
using Uuid = std::array<std::uint8_t, 16>;

/// Text that is padded to its field.
template <std::size_t Size, char Padding = '\0'>
struct Text {
  std::array<char, Size> letters{};

  std::string_view get() const noexcept {
    const std::string_view all(letters.data(), strnlen(letters.data(), Size));
    return all.substr(0, all.find_last_not_of(' ') + 1);
  }
  void set(std::string_view text) noexcept {
    letters.fill(Padding);
    text.copy(letters.data(), Size);
  }
};
using Nqn = Text<256>;

namespace io {
enum : std::uint8_t { flush = 0, write = 1, read = 2, write_zeroes = 8, dataset_management = 9 };
inline constexpr std::uint32_t force_unit_access = 1U << 30;  ///< in dword 12
inline constexpr std::uint32_t deallocate = 4;                ///< in dword 11
inline constexpr std::uint32_t max_blocks = 1U << 16;
}  // namespace io

namespace admin {
enum : std::uint8_t {
  get_log = 2,
  identify = 6,
  abort = 8,
  set_features = 9,
  get_features = 0xa,
  await_event = 0xc,
  keep_alive = 0x18,
};
}

namespace fabrics {
inline constexpr std::uint8_t opcode = 0x7f;
enum : std::uint8_t { set_property = 0, connect = 1, get_property = 4, auth_send = 5, auth_receive = 6 };
inline constexpr std::uint32_t no_flow_control = 4U << 16;          ///< in a Connect's dword 11
inline constexpr std::uint32_t authentication_required = 1U << 17;  ///< in its result
inline constexpr std::uint32_t secure_channel_required = 1U << 18;
inline constexpr std::uint32_t dhchap = 0xe901'0100;  ///< dword 10 of both authentication commands
}  // namespace fabrics

namespace property {
enum : std::uint32_t { capabilities = 0, version = 8, configuration = 0x14, status = 0x1c };
inline constexpr std::uint32_t enable = 1, shut_down = 3U << 14;              ///< in the configuration
inline constexpr std::uint32_t ready = 1, fatal = 2, is_shut_down = 2U << 2;  ///< in the status
}  // namespace property

namespace identify {
enum : std::uint8_t {
  space = 0,
  controller = 1,
  active_spaces = 2,
  space_names = 3,
  command_set_space = 5,
  command_set_controller = 6,
};
inline constexpr std::size_t bytes = 4096;
}  // namespace identify

namespace feature {
enum : std::uint8_t { write_cache = 6, queues = 7, events = 0xb, keep_alive = 0xf };
}

namespace page {
enum : std::uint8_t { errors = 1, health = 2, firmware = 3, changed_spaces = 4, discovery = 0x70 };
}

/// A code, with its type in the bits above it.
enum class Code : std::uint16_t {
  success = 0,
  invalid_opcode = 1,
  invalid_field = 2,
  invalid_namespace = 0xb,
  out_of_sequence = 0xc,
  wrong_data_length = 0xf,
  write_protected = 0x20,
  transport_error = 0x22,
  out_of_range = 0x80,
  too_many_events = 0x105,
  invalid_log_page = 0x109,
  incompatible_format = 0x180,
  controller_busy = 0x181,
  invalid_parameter = 0x182,
  invalid_host = 0x184,
  authentication_required = 0x191,
  write_fault = 0x280,
  read_error = 0x281,
};

/// Where a command's data is.
struct DataBlock {
  enum Type : std::uint8_t { in_capsule = 1, keyed = 0x40, by_transport = 0x5a };

  std::uint64_t address = 0;
  std::uint32_t length = 0;  ///< of a keyed one, 24 bits, and the key's low byte
  Reserved<3> key{};         ///< its other bytes
  std::uint8_t type = 0;
};

struct Command {
  std::uint8_t opcode = 0;
  std::uint8_t flags = 0x40;  ///< its data is described by a DataBlock
  std::uint16_t id = 0;
  std::uint32_t space = 0;  ///< the namespace's id; of a fabrics command, its type
  Reserved<16> reserved{};
  DataBlock data{};
  std::uint32_t dword10 = 0, dword11 = 0, dword12 = 0, dword13 = 0, dword14 = 0, dword15 = 0;

  std::uint8_t fabrics_type() const noexcept { return static_cast<std::uint8_t>(space); }
  /// Whether its data, if it has any, goes to the controller.
  bool sends_data() const noexcept { return ((opcode == fabrics::opcode ? space : opcode) & 1) != 0; }
  std::uint64_t first_block() const noexcept { return dword10 | std::uint64_t{dword11} << 32; }
  std::uint32_t blocks() const noexcept { return (dword12 & 0xffff) + 1; }
};
static_assert(sizeof(Command) == 64);

struct Completion {
  static constexpr std::uint16_t do_not_retry = 0x8000;

  std::uint64_t result = 0;
  std::uint16_t head = 0;
  std::uint16_t queue = 0;
  std::uint16_t id = 0;
  std::uint16_t status = 0;

  static constexpr Completion of(Code code, std::uint64_t result = 0) noexcept {
    const bool final =
        code != Code::success && code != Code::controller_busy && code != Code::transport_error;
    return {
        .result = result,
        .status = static_cast<std::uint16_t>(static_cast<unsigned>(code) << 1 | (final ? do_not_retry : 0))};
  }
  Code code() const noexcept { return static_cast<Code>(status >> 1 & 0x7ff); }
  bool succeeded() const noexcept { return code() == Code::success; }
  /// Whether the command may succeed on another connection.
  bool blames_path() const noexcept { return (status >> 9 & 7) == 3 || code() == Code::transport_error; }
};
static_assert(sizeof(Completion) == 16);

struct ConnectData {
  Uuid host_id{};
  std::uint16_t controller = any_controller;
  Reserved<238> reserved{};
  Nqn subsystem{};
  Nqn host{};
  Reserved<256> reserved_end{};
};
static_assert(sizeof(ConnectData) == 1024);

struct ControllerIdentity {
  static constexpr std::uint32_t traffic_keeps_alive = 1U << 6;                     ///< in `attributes`
  static constexpr std::uint32_t namespace_notices = 1U << 8;                       ///< in `events`
  static constexpr std::uint16_t has_dataset_management = 4, has_write_zeroes = 8;  ///< in `commands`
  static constexpr std::uint32_t offsets_in_capsules = 1U << 20;                    ///< in `data_blocks`

  Reserved<4> vendor;
  Text<20, ' '> serial;
  Text<40, ' '> model;
  Text<8, ' '> firmware;
  Reserved<4> reserved72;
  std::uint8_t multipath;
  std::uint8_t max_transfer_shift;  ///< in pages; 0 if there is no limit
  std::uint16_t id;
  std::uint32_t version;
  Reserved<8> reserved84;
  std::uint32_t events;
  std::uint32_t attributes;
  Reserved<11> reserved100;
  std::uint8_t type;
  Reserved<148> reserved112;
  std::uint8_t firmware_slots;
  std::uint8_t log_attributes;
  Reserved<58> reserved262;
  std::uint16_t keep_alive_step;  ///< in 100 ms
  Reserved<64> reserved322;
  std::uint16_t quiesce_time_ms;  ///< for its commands, once it has given a host up
  Reserved<124> reserved388;
  std::uint8_t command_sizes;
  std::uint8_t completion_sizes;
  std::uint16_t max_commands;
  std::uint32_t namespaces;
  std::uint16_t commands;
  Reserved<3> reserved522;
  std::uint8_t write_cache;
  Reserved<10> reserved526;
  std::uint32_t data_blocks;
  Reserved<228> reserved540;
  Nqn subsystem;
  Reserved<768> reserved1024;
  std::uint32_t command_capsule;  ///< both in 16 bytes
  std::uint32_t response_capsule;
  std::uint16_t capsule_data_offset;
  std::uint8_t fabrics_attributes;
  std::uint8_t max_data_blocks;
  Reserved<2292> reserved1804;
};
static_assert(sizeof(ControllerIdentity) == identify::bytes);

struct NamespaceIdentity {
  struct Format {
    std::uint16_t metadata_bytes;
    std::uint8_t block_shift;
    std::uint8_t performance;
  };

  std::uint64_t blocks;
  std::uint64_t capacity;
  std::uint64_t used;
  Reserved<2> reserved24;
  std::uint8_t format;
  Reserved<3> reserved27;
  std::uint8_t shared;
  Reserved<68> reserved31;
  std::uint8_t write_protected;
  Reserved<4> reserved100;
  Uuid guid;
  Reserved<8> eui;
  std::array<Format, 64> formats;
  Reserved<3712> reserved384;

  const Format& present_format() const noexcept { return formats[(format & 0xf) | (format >> 1 & 0x30)]; }
};
static_assert(sizeof(NamespaceIdentity) == identify::bytes);

struct HealthLog {
  std::uint8_t warnings;
  Reserved<111> reserved1;
  Reserved<16> power_cycles;
  Reserved<16> hours;
  Reserved<16> unsafe_shutdowns;
  Reserved<352> reserved160;
};
static_assert(sizeof(HealthLog) == 512);

struct DiscoveryHeader {
  std::uint64_t generation;
  std::uint64_t records;
  Reserved<1008> reserved;
};

struct DiscoveryRecord {
  enum : std::uint8_t { rdma = 1, tcp = 3 };
  enum : std::uint8_t { ipv4 = 1, ipv6 = 2 };
  static constexpr std::uint8_t storage = 2;

  std::uint8_t transport;
  std::uint8_t family;
  std::uint8_t kind;
  std::uint8_t requirements;
  std::uint16_t port_id;
  std::uint16_t controller;
  std::uint16_t admin_queue_size;
  Reserved<22> reserved10;
  Text<32, ' '> service;
  Reserved<192> reserved64;
  Nqn subsystem;
  Text<256, ' '> address;
  Reserved<256> reserved768;
};
static_assert(sizeof(DiscoveryHeader) == 1024 && sizeof(DiscoveryRecord) == 1024);

/// Of a Dataset Management command.
struct BlockRange {
  std::uint32_t attributes;
  std::uint32_t blocks;
  std::uint64_t first;
};
static_assert(sizeof(BlockRange) == 16);

/// What the bytes hold at their front, with zeros for any that are missing.
template <class T>
T read_as(std::span<const std::byte> bytes) noexcept {
  T value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value), reinterpret_cast<std::byte*>(&value));
  return value;
}

template <class T>
std::span<const std::byte> bytes_of(const T& value) noexcept {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace weft::nvme
