#include "transports/mapped/window.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "transports/patience.hpp"

namespace weft::mapped {
namespace {

using namespace std::chrono_literals;
using base::Status;
using program::AtomicCall;

constexpr std::uint64_t magic = 0x4e49'5774'6665'7789;  // "\x89weftWIN"
constexpr std::uint64_t current_version = 1;

// No host can wake another, so a wait polls, and after this long does so between naps.
constexpr auto polling_limit = 2ms;
constexpr auto longest_nap = 1ms;

using Word = std::atomic<std::uint64_t>;

void pause(Patience& patience) noexcept {
  const Clock::time_point now = Clock::now();
  if (!patience.keep_polling(now))
    std::this_thread::sleep_for(std::min<Clock::duration>(patience.waited(now) / 16, longest_nap));
}

}  // namespace

/// A line can be written back at any moment, and then shows its stores up to some point.
struct Window::Mailbox {
  struct alignas(line_bytes) Request {
    Word number;  ///< odd while the rest changes
    Word offset, operand, expected, op, type;
  } request;
  struct alignas(line_bytes) Reply {
    Word taken;  ///< published before the atomic is applied, so that a successor never applies it again
    Word status, previous;
    Word done;
  } reply;
};

/// Little-endian.
struct Window::Header {
  struct alignas(4096) Terms {
    Word magic, size_bytes, coherent;
    Word version;  ///< zero until the rest is whole
  } terms;
  std::array<Mailbox, WEFT_MAX_RANKS * lanes> mailboxes;
};

Window::Window(std::span<std::byte> bytes, Options options) : bytes_(bytes), options_(std::move(options)) {
  static_assert(sizeof(Mailbox) == 2 * line_bytes && sizeof(Header) <= WEFT_WINDOW_HEADER);
  if (!options_.coherent && !can_evict())
    base::fail(Errc::unsupported, "a window that is not coherent needs an x86-64 processor");
  // This host may hold stale lines from an earlier use.
  refresh(bytes_.first(WEFT_WINDOW_HEADER));
  options_.rank == 0 ? format() : await_format();

  const Header::Terms& terms = header().terms;
  if (terms.version != current_version) {
    base::fail(Errc::unsupported,
               "the window has version {}, and this weft reads {}; use one version on all hosts",
               terms.version.load(), current_version);
  }
  if (terms.size_bytes != bytes_.size() || (terms.coherent != 0) != options_.coherent) {
    base::fail(Errc::invalid_argument,
               "the window was set up with {} bytes and as {}coherent; give the same on every host, or zero "
               "its first {} to start anew",
               terms.size_bytes.load(), terms.coherent != 0 ? "" : "not ",
               base::format_size(WEFT_WINDOW_HEADER));
  }
  if (options_.rank == 0 && !options_.coherent) arbiter_.start("weft-window", [this] { serve(); });
}

Window::Header& Window::header() const noexcept { return *reinterpret_cast<Header*>(bytes_.data()); }

program::Memory Window::memory() noexcept {
  return {.base = bytes_.data() + WEFT_WINDOW_HEADER,
          .bounds = {bytes_.size() - WEFT_WINDOW_HEADER, true},
          .coherence = options_.coherent ? nullptr : this};
}

void Window::format() {
  Header::Terms& terms = header().terms;
  if (terms.magic == magic && terms.version != 0) return;
  const std::span words(reinterpret_cast<const std::uint64_t*>(bytes_.data()), WEFT_WINDOW_HEADER / 8);
  if (terms.magic != magic &&
      std::any_of(words.begin(), words.end(), [](std::uint64_t word) { return word != 0; })) {
    base::fail(Errc::denied,
               "the window holds data that is not weft's, and is left as it is; to use it all the same, zero "
               "its first {}",
               base::format_size(WEFT_WINDOW_HEADER));
  }
  terms.magic = magic;
  terms.size_bytes = bytes_.size();
  terms.coherent = options_.coherent ? 1 : 0;
  terms.version = current_version;
  evict(terms);
}

void Window::await_format() const {
  const Header::Terms& terms = header().terms;
  const Clock::time_point deadline = Clock::now() + options_.timeout;
  for (; terms.magic != magic || terms.version == 0; evict(terms)) {
    if (Clock::now() > deadline) {
      base::fail(Errc::timed_out,
                 "rank 0 has not set the window up within {}; start it, or raise WEFT_TIMEOUT",
                 base::format_duration(options_.timeout));
    }
    std::this_thread::sleep_for(longest_nap);
  }
}

std::uint64_t Window::apply(const AtomicCall& call) const noexcept {
  std::byte* const word = bytes_.data() + WEFT_WINDOW_HEADER + call.offset;
  refresh({word, 1});
  const std::uint64_t previous = program::apply_atomic(word, call.op, call.type, call.operand, call.expected);
  // Also after a load, which may have seen what another thread has yet to publish.
  if (options_.rank == 0) publish({word, 1});
  return previous;
}

Status Window::atomic(const AtomicCall& call, std::uint64_t& previous) noexcept {
  // Rank 0 publishes a word before it answers, so a load can read the memory.
  if (options_.rank == 0 || (call.op == WEFT_ATOMIC_LOAD && !in_doubt_)) {
    previous = apply(call);
    return WEFT_OK;
  }
  if (getpid() != process_) return WEFT_ERROR_FORKED;

  const Clock::time_point deadline = Clock::now() + options_.timeout;
  for (Patience patience(polling_limit); Clock::now() < deadline; pause(patience)) {
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      if (busy_[lane].exchange(true)) continue;
      const Status status = ask(header().mailboxes[options_.rank * lanes + lane], call, deadline, previous);
      in_doubt_ = status == WEFT_ERROR_TIMED_OUT;
      busy_[lane] = false;
      return status;
    }
  }
  return WEFT_ERROR_TIMED_OUT;
}

std::uint64_t Window::post(Mailbox& mailbox, const AtomicCall& call) const noexcept {
  Mailbox::Request& request = mailbox.request;
  const std::uint64_t changing = request.number | 1;
  request.number = changing;
  request.offset = call.offset;
  request.operand = call.operand;
  request.expected = call.expected;
  request.op = call.op;
  request.type = call.type;
  request.number = changing + 1;
  evict(request);
  return changing + 1;
}

Status Window::ask(Mailbox& mailbox, const AtomicCall& call, Clock::time_point deadline,
                   std::uint64_t& previous) const noexcept {
  const std::uint64_t number = post(mailbox, call);
  const Mailbox::Reply& reply = mailbox.reply;
  for (Patience patience(polling_limit);; pause(patience)) {
    const bool late = Clock::now() > deadline;
    evict(reply);
    if (reply.done == number) break;
    if (!late) continue;
    // Withdraws it, or a rank 0 that came much later would apply it.
    post(mailbox, {.op = WEFT_ATOMIC_LOAD, .type = WEFT_U64});
    return WEFT_ERROR_TIMED_OUT;
  }
  previous = reply.previous;
  return static_cast<Status>(reply.status.load());
}

void Window::serve() noexcept {
  constexpr unsigned sweeps_for_newcomers = 16;
  std::size_t in_use = 0;
  Patience patience(polling_limit);
  for (unsigned sweep = 0; !arbiter_.stopping(); ++sweep) {
    const std::span all = std::span(header().mailboxes).subspan(lanes);
    const std::span mailboxes = sweep % sweeps_for_newcomers == 0 ? all : all.first(in_use);
    refresh(std::as_bytes(mailboxes));
    bool worked = false;
    for (std::size_t index = 0; index < mailboxes.size(); ++index) {
      if (!answer(mailboxes[index])) continue;
      worked = true;
      in_use = std::max(in_use, index + 1);
    }
    worked ? patience.renew() : pause(patience);
  }
}

bool Window::answer(Mailbox& mailbox) noexcept {
  const Mailbox::Request& request = mailbox.request;
  Mailbox::Reply& reply = mailbox.reply;
  const std::uint64_t number = request.number;
  if (number % 2 != 0 || number == reply.done) return false;
  const AtomicCall call{request.offset, request.operand, request.expected,
                        static_cast<std::uint32_t>(request.op), static_cast<std::uint32_t>(request.type)};
  if (request.number != number) return false;

  const Status status = reply.taken == number ? WEFT_ERROR_PEER_LOST
                        : !program::is_atomic(call.op, call.type)
                            ? WEFT_ERROR_MALFORMED
                            : memory().bounds.check_atomic(call.offset, call.op, call.type);
  if (status == WEFT_OK) {
    reply.taken = number;
    evict(reply);
    reply.previous = apply(call);
  }
  reply.status = status;
  reply.done = number;
  evict(reply);
  return true;
}

}  // namespace weft::mapped
