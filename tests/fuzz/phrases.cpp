// The small parsers of text. The first byte picks one.
#include <algorithm>
#include <array>

#include "allocator/bookkeeping.hpp"
#include "allocator/host/plan.hpp"
#include "base/node_room.hpp"
#include "base/places.hpp"
#include "base/units.hpp"
#include "bench/schedule/trace.hpp"
#include "control/client/event_reader.hpp"
#include "control/redfish/origin.hpp"
#include "tests/fuzz/support/target.hpp"
#include "transports/nvme/chap.hpp"
#include "transports/nvme/names.hpp"

namespace weft::fuzz {
namespace {

/// It is shown with two decimals, rounded down.
void check_shown(std::uint64_t value, std::uint64_t shown) {
  require(shown <= value && value - shown <= value / 100 + 1, "a quantity reads back as it is shown");
}

bool is_size(std::string_view text) {
  std::uint64_t size = 0;
  if (!accepts([&] { size = base::parse_size(text); })) return false;
  check_shown(size, base::parse_size(base::format_size(size)));
  return true;
}

bool is_duration(std::string_view text) {
  std::chrono::nanoseconds time{};
  if (!accepts([&] { time = base::parse_duration(text); })) return false;
  require(time.count() >= 0, "a time is not negative");
  check_shown(time.count(), base::parse_duration(base::format_duration(time)).count());
  return true;
}

bool is_places(std::string_view text) {
  std::vector<Place> places;
  if (!accepts([&] { places = base::parse_places(text); })) return false;
  require(!places.empty() && places.size() <= WEFT_MAX_PLACES, "there are some places, and not too many");
  for (const Place& place : places) require(place.weight <= base::max_weight, "a weight is in range");
  return true;
}

bool is_plan(std::string_view text) {
  allocator::Failure failure;
  allocator::Plan* const plan = allocator::Plan::parse(text, failure);
  require((plan == nullptr) == (failure.status() != WEFT_OK), "a refusal has a reason");
  if (plan == nullptr) return false;
  require(std::ranges::max(plan->position_of_cpu) < plan->positions.size(), "each CPU has a position");
  for (const std::span<allocator::Share> shares : plan->positions) {
    require(!shares.empty(), "each position has a node");
    for (const allocator::Share& share : shares)
      require(share.index < plan->held_bytes.size() && share.weight != 0,
              "each node has a count and a weight");
  }
  allocator::give_bookkeeping(plan);
  return true;
}

bool is_meminfo(std::string_view text) { return base::parse_room(text).available_bytes != UINT64_MAX; }

bool is_url(std::string_view text) {
  control::Url url;
  if (!accepts([&] { url = control::parse_url(std::string(text), control::Schemes::also_http); }))
    return false;
  // Whoever checks `host` must be checking where a call to `origin` goes.
  control::Url again;
  require(accepts([&] { again = control::parse_url(url.origin, control::Schemes::also_http); }) &&
              again.host == url.host && again.port == url.port,
          "an origin names the same host and port", url.origin);
  require(url.target.starts_with('/') && url.target.find_first_of("\r\n ") == std::string::npos,
          "a target cannot end a request's line", url.target);
  return true;
}

bool is_key(std::string_view text) {
  return accepts([&] { const nvme::chap::Key key(text); });
}

bool is_nqn(std::string_view text) {
  if (!accepts([&] { nvme::check_nqn(text, "host"); })) return false;
  const nvme::Uuid id = nvme::host_id_of(text);
  require(nvme::host_id_of(nvme::nqn_of(id)) == id, "a host's id reads back from its name");
  return true;
}

/// The MessageId of each record, and then the header with which the stream would be opened again.
std::vector<std::string> events_in(const std::vector<std::string_view>& pieces) {
  std::vector<std::string> seen;
  control::EventReader reader(
      [&](const control::Fields& record) { seen.push_back(record.text("MessageId")); });
  const control::Call call = reader.call("", {});
  for (const std::string_view piece : pieces) call.on_data(piece);
  for (const std::string& header : reader.call("", {}).headers) {
    require(header.find_first_of("\r\n") == std::string::npos, "an event's id cannot add a header", header);
    seen.push_back(header);
  }
  return seen;
}

bool is_event_stream(std::string_view text) {
  const std::vector<std::string> seen = events_in({text});
  require(events_in({text.substr(0, text.size() / 2), text.substr(text.size() / 2)}) == seen,
          "it does not matter where a stream is cut");
  return seen.size() > 1;
}

bool is_trace(std::string_view text) {
  bench::schedule::Trace trace;
  if (!accepts([&] { trace = bench::schedule::read_swf(file_with(text), 32, 1); })) return false;
  double earliest = 0;
  for (const bench::schedule::Job& job : trace.jobs) {
    require(job.submitted_s >= earliest && job.run_s > 0 && std::isfinite(job.run_s) && job.nodes != 0,
            "jobs are in order, and each takes time and a node");
    earliest = job.submitted_s;
  }
  return true;
}

struct Parser {
  bool (*takes)(std::string_view text);
  std::vector<std::string> seeds;
};

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> all{
      {is_size, {"4096", " 4 gib", "1.5G", "15.99EiB"}},
      {is_duration, {"5", "500ms", "2.5 min", "7 µs", "8760h"}},
      {is_places, {"bandwidth,latency", "node0:3, node2:1", "0,2", "pool=cxl0"}},
      {is_plan, {"1;prefer;0-3,8=2,0,1;4-7=1,0,2", "1;interleave;0-7=0:3,2", "1;bind!;0=1"}},
      {is_meminfo, {"Node 0 MemTotal: 8192 kB\nNode 0 MemFree:  4096 kB\nNode 0 Active(file): 12 kB\n"}},
      {is_url, {"https://host.test:8443/a/b?c=d#e", "http://[::1]:80", "127.0.0.1"}},
      {is_key, {nvme::chap::Key::derived_from("seed")}},
      {is_nqn, {nvme::nqn_of(nvme::uuid_from("seed")), "nqn.2014-08.org.example:disk"}},
      {is_event_stream,
       {": ping\n\nid: 7\r\ndata: {\"Events\":\ndata: [{\"MessageId\":\"Weft.1.0.LeaseEnded\"}]}\n\n"}},
      {is_trace,
       {"; note\n1 9 0 60 64 -1 1024 -1 -1 -1 1 1 1 1 1 1 -1 -1\n2 0 0 5 -1 -1 -1 8 -1 -1 1 1 1 1 1 1 -1 "
        "-1\n"}}};
  return all;
}

}  // namespace

bool run(std::string_view input) {
  const Parser& parser = parsers()[take_byte(input) % parsers().size()];
  return parser.takes(input);
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (char index = 0; const Parser& parser : parsers()) {
    for (const std::string& seed : parser.seeds) all.push_back(index + seed);
    ++index;
  }
  return all;
}

}  // namespace weft::fuzz
