// A client of the soak: one thread for each of its jobs. It exits with 1 when weft breaks a promise.
// Usage: soak_client BOARD NUMBER SEED
#include <malloc.h>

#include <cstdio>
#include <thread>

#include "tests/soak/worker.hpp"

namespace weft::soak {
namespace {

using namespace std::chrono_literals;

struct Assignment {
  std::string name;
  std::function<std::unique_ptr<Job>(Worker&)> make;
  /// Its queue keeps a link to each server that it has met, which chance decides, so it is not kept at rest.
  bool roams = false;
};

Assignment holding(const std::string& name, const Request& request) {
  return {name,
          [request](Worker& worker) {
            return make_holder(
                worker, [request] { return request; }, for_ever);
          },
          request.copies > 1};
}

Assignment memory_of(Host host) {
  const std::string pool(hosts[host].name);
  return holding("memory in " + pool, {.size = 2_MiB, .pool = pool});
}

Assignment persistent_memory_of(Host host) {
  const std::string pool = std::string(hosts[host].name) + "-persistent";
  return holding("memory in " + pool, {.size = 1_MiB, .persistent = true, .pool = pool});
}

Assignment volume_of(Host host) {
  const std::string pool = std::string(hosts[host].name) + "-block";
  return holding("a volume in " + pool, {.size = 1_MiB, .block = true, .pool = pool});
}

std::vector<Request> one_request_for_each_pool(std::uint64_t size) {
  std::vector<Request> all;
  for (const HostRole& host : hosts) {
    const std::string name(host.name);
    if (host.memory) all.push_back({.size = size, .pool = name});
    if (host.persistent) all.push_back({.size = size, .persistent = true, .pool = name + "-persistent"});
    if (host.block) all.push_back({.size = size, .block = true, .pool = name + "-block"});
  }
  return all;
}

Request any_request(Worker& worker) {
  const std::uint64_t size = 4_KiB * worker.size_up_to(256);
  if (worker.one_in(6)) return {.size = size, .copies = 2};
  const std::vector<Request> all = one_request_for_each_pool(size);
  return all[worker.below(all.size())];
}

// A runtime keeps its tether to each server that it has met, which the warm-up must not leave to chance.
void meet_every_server(Worker& worker) {
  for (const Request& request : one_request_for_each_pool(4_KiB)) {
    std::array<std::byte, 8> bytes{};
    if (const std::error_code error = worker.queue.get(worker.runtime.acquire(request), 0, bytes))
      throw Violation("in the warm-up, " + request.pool + ": " + error.message());
  }
}

std::vector<Assignment> assignments_of(const ClientRole& role) {
  std::vector<Assignment> all{{"short leases",
                               [](Worker& worker) {
                                 if (worker.shift() == 1) meet_every_server(worker);
                                 return make_holder(
                                     worker, [&worker] { return any_request(worker); }, 8);
                               },
                               true}};
  for (std::size_t common = 0; common < commons.size(); ++common)
    all.push_back({"sharing " + std::string(commons[common]),
                   [common](Worker& worker) { return make_sharer(worker, common); },
                   commons[common].starts_with(mirror_prefix)});

  const HostRole& host = hosts[role.host];
  if (host.memory) all.insert(all.end(), {memory_of(role.host), {"a heap", make_heap_user}});
  if (host.persistent) all.push_back(persistent_memory_of(role.host));
  if (role.host == steady) all.push_back({"the shared heap", make_shared_heap_user});
  if (role.host == disk) all.push_back({"a persistent heap", make_persistent_heap_user});
  if (!host.has_agent()) {
    all.insert(all.end(), {memory_of(steady), memory_of(role.mortal ? frail0 : frail1),
                           holding("a mirror", {.size = 2_MiB, .copies = 2}), persistent_memory_of(disk),
                           volume_of(steady), volume_of(target)});
  }
  return all;
}

[[noreturn]] void fail(const std::string& who, const std::exception& error) {
  const auto* const known = dynamic_cast<const Error*>(&error);
  std::fprintf(stderr, "VIOLATION in %s: %s%s\n", who.c_str(), error.what(),
               known != nullptr ? (" [" + known->code().message() + ']').c_str() : "");
  std::_Exit(1);
}

// Bursts keep operations in flight when a fault strikes, and pauses leave the processors to the servers.
void work_one_shift(Worker& worker, Job& job, Board::Worker& report) {
  while (worker.board.shift % 2 != 0) {
    const bool checked = job.step();
    if (checked) ++report.rounds;
    if (!checked || worker.one_in(4))
      std::this_thread::sleep_for(worker.below(worker.board.longest_pause_ms) * 1ms);
  }
  while (!job.finish()) std::this_thread::sleep_for(100ms);
}

[[noreturn]] void work(Worker worker, const Assignment& assignment) try {
  for (Board::Worker& report = worker.board.client[worker.client].workers.at(worker.index);;) {
    while (worker.board.shift % 2 == 0) std::this_thread::sleep_for(50ms);
    work_one_shift(worker, *assignment.make(worker), report);
    if (assignment.roams) worker.queue = worker.runtime.queue();
    ::malloc_trim(0);
    report.rested = worker.shift();
  }
} catch (const std::exception& error) {
  fail(assignment.name, error);
}

Runtime open_runtime() {
  for (;; std::this_thread::sleep_for(100ms)) {
    try {
      return Runtime::open();
    } catch (const Error& error) {
      if (error.code() != Errc::service_unavailable) throw;
    }
  }
}

[[noreturn]] void run(Board& board, std::size_t client, std::uint64_t seed) try {
  const Runtime runtime = open_runtime();
  const std::vector<Assignment> assignments = assignments_of(clients.at(client));
  for (std::size_t index = 0; index < assignments.size(); ++index) {
    const Assignment& assignment = assignments[index];
    std::thread([&, index] {
      work(Worker(runtime, board, client, index, assignment.name, seed), assignment);
    }).detach();
  }
  board.client[client].worker_count = assignments.size();
  for (;;) runtime.next_event(forever);
} catch (const std::exception& error) {
  fail("its start", error);
}

}  // namespace
}  // namespace weft::soak

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("give a board, a number and a seed, or let `soak` start it");
  weft::soak::run(weft::soak::map_board(argv[1]), std::stoul(argv[2]), std::stoull(argv[3]));
} catch (const std::exception& error) {
  weft::soak::fail("its start", error);
}
