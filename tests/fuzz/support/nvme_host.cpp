#include "tests/fuzz/support/nvme_host.hpp"

#include <poll.h>

#include <bit>
#include <set>

#include "tests/fuzz/support/nvme_target.hpp"
#include "tests/fuzz/support/target.hpp"
#include "transports/nvme/host/association.hpp"
#include "transports/nvme/host/discovery.hpp"
#include "transports/tether/socket.hpp"
#include "transports/verbs/domains.hpp"

namespace weft::fuzz {
namespace {

using namespace nvme;
using namespace std::chrono_literals;

enum Act : char { discovering, proving_key, using_memory, using_disk, using_large, reading, act_count };
constexpr char with_digests = 0x40;

std::function<void()> take_turn;

/// The I/O queue's commands, whose data lies between bytes that must not change.
class Commands {
 public:
  explicit Commands(Wire& wire) : wire_(wire) {}

  void post(Command command, std::size_t size) {
    command.id = static_cast<std::uint16_t>(buffers_.size());
    command.space = 1;
    const Buffer& buffer =
        buffers_.emplace_back(Buffer{std::string(size + 2 * margin, '\0'), command.sends_data()});
    waiting_.insert(command.id);
    wire_.post(command,
               {reinterpret_cast<std::byte*>(const_cast<char*>(buffer.bytes.data())) + margin, size});
  }
  void transfer(std::uint8_t opcode, std::uint32_t size, std::uint32_t block_bytes) {
    post({.opcode = opcode, .dword10 = 1, .dword12 = std::max(size / block_bytes, 1U) - 1}, size);
  }

  void finish() {
    while (!waiting_.empty() && !wire_.fault()) {
      wire_.flush();
      bool heard = false;
      for (const Completion& completion : wire_.poll(heard))
        require(waiting_.erase(completion.id) == 1, "a command completes once");
      if (!heard) take_turn();
    }
    for (const auto& [bytes, sends] : buffers_) {
      const auto is_blank = [](std::string_view part) { return part == std::string(part.size(), '\0'); };
      require(is_blank(bytes.substr(0, margin)) && is_blank(bytes.substr(bytes.size() - margin)),
              "data lands only in its command's buffer");
      require(!sends || is_blank(bytes), "the buffer of a write stays as it is");
    }
    if (wire_.fault()) throw Error(wire_.fault().code(), wire_.fault().text());
  }

 private:
  static constexpr std::size_t margin = 64;

  struct Buffer {
    std::string bytes;
    bool sends;
  };

  Wire& wire_;
  std::vector<Buffer> buffers_;
  std::set<std::uint16_t> waiting_;
};

void use_namespace(const Approach& approach, Act act) {
  Association association(approach, 1h);
  const Limits& limits = association.bond().limits;
  require(std::has_single_bit(limits.block_bytes) && limits.block_bytes >= 512 &&
              limits.block_bytes <= IoQueue::small_stage_bytes &&
              limits.block_bytes <= limits.max_transfer_bytes,
          "a block fits a stage and a command");
  require(limits.depth != 0 && limits.depth <= max_depth, "a queue has room for a command");
  require(association.space().size_bytes != 0 && association.space().size_bytes <= INT64_MAX,
          "a namespace has a size");

  const IoQueue queue = association.open_queue();
  Commands commands(*queue.wire);
  const std::uint32_t size = act == using_large ? Stream::large_bytes : limits.block_bytes;
  if (act != reading) commands.transfer(io::write, size, limits.block_bytes);
  commands.transfer(io::read, size, limits.block_bytes);
  commands.post({.opcode = io::flush}, 0);
  commands.post({.opcode = io::write_zeroes, .dword10 = 9}, 0);
  commands.post({.opcode = io::dataset_management, .dword11 = io::deallocate}, sizeof(BlockRange));
  commands.finish();
  take_turn();
  association.tend();
}

void play(const base::Rail& rail, Act act, bool digests) {
  static verbs::Domains domains;
  static const Background thread;
  Approach approach{rail,
                    NvmeTarget::names_of(act == proving_key  ? NvmeTarget::locked
                                         : act == using_disk ? NvmeTarget::on_disk
                                         : act == reading    ? NvmeTarget::read_only
                                                             : NvmeTarget::writable),
                    domains, 1h, thread};
  approach.names.header_digests = approach.names.data_digests = digests;
  if (act == proving_key) {
    Dialogue(approach, {}, {}).enable();
  } else if (act == discovering) {
    // The addresses are the peer's words, and so are never dialled or looked up here.
    for (const auto& [name, rails] : discover(approach))
      require(!rails.empty(), "a subsystem has an address");
  } else {
    use_namespace(approach, act);
  }
}

}  // namespace

bool play_host(unsigned scene, const NvmePeer& peer) {
  static const base::Rail rail{base::Rail::Kind::local, fmt::format("weft-fuzz-{}", getpid())};
  static const base::Fd listener = tether::Address(rail).listen();
  std::vector<base::Fd> connections;
  take_turn = [&] {
    while (base::Fd socket = tether::accept_from(listener.get())) connections.push_back(std::move(socket));
    if (!peer(connections)) connections.clear();
  };
  seek_randomness(0);
  const auto act = static_cast<Act>(scene % with_digests % act_count);
  return accepts([&] { play(rail, act, (scene & with_digests) != 0); });
}

std::vector<NvmeRecording> record_nvme() {
  std::vector<NvmeRecording> recordings;
  for (const int scene :
       std::initializer_list<int>{discovering, discovering | with_digests, proving_key, using_memory,
                                  using_memory | with_digests, using_disk, using_large, reading}) {
    NvmeRecording& recording = recordings.emplace_back(NvmeRecording{static_cast<char>(scene)});
    NvmeTarget target;
    // The embedded target has no events, so this one takes a turn in which the host says nothing.
    const pdu::Answer event{{pdu::Type::completion, 0, sizeof event, 0, sizeof event},
                            {.result = page::changed_spaces << 16, .id = Dialogue::event}};
    const auto relay = [&](const std::vector<base::Fd>& connections) {
      std::size_t number = 0;
      std::string answer = (scene & with_digests) != 0 ? "" : raw(event);
      for (std::size_t index = 0; index < connections.size(); ++index) {
        const std::string said = receive_bytes(connections[index]);
        if (said.empty()) continue;
        recording.from_host.push_back(static_cast<char>(index) + said);
        answer = target.exchange(number = index, said);
      }
      recording.from_target.push_back(static_cast<char>(number) + answer);
      send_bytes(connections.at(number), answer);
      return !target.has_closed_any();
    };
    require(play_host(scene, relay), "the host and the target get through a scene", std::to_string(scene));
  }
  return recordings;
}

}  // namespace weft::fuzz

// The linker puts this in place of the call in which the host sleeps.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __wrap_ppoll(pollfd*, nfds_t, const timespec*, const sigset_t*) {
  weft::fuzz::take_turn();
  return 0;
}
