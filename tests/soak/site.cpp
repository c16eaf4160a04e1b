#include "tests/soak/site.hpp"

#include <filesystem>
#include <set>

namespace weft::soak {
namespace {

using std::to_string;

std::string in_ms(Clock::duration time) { return to_string(time / 1ms) + "ms"; }

}  // namespace

Site::Site(const Settings& its_settings, test::Network* its_network)
    : settings(its_settings), network(its_network) {
  // With fixed thresholds glibc returns large blocks when they are freed, so what stays resident is in use.
  environment_ = {{"WEFT_TIMEOUT", in_ms(settings.timeout)},
                  {"WEFT_FABRIC_PROVIDER", "tcp"},
                  {"FI_TCP_IFACE", network != nullptr ? "wire" : "lo"},
                  {"MALLOC_MMAP_THRESHOLD_", "131072"},
                  {"MALLOC_TRIM_THRESHOLD_", "131072"}};
  board_.longest_pause_ms = 1 + settings.timeout / 10ms;
  for (const HostRole& host : hosts) {
    if (network != nullptr) network->add(std::string(host.name));
  }
  const std::string address = network != nullptr ? test::Network::address_of(head) : "127.0.0.1";
  test::Daemon& service =
      daemons_.emplace_back(command(head, {test::program("weftd"), "--dir", folder_ / "state", "--lease-term",
                                           in_ms(settings.lease_term()), "--listen", address + ":0"}));
  service.command().argv.back() = service.ready().substr(service.ready().find("//") + 2);
  environment_.insert({{"WEFT_SERVICE", service.ready()},
                       {"WEFT_CA", folder_ / "state/ca.pem"},
                       {"WEFT_TOKEN", test::read_file(folder_ / "state/admin.token")}});
  for (unsigned host = head + 1; hosts[host].has_agent(); ++host) start_agent(static_cast<Host>(host));
  for (std::size_t number = 0; number < clients.size(); ++number) start_client(number);
}

test::Command Site::command(Host host, const std::vector<std::string>& argv) const {
  return {network != nullptr ? (*network)[host].inside(argv) : argv, environment_};
}

void Site::start_agent(Host host) {
  const HostRole& role = hosts[host];
  const std::string name(role.name);
  std::string config;
  const auto add_pool = [&](const std::string& pool, const std::string& keys, bool on_disk) {
    config += "[[pool]]\nname = '" + pool + "'\nsize = '1G'\n" + keys + '\n';
    if (on_disk) config += "directory = '" + folder_ / ("pools/" + pool) + "'\n";
  };
  if (role.memory) add_pool(name, "", false);
  if (role.persistent) add_pool(name + "-persistent", "persistent = true", true);
  // Only volumes on disk outlast a kill, and the target serves those in memory in another way.
  if (role.block) add_pool(name + "-block", "kind = 'block'", role.mortal);
  daemons_.emplace_back(command(host, {test::program("weftd"), "--join", environment_.at("WEFT_SERVICE"),
                                       "--config", folder_.write(name + ".toml", config)}));
}

void Site::start_client(std::size_t number) {
  const Host host = clients.at(number).host;
  test::Command made = command(host, {test::test_program("soak_client"), folder_ / "board", to_string(number),
                                      to_string(settings.seed)});
  if (!hosts[host].has_agent()) made.environment["WEFT_TRANSPORT"] = network != nullptr ? "fabric" : "verbs";
  if (clients[number].mortal) made.environment["WEFT_NVME_DIGESTS"] = "true";
  clients_[number].emplace(made);
}

std::vector<Member> Site::members() {
  std::vector<Member> all;
  for (std::size_t host = 0; host < daemons_.size(); ++host)
    all.push_back(
        {(host == head ? "service@" : "agent@") + std::string(hosts[host].name), daemons_[host].process()});
  for (std::size_t number = 0; number < clients.size(); ++number)
    all.push_back({std::string(clients[number].name), client(number)});
  return all;
}

std::string Site::weft(const std::vector<std::string>& words) {
  test::Command made = command(head, {test::program("weft")});
  made.argv.insert(made.argv.end(), words.begin(), words.end());
  made.environment["WEFT_TIMEOUT"] = in_ms(settings.patience());
  const test::Result result = test::run(made, {}, 2 * settings.patience());
  if (result.status != 0) throw std::runtime_error("`weft " + words.at(0) + "` has failed: " + result.err);
  return result.out;
}

std::string Site::files() const {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_ / "pools"))
    names.insert(entry.path().lexically_relative(folder_ / "pools"));
  std::string text;
  for (const std::string& name : names) text += name + ' ';
  return text;
}

void Site::pause(Clock::duration time) {
  for (const auto end = Clock::now() + time;;
       std::this_thread::sleep_for(std::min<Clock::duration>(end - Clock::now(), 100ms))) {
    for (const Member& member : members()) {
      if (!member.process.reaped() && !member.process.running())
        throw std::runtime_error(member.name + " has ended with status " + to_string(member.process.wait()));
    }
    if (Clock::now() >= end) return;
  }
}

void Site::await(const std::function<std::string()>& obstacle, Clock::duration expected) {
  const Clock::duration limit = expected + settings.patience();
  const auto deadline = Clock::now() + limit;
  for (Clock::duration time = 50ms;; time = std::min<Clock::duration>(2 * time, 500ms)) {
    const std::string text = obstacle();
    if (text.empty()) return;
    if (Clock::now() >= deadline)
      throw std::runtime_error("after " + to_string(limit / 1s) + " s without a fault, " + text);
    pause(time);
  }
}

std::string Site::laggards(const std::function<bool(std::size_t, std::size_t)>& is_done) {
  std::string text;
  for (std::size_t number = 0; number < clients.size(); ++number) {
    const Board::Client& client = board_.client[number];
    const std::string name = "\n  " + std::string(clients[number].name);
    if (client.worker_count == 0) text += name + " has not started";
    for (std::size_t worker = 0; worker < client.worker_count; ++worker) {
      if (!is_done(number, worker)) text += name + ", with " + client.workers[worker].news.data();
    }
  }
  return text.empty() ? "" : "these are stuck:" + text;
}

void Site::await_progress(std::uint64_t rounds) {
  std::array<std::vector<std::uint64_t>, clients.size()> goals;
  for (std::size_t number = 0; number < clients.size(); ++number) {
    for (const Board::Worker& worker : board_.client[number].workers)
      goals[number].push_back(worker.rounds + rounds);
  }
  await([&] {
    return laggards([&](std::size_t client, std::size_t worker) {
      return board_.client[client].workers[worker].rounds >= goals[client][worker];
    });
  });
}

void Site::await_rest() {
  await([&] {
    return laggards([&](std::size_t client, std::size_t worker) {
      return board_.client[client].workers[worker].rested == board_.shift / 2;
    });
  });
}

}  // namespace weft::soak
