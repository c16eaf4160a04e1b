#include "control/agents/infiniband/agent.hpp"

#include "base/error.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control::infiniband {
namespace {

/// Beyond this many, the service reads the whole tree again.
constexpr std::size_t max_single_reports = 32;

const base::InfinibandConfig& checked(const base::InfinibandConfig& config) {
  if (config.partitions_file.empty())
    base::fail(Errc::bad_configuration,
               "an InfiniBand agent needs OpenSM's file; set partitions_file under [infiniband]");
  check_partitions_file(config);
  return config;
}

std::set<std::string> hosts_in(const std::vector<std::string>& names) {
  std::set<std::string> hosts;
  for (const std::string& name : names) hosts.insert(host_key(name));
  hosts.erase("");
  return hosts;
}

}  // namespace

Agent::Agent(Loop& loop, const base::Config& config, Enrolment::Events events)
    : loop_(loop),
      config_(checked(config.infiniband)),
      subnet_(discover(config_, {})),
      tree_(tree_of(config_.name, subnet_, "")),
      enrolment_(loop, config, fabric_path(config_.name), std::bind_front(&Agent::handle, this),
                 std::move(events)) {
  sweep_now_and_then();
}

void Agent::handle(const Request& request, const Reply& reply) {
  const std::string path = path_of(request);
  if (const auto found = tree_.find(path); found != tree_.end()) {
    check_method(request, "GET, HEAD");
    return reply(resource_response(found->second, "GET, HEAD"));
  }
  const bool fence = path == uri::action(enrolment_.method(), "Fence");
  const bool order = path == uri::action(fabric_path(config_.name), "SetPartitions");
  if (!fence && !order && path != uri::action(enrolment_.method(), "Poll")) refuse_missing(path);
  check_method(request, "POST");
  if (order) return set_partitions(Fields(body_of(request)), reply);
  reply(json_response({{"Generation", fence ? ++generation_ : generation_}}));
}

void Agent::set_partitions(const Fields& body, const Reply& reply) {
  if (body.number("Generation") != generation_)
    base::fail(Errc::stale_epoch, "the request was sent before the last fence");
  Membership membership{hosts_in(body.texts("Servers"))};
  membership.servers.merge(hosts_in(config_.servers));
  for (const Fields& partition : body.objects("Partitions")) {
    const std::uint64_t key = partition.number("Key");
    if (key == 0 || key >= 0x7fff) refuse_value("Key", "from 1 to 32766");
    membership.clients[static_cast<std::uint16_t>(key)] = hosts_in(partition.texts("Clients"));
  }
  membership_ = std::move(membership);
  waiters_.push_back(reply);
  work();
}

void Agent::sweep_now_and_then() {
  loop_.after(config_.sweep, [this] {
    sweep_due_ = true;
    work();
    report();
    sweep_now_and_then();
  });
}

void Agent::work() {
  if (working_ || (waiters_.empty() && !sweep_due_)) return;
  working_ = true;
  const auto subnet = std::make_shared<Subnet>(subnet_);
  loop_.offload(
      [this, subnet, membership = membership_, sweeps = std::exchange(sweep_due_, false)] {
        if (sweeps) *subnet = discover(config_, *subnet);
        if (membership) enforce(config_, *subnet, *membership, [this] { return loop_.stopped(); });
      },
      [this, subnet, waiters = std::exchange(waiters_, {})](const std::exception_ptr& thrown) {
        working_ = false;
        subnet_ = std::move(*subnet);
        Response response{204};
        try {
          if (thrown) std::rethrow_exception(thrown);
          fault_.clear();
        } catch (const std::exception& error) {
          if (std::exchange(fault_, error.what()) != fault_) base::log(base::LogLevel::error, "{}", fault_);
          response = refusal(500, "InternalError", Errc::system, fault_);
        }
        for (const Reply& reply : waiters) reply(response);
        publish(tree_of(config_.name, subnet_, fault_));
        work();
      });
}

/// The service finds what is new by the links to it.
void Agent::publish(std::map<std::string, Json> tree) {
  for (const auto& [path, body] : tree_) {
    if (!tree.contains(path) || tree.at(path) != body) unreported_.insert(path);
  }
  tree_ = std::move(tree);
  report();
}

void Agent::report() {
  if (reporting_ || unreported_.empty()) return;
  reporting_ = true;
  // An upload removes nothing.
  std::set<std::string> told;
  std::copy_if(unreported_.begin(), unreported_.end(), std::inserter(told, told.end()),
               [&](const std::string& path) { return tree_.contains(path); });
  const bool all = told.size() > max_single_reports;
  if (!all) told = {*unreported_.begin()};
  for (const std::string& path : told) unreported_.erase(path);
  const auto done = [this, told](bool taken) {
    reporting_ = false;
    taken ? report() : unreported_.insert(told.begin(), told.end());
  };
  all ? enrolment_.report_all(done) : enrolment_.report_change(*told.begin(), done);
}

}  // namespace weft::control::infiniband
