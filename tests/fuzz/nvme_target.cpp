// What hosts say to the embedded NVMe/TCP target. Each piece comes on the connection that its first byte
// names.
#include "tests/fuzz/support/nvme_target.hpp"

#include "tests/fuzz/support/nvme_host.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

using nvme::pdu::Header;

/// The last may be cut off where its connection has ended.
void check_pdus(std::string_view answer, bool whole) {
  while (answer.size() >= sizeof(Header)) {
    const auto header = nvme::read_as<Header>(bytes_in(answer));
    require(static_cast<unsigned>(header.type) % 2 == 1 && header.header_bytes >= sizeof header &&
                header.total_bytes >= std::max(header.header_bytes, header.data_offset) &&
                (header.total_bytes <= answer.size() || !whole),
            "the target sends only whole PDUs of its own types");
    answer.remove_prefix(std::min<std::size_t>(header.total_bytes, answer.size()));
  }
}

}  // namespace

bool run(std::string_view input) {
  NvmeTarget target;
  for (std::string_view piece : pieces_of(input)) {
    const std::size_t connection = take_byte(piece) % NvmeTarget::connections;
    const std::string answer = target.exchange(connection, piece);
    check_pdus(answer, !target.has_closed_any());
    // Each challenge is new, so no input can hold its answer.
    require(!target.has_unlocked(), "nobody is let in without the key");
  }
  return !target.has_closed_any();
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const NvmeRecording& recording : record_nvme()) all.push_back(joined(recording.from_host));
  return all;
}

}  // namespace weft::fuzz
