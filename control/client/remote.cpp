// Leases from a Redfish service.
#include <algorithm>
#include <atomic>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/units.hpp"
#include "control/client/client.hpp"
#include "control/client/event_reader.hpp"
#include "control/client/renewer.hpp"
#include "control/redfish/json.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/routes.hpp"
#include "control/service/composer.hpp"

namespace weft::control {
namespace {

/// False if the call throws Errc::not_found.
template <class Action>
bool unless_missing(Action action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (base::code_of(error) != Errc::not_found) throw;
    return false;
  }
}

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Failure = Answer::Failure;

/// Keeps sums of time-outs from overflowing.
constexpr std::chrono::nanoseconds longest_timeout = 24h;
constexpr std::chrono::nanoseconds last_report_time = 500ms;

class RemoteClient final : public Client {
 public:
  RemoteClient(const base::Config& config, LeaseListener listener, std::function<std::uint64_t()> traffic)
      : origin_(service_origin(config)),
        timeout_(std::min(config.timeout, longest_timeout)),
        maps_(config.transport.value_or(Path::mapped) == Path::mapped),
        initiators_(initiator_names(config.foreign)),
        traffic_(std::move(traffic)),
        renewer_(std::bind_front(&RemoteClient::renew, this), std::move(listener)) {
    insist({.path = uri::composition, .timeout = timeout_});
  }

  /// A renewal under way must fail before the renewer waits for its thread.
  ~RemoteClient() override {
    tell_last_traffic();
    caller_.stop();
  }

  Lease acquire(const LeaseRequest& request) override {
    if (!request.name.empty()) check_region_name(request.name);
    Json body = demand_of(request);
    body.update({{"RequestId", base::random_hex(16)},
                 {"Holder", holder_},
                 {"Name", request.name},
                 {"Keep", request.keep}});
    return hold(act("Acquire", body, time_to_commit(request.size_bytes)));
  }

  Lease attach(const std::string& name, base::Rights rights, bool stays) override {
    check_region_reference(name);
    return hold(act("Attach", {{"RequestId", base::random_hex(16)},
                               {"Holder", holder_},
                               {"Initiators", initiators_},
                               {"Name", name},
                               {"ReadOnly", rights == base::Rights::read},
                               {"Stays", stays}}));
  }

  base::Striping striping_of(const std::string& name) override {
    const Json found = act("FindStripes", {{"Name", name}});
    return {std::clamp(Fields(found).optional_index("Stripes").value_or(1), 1U, base::Striping::max_count)};
  }

  base::Descriptor attach_kernel(const std::string& name) override {
    check_region_reference(name);
    const std::string request = base::Token::derived_from(base::host_name() + '/' + name).hex();
    return descriptor_of(
        act("Attach", {{"RequestId", request}, {"Initiators", initiators_}, {"Name", name}, {"Keep", true}}));
  }

  base::Descriptor describe(const LeaseId& lease) override { return locate(lease, false).descriptor; }

  Lease locate(const LeaseId& lease, bool stays) override {
    const Json connection = act("Describe", {{"Connection", lease.key()}, {"Stays", stays}});
    return {lease, Fields(connection).oem().text("Pool"), descriptor_of(connection)};
  }

  void confirm_cleared(const LeaseId& lease) override {
    insist(action("ConfirmCleared", {{"Connection", uri::last_segment(lease.value)}}));
  }

  void release(const LeaseId& lease) noexcept override {
    try {
      if (!renewer_.drop(lease)) return;
      const Call call{.method = "DELETE", .path = lease.value, .timeout = timeout_};
      // Behind a silent service, a program that returns many leases waits once and not for each.
      if (Clock::now() < silent_until_.load()) return caller_.send(origin_, call, [](const Answer&) {});
      const Answer answer = origin_.replicas ? repeat(call) : caller_.wait(origin_, call);
      if (answer.failure == Failure::silent || (origin_.replicas && answer.failure != Failure::none))
        silent_until_ = Clock::now() + timeout_;
      if (!answer.ok() && answer.status != 404) throw error_of(answer, origin_.url);
    } catch (const std::exception& error) {
      base::log(base::LogLevel::info, "a lease is left to expire: {}", error.what());
    }
  }

  void release_name(const std::string& name) override {
    check_region_name(name);
    base::Striping striping;
    try {
      return release_one(name);
    } catch (const Error& error) {
      if (error.code() != Errc::not_found || (striping = striping_of(name)).count == 1) throw;
    }
    for (unsigned index = 0; index < striping.count; ++index)
      unless_missing([&] { release_one(striping.name_of(name, index)); });
  }

  std::vector<PoolVerdict> explain(const LeaseRequest& request) override {
    std::vector<PoolVerdict> verdicts;
    const Json answer = act("Explain", demand_of(request));
    for (const Fields& verdict : Fields(answer).objects("Verdicts"))
      verdicts.push_back({verdict.text("Pool"), verdict.optional_index("Rank"), verdict.text("Reason")});
    return verdicts;
  }

  std::vector<PoolInfo> pools() override {
    const std::string here = base::host_identity();
    std::vector<PoolInfo> infos;
    list("ListPools", [&](const Fields& domain) {
      const Fields oem = domain.oem();
      const bool block = oem.flag("Block");
      const std::vector<std::string> reached = oem.texts("Initiators");
      const bool local =
          oem.text("Host") == here || std::find_first_of(reached.begin(), reached.end(), initiators_.begin(),
                                                         initiators_.end()) != reached.end();
      infos.push_back({oem.text("Pool"), oem.text("HostName"), !block && local, oem.flag("Available"),
                       oem.optional_index("Node"), oem.number("SizeBytes"), oem.number("FreeBytes"),
                       oem.number("SetAsideBytes"), oem.flag("Persistent"), block, oem.flag("Draining"),
                       oem.flag("Asleep")});
    });
    return infos;
  }

  std::vector<LeaseInfo> leases() override {
    std::vector<LeaseInfo> infos;
    list("ListChunks", [&](const Fields& chunk) {
      const Fields oem = chunk.oem();
      infos.push_back({chunk.text("Id"), oem.text_or("Name", ""), oem.text("Pool"), oem.number("SizeBytes"),
                       oem.flag("Keep"), static_cast<unsigned>(oem.number("Holders"))});
      infos.back().tenant = oem.text("Tenant");
      infos.back().copies = oem.texts("CopyPools");
      if (const auto left = oem.optional_number("ExpiresInMilliseconds"))
        infos.back().expires_in.emplace(*left);
    });
    return infos;
  }

 private:
  /// The name is looked up first, so that a repeated request cannot end a successor of the same name.
  void release_one(const std::string& name) {
    const auto find = [&] {
      const Json found = act("Find", {{"Name", name}});
      return Fields(found).text("@odata.id");
    };
    const std::string chunk = find();
    // A chunk is also not found while its agent is being replaced, and a second look tells that.
    while (!unless_missing([&] { insist({.method = "DELETE", .path = chunk, .timeout = timeout_}); })) {
      std::string again;
      if (!unless_missing([&] { again = find(); }) || again != chunk) return;
    }
  }

  Json demand_of(const LeaseRequest& request) const {
    const Demand demand = demand_from_here(request);
    Json body = {{"SizeBytes", request.size_bytes},
                 {"Mappable", request.mappable},
                 {"Tier", base::name_of(request.tier)},
                 {"Pool", request.pool},
                 {"Persistent", request.persistent},
                 {"Block", request.block},
                 {"Host", demand.host},
                 {"HostNodes", demand.nodes},
                 {"Initiators", initiators_}};
    if (!maps_ && !request.mappable) body["Unmapped"] = true;
    if (request.node) body["Node"] = *request.node;
    if (request.copies != 1) body["Copies"] = request.copies;
    if (request.policy) body["Policy"] = base::name_of(*request.policy);
    return body;
  }

  /// What has moved since the last report. A report that fails is not repeated.
  std::uint64_t new_traffic() {
    const std::scoped_lock lock(traffic_mutex_);
    const std::uint64_t moved = traffic_ ? traffic_() : 0;
    return moved - std::exchange(moved_told_, moved);
  }

  void tell_last_traffic() noexcept try {
    const std::uint64_t bytes = new_traffic();
    if (bytes == 0 || Clock::now() < silent_until_.load()) return;
    Call call = action("Renew", {{"TrafficBytes", bytes}});
    call.timeout = last_report_time;
    caller_.wait(origin_, call);
  } catch (const std::exception&) {
    // It is only a statistic.
  }

  /// Opens the stream of this holder's events unless it is open. Renewals tell of what happens meanwhile.
  void listen() {
    if (!listening_.exchange(true))
      caller_.send(origin_, events_.call("?holder=" + holder_, timeout_),
                   [this](const Answer&) { listening_ = false; });
  }

  void hear(const Fields& record) {
    if (!record.text("MessageId").ends_with(".LeaseEnded")) return renewer_.hurry();
    renewer_.lose({record.link("OriginOfCondition")},
                  "the service has ended the lease: " + record.texts("MessageArgs").at(1));
  }

  /// Repeats the call until it is answered or its time is up, so it must be safe to repeat.
  Answer repeat(Call call) {
    const Clock::time_point deadline = Clock::now() + call.timeout;
    const std::shared_ptr<Replicas>& replicas = origin_.replicas;
    // A silent replica must leave time for another, which needs the time for committing memory again.
    if (replicas) call.timeout -= timeout_ * 2 / 3;
    Clock::time_point last_try = replicas ? Clock::time_point::max() : deadline;
    for (std::chrono::nanoseconds pause = 10ms;;
         pause = std::min<std::chrono::nanoseconds>(2 * pause, 200ms)) {
      if (!replicas) call.timeout = deadline - Clock::now();
      Answer answer = caller_.wait(origin_, call);
      if (answer.failure == Failure::none) silent_until_ = Clock::time_point();
      // The time for committing memory is no reason to wait longer for a service that is not there.
      last_try = std::min(last_try, Clock::now() + timeout_);
      const bool passing =
          answer.failure == Failure::unreachable || (answer.failure == Failure::silent && replicas);
      if (!passing || Clock::now() + 2 * pause >= last_try) return answer;
      std::this_thread::sleep_for(pause);
    }
  }

  std::string insist(const Call& call) {
    Answer answer = repeat(call);
    if (!answer.ok()) throw error_of(answer, origin_.url);
    return std::move(answer.body);
  }

  Call action(std::string_view name, const Json& body, std::chrono::nanoseconds extra_time = {}) const {
    return {"POST", uri::action(uri::composition, name), to_text(body), timeout_ + extra_time};
  }

  Json act(std::string_view name, const Json& body, std::chrono::nanoseconds extra_time = {}) {
    return parse_object(insist(action(name, body, extra_time)));
  }

  void list(std::string_view name, const std::function<void(const Fields&)>& take) {
    std::string after;
    do {
      const Json page = act(name, {{"After", after}});
      for (const Fields& member : Fields(page).objects("Members")) take(member);
      after = Fields(page).text_or("Next", "");
    } while (!after.empty());
  }

  static base::Descriptor descriptor_of(const Json& connection) {
    return base::parse_descriptor(Fields(connection).oem().text("Descriptor"));
  }

  static History history_of(const Fields& fields) {
    return {fields.optional_number("Epoch").value_or(1), fields.optional_number("CopiesLost").value_or(0),
            fields.flag("LacksCopy")};
  }

  Lease hold(const Json& connection) {
    const Fields oem = Fields(connection).oem();
    Lease lease{{Fields(connection).text("@odata.id")},
                oem.text("Pool"),
                descriptor_of(connection),
                oem.flag("Uncleared")};
    renewer_.hold(lease.id, std::chrono::milliseconds(oem.number("TermMilliseconds")), history_of(oem));
    listen();
    return lease;
  }

  Renewal renew(const std::vector<LeaseId>& leases, std::chrono::nanoseconds timeout) {
    std::map<std::string, const LeaseId*> by_id;
    Json ids = Json::array();
    for (const LeaseId& lease : leases)
      ids.push_back(by_id.emplace(uri::last_segment(lease.value), &lease).first->first);
    Call call = action("Renew", {{"Connections", std::move(ids)}, {"TrafficBytes", new_traffic()}});
    call.timeout = std::min(call.timeout, timeout);
    const Answer answer = caller_.wait(origin_, call);
    if (!answer.ok()) throw error_of(answer, origin_.url);
    silent_until_ = Clock::time_point();
    listen();

    const Json body = parse_object(answer.body);
    Renewal renewal{std::chrono::milliseconds(Fields(body).number("TermMilliseconds"))};
    for (const std::string& id : Fields(body).texts("Ended")) renewal.ended.insert(*by_id.at(id));
    for (const std::string& id : Fields(body).texts("Degraded")) renewal.degraded.insert(*by_id.at(id));
    for (const Fields& moved : Fields(body).objects("Moved"))
      renewal.histories.emplace(*by_id.at(moved.text("Id")), history_of(moved));
    return renewal;
  }

  Origin origin_;
  std::chrono::nanoseconds timeout_;
  std::atomic<Clock::time_point> silent_until_{};
  const std::string holder_ = base::random_hex(16);
  const bool maps_;
  const std::vector<std::string> initiators_;
  const std::function<std::uint64_t()> traffic_;
  std::mutex traffic_mutex_;
  std::uint64_t moved_told_ = 0;
  std::atomic<bool> listening_ = false;
  EventReader events_{std::bind_front(&RemoteClient::hear, this)};
  Caller caller_;
  Renewer renewer_;
};

}  // namespace

std::unique_ptr<Client> connect_to_service(const base::Config& config, LeaseListener listener,
                                           std::function<std::uint64_t()> traffic) {
  return std::make_unique<RemoteClient>(config, std::move(listener), std::move(traffic));
}

}  // namespace weft::control
