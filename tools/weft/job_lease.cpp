#include "tools/weft/job_lease.hpp"

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/quiet_thread.hpp"
#include "control/service/composer.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto shortest_pause = 50ms;
constexpr auto longest_pause = 2000ms;
/// In time-outs. A tenant's jobs are composed and ended one at a time, and many may come at once.
constexpr int patience = 4;

Json manifest_for(const base::Config& config, const JobIdentity& job, const JobOptions& options) {
  const control::Demand here = control::demand_from_here({});
  Json terms = {{"TokenDigest", base::Token::derived_from(job.token).hex()},
                {"Hosts", options.hosts},
                {"Host", here.host},
                {"HostNodes", here.nodes},
                {"Initiators", control::initiator_names(config.foreign)}};
  if (options.hosts.empty() && control::is_identifier(base::host_name()))
    terms["Hosts"].push_back(base::host_name());
  if (options.memory_bytes) terms["MemoryBytes"] = *options.memory_bytes;
  if (options.scratch_bytes) terms["ScratchBytes"] = *options.scratch_bytes;
  const Json stanza = {{"StanzaType", "ComposeSystem"},
                       {"StanzaId", job.name},
                       {"Request", {{"Oem", {{"Weft", {{"Job", std::move(terms)}}}}}}}};
  return {{"RequestFormat", "Manifest"},
          {"RequestType", "Apply"},
          {"Manifest", {{"Stanzas", Json::array({stanza})}}}};
}

/// Whether the job would fit into the pools if they were empty.
bool could_ever_fit(const base::Config& config, const JobOptions& options) {
  std::uint64_t largest = 0;
  std::vector<std::uint64_t> blocks;
  for (const control::PoolInfo& pool : control::connect_to_service(config, {})->pools()) {
    if (pool.block) blocks.push_back(pool.size_bytes);
    if (!pool.block && !pool.persistent) largest = std::max(largest, pool.size_bytes);
  }
  std::sort(blocks.rbegin(), blocks.rend());
  std::uint64_t widest = 0;
  for (std::size_t count = 1; count <= std::min<std::size_t>(blocks.size(), base::Striping::max_count);
       ++count)
    widest = std::max(widest, count * blocks[count - 1]);
  return options.memory_bytes.value_or(0) <= largest && options.scratch_bytes.value_or(0) <= widest;
}

/// Returns the system. To a user of jobs, the stanza that a refusal names means nothing.
std::string apply_once(Redfish& service, const Json& manifest, const JobIdentity& job) try {
  const Json answer = service.send("POST", uri::compose, manifest);
  return Fields(answer).object("Manifest").objects("Stanzas").at(0).link("Response");
} catch (const Error& error) {
  const std::string sentence = error.what();
  const std::string stanza = fmt::format("in the stanza {}, ", base::cited(job.name));
  throw Error(base::code_of(error), sentence.substr(sentence.starts_with(stanza) ? stanza.size() : 0));
}

std::string compose(const base::Config& owner, const JobIdentity& job, const JobOptions& options,
                    const std::function<void(std::chrono::milliseconds)>& pause) {
  Redfish service(control::service_origin(owner), owner.timeout);
  const Json manifest = manifest_for(owner, job, options);
  const Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> unavailable_until;
  bool told = false;
  for (auto delay = shortest_pause;; delay = std::min(2 * delay, longest_pause)) {
    try {
      return apply_once(service, manifest, job);
    } catch (const Error& error) {
      const bool full = error.code() == Errc::pool_full || error.code() == Errc::quota_reached;
      if (!full && error.code() != Errc::service_unavailable) throw;
      // A try may itself have waited long, as for a pool to wake.
      if (!full && !unavailable_until) unavailable_until = Clock::now() + patience * owner.timeout;
      if (full) unavailable_until.reset();
      const Clock::time_point end =
          std::max(start + options.wait.value_or(0s), unavailable_until.value_or(start));
      if (Clock::now() >= end || (full && !told && !could_ever_fit(owner, options))) throw;
      if (full && !std::exchange(told, true)) tell(fmt::format("waiting for capacity: {}", error.what()));
      pause(std::min(delay, std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now())));
    }
  }
}

control::Origin origin_for(const base::Config& owner, const JobIdentity& job) {
  control::Origin origin = control::anonymous_origin(owner);
  origin.token = job.token;
  return origin;
}

}  // namespace

JobLease::JobLease(const base::Config& owner, const JobIdentity& job, const JobOptions& options,
                   const std::function<void(std::chrono::milliseconds)>& pause)
    : service_(origin_for(owner, job), owner.timeout),
      system_(compose(owner, job, options, pause)),
      renewer_(control::start_quiet_thread([this] { renew(); })) {}

JobLease::~JobLease() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
  }
  ended_.notify_one();
  renewer_.join();
  try {
    insist("DELETE", system_);
  } catch (const Error& error) {
    // The token goes with the job.
    if (error.code() != Errc::denied) tell(fmt::format("the job is left to expire: {}", error.what()));
  }
}

void JobLease::keep_scratch(bool keep) {
  insist("POST", uri::action(system_, "RenewJob"), {{"KeepScratch", keep}});
}

Json JobLease::insist(const std::string& method, const std::string& path, const Json& body) {
  const Clock::time_point deadline = Clock::now() + patience * service_.timeout();
  for (auto delay = shortest_pause;; delay = std::min(2 * delay, longest_pause / 4)) {
    try {
      return service_.send(method, path, body);
    } catch (const Error& error) {
      if (error.code() != Errc::service_unavailable || Clock::now() >= deadline) throw;
    }
    std::this_thread::sleep_for(delay);
  }
}

void JobLease::renew() {
  control::Call call{"POST", uri::action(system_, "RenewJob"), "{}", service_.timeout()};
  for (std::chrono::milliseconds delay = 0ms;;) {
    if (std::unique_lock lock(mutex_); ended_.wait_for(lock, delay, [&] { return ending_; })) return;
    try {
      const Json answer = control::parse_object(service_.exchange(call).body);
      const std::chrono::milliseconds term(Fields(answer).number("TermMilliseconds"));
      delay = std::min(term / 4, longest_pause);
      call.timeout = std::min<std::chrono::nanoseconds>(service_.timeout(), std::max(term / 3, 100ms));
    } catch (const Error& error) {
      if (error.code() == Errc::denied)
        return tell(
            "the service has ended the job: it expired, its system was deleted, or its account may not "
            "lease");
      delay = shortest_pause;
    }
  }
}

}  // namespace weft::cli
