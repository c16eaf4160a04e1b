// What a target says to the NVMe/TCP host. The first byte picks a scene. Each piece comes when the host has
// nothing else to do, on the connection that its first byte names.
#include "tests/fuzz/support/nvme_host.hpp"

#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {

bool run(std::string_view input) {
  const unsigned scene = take_byte(input);
  const std::vector<std::string_view> pieces = pieces_of(input);
  auto next = pieces.begin();
  return play_host(scene, [&](const std::vector<base::Fd>& connections) {
    if (next == pieces.end()) return false;
    for (const base::Fd& connection : connections) receive_bytes(connection);
    std::string_view piece = *next++;
    const base::Fd& connection = connections.at(take_byte(piece) % connections.size());
    send_bytes(connection, piece);
    return true;
  });
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const NvmeRecording& recording : record_nvme())
    all.push_back(recording.scene + joined(recording.from_target));
  return all;
}

}  // namespace weft::fuzz
