// Requests as a memory server receives them. The first byte says what kind of memory the client holds.
#include <algorithm>
#include <cstring>

#include "tests/fuzz/support/target.hpp"
#include "tests/transports/program/request.hpp"
#include "transports/mirror/replica.hpp"
#include "transports/program/inbox.hpp"
#include "transports/program/serve.hpp"

namespace weft::fuzz {
namespace {

using namespace program;
using test::RawRequest;

constexpr std::size_t region_bytes = 4096;

enum Kind : char { plain, read_only, published, mirrored, kind_count };

/// Copies what is published, as a follower or another host would see it.
class Witness final : public Coherence, public Persistence {
 public:
  explicit Witness(std::span<std::byte> region) : region_(region), seen_(text_in(region)) {}

  const std::string& seen() const noexcept { return seen_; }

  void publish(Range range) const noexcept override {
    text_in(range).copy(&seen_[offset_of(range)], range.size());
  }
  void refresh(Range range) const noexcept override { offset_of(range); }
  Status persist(Range range) const noexcept override { return offset_of(range), WEFT_OK; }
  Status atomic(const AtomicCall& call, std::uint64_t& previous) noexcept override {
    previous = apply_atomic(region_.data() + call.offset, call.op, call.type, call.operand, call.expected);
    publish(region_.subspan(call.offset, width_of(call.type)));
    return WEFT_OK;
  }

 private:
  std::size_t offset_of(Range range) const noexcept {
    const auto offset = static_cast<std::size_t>(range.data() - region_.data());
    require(offset <= region_.size() && range.size() <= region_.size() - offset,
            "a range lies in the region");
    return offset;
  }

  std::span<std::byte> region_;
  mutable std::string seen_;
};

/// Each word is the offset of another.
const std::string& first_contents() {
  static const std::string contents = [] {
    std::string words;
    for (std::uint64_t word = 0; word < region_bytes / 8; ++word)
      words += raw((word * 37 + 1) * 8 % region_bytes);
    return words;
  }();
  return contents;
}

struct Outcome {
  std::string reply;
  std::string region;

  bool operator==(const Outcome&) const = default;
};

Outcome serve(Workbench& workbench, Kind kind, std::string_view request, int stale) {
  static const std::span region = guarded(region_bytes);
  static const std::span reply = guarded(wire::frame_bytes);
  std::memcpy(region.data(), first_contents().data(), region_bytes);
  std::memset(reply.data(), stale, reply.size());

  static Inbox inbox;
  Witness witness(region);
  Memory memory{region.data(), {region_bytes, kind != read_only, true}, &inbox, &witness};
  std::vector<mirror::Replica*> active;
  mirror::Replica replica(memory, -1, active);
  if (kind == published) memory.coherence = &witness;
  if (kind == mirrored) memory = replica.memory(true);

  const std::size_t size = workbench.serve(bytes_in(request), {{RawRequest::region, memory}}, reply);
  require(size >= sizeof(wire::Header) && size <= reply.size(), "a reply fits a frame");
  require(kind != read_only || text_in(region) == first_contents(), "a reader changes nothing");
  require(kind != published || text_in(region) == witness.seen(), "every write is published");
  std::array<std::byte, WEFT_MAX_MESSAGE> message;
  for (std::size_t length = 0; inbox.pop(message.data(), 0, length) == WEFT_OK;)
    require(request.find(text_in(std::span(message).first(length))) != std::string_view::npos,
            "a message was sent");
  return {std::string(text_in(reply.first(size))), std::string(text_in(region))};
}

wire::Header header_of(std::string_view frame) {
  wire::Header header{};
  wire::Reader(bytes_in(frame)).read(&header);
  return header;
}

/// A request of one record that RawRequest has no call for.
std::string one_record(wire::Kind kind, std::uint16_t length, const std::string& rest) {
  return raw(wire::Header{wire::version, 1, 0, 0}) +
         raw(wire::Record{kind, 0, length, RawRequest::region, 0}) + rest;
}

}  // namespace

bool run(std::string_view input) {
  const auto kind = static_cast<Kind>(take_byte(input) % kind_count);
  if (input.size() < sizeof(wire::Header) || input.size() > wire::frame_bytes) return false;

  // One has served nobody, and the other has just read the region for someone else.
  static const auto earlier =
      RawRequest()
          .chain({{.code = Code::get, .b = region_bytes}, {.code = Code::load, .type = 8, .result = 3}},
                 region_bytes)
          .bytes();
  static Workbench used;
  serve(used, plain, text_in(earlier), 0);
  const Outcome outcome = serve(*std::make_unique<Workbench>(), kind, input, 0);
  require(serve(used, kind, input, 0x5e) == outcome, "nothing of an earlier request or reply shows");

  const wire::Header asked = header_of(input);
  const wire::Header answered = header_of(outcome.reply);
  require(answered.slot == asked.slot && answered.session == asked.session && answered.count <= asked.count,
          "a reply is for its request");
  return answered.count == asked.count && test::first_answer(bytes_in(outcome.reply)).status == WEFT_OK;
}

std::vector<std::string> seeds() {
  const std::vector<Step> walk{{.code = Code::load, .op = 2, .type = 8, .result = 1},
                               {.code = Code::load, .op = 1, .type = 8, .result = 2, .value_a = 1},
                               {.code = Code::require, .op = WEFT_LESS, .value_a = 2, .b = region_bytes},
                               {.code = Code::get, .flags = Step::loaded_offset, .value_a = 2, .b = 8}};
  const std::vector<Step> loop{{.code = Code::compute, .result = 1, .b = 3},
                               {.code = Code::put, .a = region_bytes - 16, .b = 16},
                               {.code = Code::store, .type = 2, .a = 7, .b = 9},
                               {.code = Code::atomic, .op = WEFT_ATOMIC_ADD, .type = WEFT_F32, .result = 3},
                               {.code = Code::jump_if, .op = WEFT_GREATER, .c = 6},
                               {.code = Code::persist, .b = 64},
                               {.code = Code::again, .result = 1, .c = 1},
                               {.code = Code::get, .flags = Step::bulk, .b = region_bytes}};
  const wire::Once once{1, 2, 3, 0};
  std::vector<std::string> requests{
      one_record(wire::Kind::message, 5, "hello"), one_record(wire::Kind::persist, 0, raw(std::uint64_t{64})),
      one_record(wire::Kind::strided, 40,
                 raw(wire::Strided{4, 6, 2}) + raw(Dimension{3, 16}) + raw(Dimension{5, 256}))};
  for (const auto& request : {
           RawRequest().contiguous(false, 0, 64).contiguous(true, region_bytes - 8, 8).bytes(),
           RawRequest().strided(false, 0, 64, 16, {4, 32}).strided(true, 56, 64, 8, {8, 64}).bytes(),
           RawRequest().piece(false, 0, 8, {0, 8}).piece(true, 8, 8, {region_bytes - 16, 8}).bytes(),
           RawRequest().atomic(8, WEFT_ATOMIC_LOAD).atomic(8, WEFT_ATOMIC_MAX).bytes(),
           RawRequest().chain(walk, 8).chain(loop, 32).bytes(),
           RawRequest()
               .atomic_once(0, WEFT_ATOMIC_LOAD, once)
               .put_once(0, 8, once)
               .put_once(0, 8, {2, 1, 0, 0})
               .bytes(),
       }) {
    requests.emplace_back(text_in(request));
  }
  std::vector<std::string> all;
  for (const std::string& request : requests) {
    for (const Kind kind : {plain, read_only, published, mirrored}) {
      if (kind != read_only || &request != &requests[1]) all.push_back(static_cast<char>(kind) + request);
    }
  }
  return all;
}

}  // namespace weft::fuzz
