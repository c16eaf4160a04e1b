// The protocol data units of NVMe/TCP.
#pragma once

#include "transports/nvme/spec.hpp"

namespace weft::nvme::pdu {

enum class Type : std::uint8_t {
  request = 0,
  response = 1,
  host_termination = 2,
  target_termination = 3,
  command = 4,
  completion = 5,
  host_data = 6,
  target_data = 7,
  ready = 9,
};

struct Header {
  enum Flag : std::uint8_t { header_digest = 1, data_digest = 2, last = 4, success = 8 };

  Type type;
  std::uint8_t flags = 0;
  std::uint8_t header_bytes = 0;
  std::uint8_t data_offset = 0;
  std::uint32_t total_bytes = 0;
};

/// The request that starts a connection, and its response.
struct Greeting {
  Header header;
  std::uint16_t version = 0;
  std::uint8_t alignment = 0;  ///< of the data that the sender receives, in dwords less one
  std::uint8_t digests = 0;    ///< as Header::Flag
  std::uint32_t limit = 0;     ///< of a response: the most data in one host_data
  Reserved<112> reserved{};
};

struct Capsule {
  Header header{Type::command};
  Command command;
};

struct Answer {
  Header header{Type::completion};
  Completion completion;
};

/// Data in either direction, or the target's request for some.
struct Transfer {
  Header header;
  std::uint16_t command = 0;
  std::uint16_t tag = 0;
  std::uint32_t offset = 0;
  std::uint32_t length = 0;
  Reserved<4> reserved{};
};

enum class Objection : std::uint16_t {
  invalid_field = 1,
  out_of_sequence = 2,
  header_digest = 3,
  out_of_range = 4,
  too_much_data = 5,
  unsupported = 6,
};

struct Termination {
  Header header;
  Objection objection{};
  Reserved<14> reserved{};
};

static_assert(sizeof(Greeting) == 128 && sizeof(Capsule) == 72 && sizeof(Answer) == 24);
static_assert(sizeof(Transfer) == 24 && sizeof(Termination) == 24);

inline constexpr std::size_t max_alignment_dwords = 32;

}  // namespace weft::nvme::pdu
