// The binary messages beside requests: replies, a tether, a mirror's stream and a courier's frames. The first
// byte picks one.
#include <fcntl.h>
#include <sys/epoll.h>

#include <cstring>

#include "tests/fuzz/support/target.hpp"
#include "transports/courier/frames.hpp"
#include "transports/mirror/log.hpp"
#include "transports/program/batch.hpp"
#include "transports/program/serve.hpp"
#include "transports/server/peer.hpp"

namespace weft::fuzz {
namespace {

namespace wire = program::wire;

constexpr std::size_t region_bytes = 4096;

/// A client's request with an operation of each kind, which waits for its reply.
class Asker {
 public:
  Asker() {
    const weft_value at = chain_.add({.kind = WEFT_STEP_LOAD, .size = 8});
    chain_.add({.kind = WEFT_STEP_PUT, .a = {at, 8}, .buffer = &buffers_[0], .size = 8});
    chain_.add({.kind = WEFT_STEP_GET, .a = {at, 0}, .buffer = &buffers_[16], .size = 16});
    chain_.reset();
    tasks_ = {task({.kind = WEFT_OP_PUT, .buffer = &buffers_[40], .size = 8}),
              task({.kind = WEFT_OP_GET, .buffer = &buffers_[56], .size = 16, .buffer_layout = &column_}),
              task({.kind = WEFT_OP_ATOMIC, .buffer = &buffers_[104], .size = 4, .type = WEFT_U32}),
              task({.kind = WEFT_OP_CHAIN, .chain = &chain_})};
    batch_.open(frame_, 0, 0);
    for (program::Task& one : tasks_) require(batch_.add(one, 1), "the request has room");
  }

  std::span<const std::byte> request() { return std::span(frame_).first(batch_.close()); }

  bool settle(std::string_view reply) {
    const bool fits = batch_.settle(wire::Reader(bytes_in(reply)));
    for (const auto& [at, size] : {std::pair{16, 16}, {56, 8}, {88, 8}, {104, 4}})
      std::memset(&buffers_[at], 0, size);
    require(buffers_ == decltype(buffers_){}, "a reply changes only the buffers that wait for it");
    const program::Task& chained = tasks_.back();
    require(chained.step <= chain_.steps().size(), "a chain stops at one of its steps");
    const auto is_own = [&](std::size_t at, std::size_t size, bool write) {
      return chained.buffer == &buffers_[at] && chained.size == size && chained.write == write;
    };
    require(!chained.bulk || is_own(0, 8, true) || is_own(16, 16, false),
            "a chain goes on with its own buffers");
    return fits;
  }

 private:
  static program::Task task(const weft_op& op) {
    program::Task made(op, 0);
    made.write = op.kind == WEFT_OP_PUT;
    made.buffer = static_cast<std::byte*>(op.buffer);
    made.size = op.size;
    return made;
  }

  std::array<std::byte, 128> buffers_{};
  const program::RowLayout column_{8, 2, 32};
  program::Chain chain_;
  std::array<program::Task, 4> tasks_;
  std::array<std::byte, wire::frame_bytes> frame_;
  program::Batch batch_;
};

bool is_reply(std::string_view input) { return Asker().settle(input); }

std::string reply_seed() {
  std::vector<std::byte> reply(wire::frame_bytes);
  const program::Memory memory{guarded(region_bytes).data(), {region_bytes, true}};
  reply.resize(std::make_unique<program::Workbench>()->serve(Asker().request(), {{1, memory}}, reply));
  return std::string(text_in(reply).substr(sizeof(wire::Header)));
}

/// One region, with a token for reading and one for writing.
struct Served {
  static constexpr std::uint64_t id = 7;

  Served() {
    seek_randomness(0);
    const base::PoolConfig pool{.huge_pages = base::HugePages::never};
    const base::ChunkId chunk = registry.add(std::make_shared<server::Chunk>(pool, region_bytes), {});
    reader = registry.grant(chunk, false).first;
    writer = registry.grant(chunk, true).first;
  }

  static Served& get() {
    static Served served;
    return served;
  }

  server::Registry registry;
  base::Token reader;
  base::Token writer;
};

// A tether over a Unix socket opens no fabric session, so no name in a message is ever dialled.
bool is_tether(std::string_view input) {
  Served& served = Served::get();
  auto [near, far] = socket_pair();
  server::Switchboard switchboard({});
  server::Replicas replicas;
  server::Peer peer(std::move(far), Served::id, served.registry, switchboard, replicas);
  tether::Channel client(std::move(near));
  bool granted = false;
  for (tether::Message request; !peer.finished() && input.size() >= sizeof request;
       input.remove_prefix(sizeof request)) {
    wire::Reader(bytes_in(input)).read(&request);
    client.send(request);
    peer.serve();
    const std::optional<tether::Parcel> reply = client.receive();
    require(reply.has_value() == (request.call != 0 && request.version == tether::Message::current_version),
            "each call has a reply");
    if (!reply) continue;
    require(reply->message.call == request.call && !client.receive(), "each call has only its own reply");
    if (!reply->fd) continue;
    const bool writable = (fcntl(reply->fd.get(), F_GETFL) & O_ACCMODE) != O_RDONLY;
    require(request.token == served.writer || (request.token == served.reader && !writable),
            "memory is handed out only as far as the token allows");
    granted = true;
  }
  return granted;
}

std::string tether_seed() {
  using tether::Kind;
  using tether::Message;
  std::string messages;
  const auto add = [&](Kind kind, std::uint32_t handle, const base::Token& token) {
    messages += raw(Message{.kind = kind,
                            .flags = Message::map | Message::writable,
                            .call = static_cast<std::uint32_t>(messages.size() + 1),
                            .handle = handle,
                            .server = Served::id,
                            .epoch = 1,
                            .token = token});
  };
  add(Kind::attach, 1, Served::get().reader);
  add(Kind::attach, 2, Served::get().writer);
  add(Kind::detach, 1, {});
  return messages;
}

struct Followed {
  std::string region;
  std::string last_mark;
  std::size_t receipts;
  bool broken;

  bool operator==(const Followed&) const = default;
};

Followed follow(const std::vector<std::string_view>& pieces) {
  struct Medium final : program::Persistence {
    base::Status persist(program::Range range) const noexcept override {
      require(range.size() <= region_bytes, "a follower persists only its region");
      return WEFT_OK;
    }
  } const medium;
  static const std::span region = guarded(region_bytes);
  static const base::Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  std::memset(region.data(), 0, region.size());
  const program::Memory memory{region.data(), {region.size(), true, true}, nullptr, &medium};
  auto [near, far] = socket_pair();
  mirror::Receipts receipts;
  mirror::Intake intake({std::move(far), epoll.get(), nullptr}, memory, receipts);
  for (const std::string_view piece : pieces) {
    send_bytes(near, piece);
    intake.advance();
  }
  std::string marks = receive_bytes(near);
  marks.erase(0, marks.size() - std::min(marks.size(), sizeof(mirror::Mark)));
  return {std::string(text_in(region)), marks, receipts.all().size(), intake.is_broken()};
}

bool is_mirror_stream(std::string_view input) {
  const Followed whole = follow({input});
  Followed cut = follow({input.substr(0, input.size() / 2), input.substr(input.size() / 2)});
  // A last frame with the mark 0 holds back the confirmation of those that came with it.
  if (whole.last_mark.empty()) cut.last_mark.clear();
  require(cut == whole, "it does not matter where a stream is cut");
  return !whole.broken && !whole.last_mark.empty();
}

std::string mirror_seed() {
  const base::Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  auto [near, far] = socket_pair();
  mirror::Stream stream(std::move(far), epoll.get(), nullptr);
  mirror::Log log;
  log.put(region_bytes - 5, bytes_in("bytes"));
  log.write_to(stream, 1);
  log.persist(0, region_bytes);
  log.receipt({1, 2, 3, 0}, mirror::bytes_of(wire::Answer{}));
  log.write_to(stream, 2);
  stream.flush();
  return receive_bytes(near);
}

/// Each piece is a frame, after a byte that is its place in the sequence.
bool is_courier_frames(std::string_view input) {
  courier::FrameReader reader;
  const auto take = [&](const courier::Record& record, const std::byte* payload) {
    require(input.find(raw(record) + std::string(text_in({payload, record.size_bytes}))) !=
                std::string_view::npos,
            "a record and all its bytes were sent");
    return true;
  };
  const std::vector<std::string_view> frames = pieces_of(input);
  for (std::string_view frame : frames) {
    const unsigned sequence = take_byte(frame);
    if (!reader.read(sequence, bytes_in(frame), take)) return false;
  }
  require(reader.frames_read() <= frames.size(), "no frame is read twice");
  return reader.frames_read() == frames.size();
}

std::string courier_seed() {
  const std::string record =
      raw(courier::Record{.kind = courier::Kind::message, .size_bytes = 5}) + "hello...";
  return joined({'\1' + record, '\0' + record + record, '\2' + raw(courier::Record{courier::Kind::credit})});
}

constexpr std::array parsers{std::pair{&is_reply, &reply_seed}, std::pair{&is_tether, &tether_seed},
                             std::pair{&is_mirror_stream, &mirror_seed},
                             std::pair{&is_courier_frames, &courier_seed}};

}  // namespace

bool run(std::string_view input) {
  const auto takes = parsers[take_byte(input) % parsers.size()].first;
  return takes(input);
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  all.reserve(std::size(parsers));
  for (const auto& parser : parsers) all.push_back(static_cast<char>(all.size()) + parser.second());
  return all;
}

}  // namespace weft::fuzz
