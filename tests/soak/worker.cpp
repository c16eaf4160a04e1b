#include "tests/soak/worker.hpp"

#include <algorithm>
#include <thread>

#include "tests/support/checks.hpp"

namespace weft::soak {

Worker::Worker(const Runtime& its_runtime, Board& its_board, std::size_t its_client, std::size_t its_index,
               std::string its_job, std::uint64_t seed)
    : runtime(its_runtime),
      board(its_board),
      client(its_client),
      index(its_index),
      job(std::move(its_job)),
      queue(runtime.queue()) {
  std::seed_seq seeds{seed, seed >> 32, client, index, board.client[client].life.load()};
  random.seed(seeds);
  note("none");
}

std::uint64_t Worker::size_up_to(std::uint64_t most) {
  return 1 + below(std::min(most, std::uint64_t{2} << below(std::bit_width(most))));
}

Board::Tally& Worker::tally(const Region& region) const {
  const Path path = region.path();
  return board.tally[path == Path::mapped   ? mapped
                     : path == Path::fabric ? fabric
                     : path == Path::verbs  ? verbs
                                            : nvme];
}

void Worker::count(const Region& region, Work work, std::uint64_t bytes_compared) const {
  Board::Tally& counts = tally(region);
  ++counts.checked[work];
  counts.bytes += bytes_compared;
  if (region.mirrored()) ++counts.checked[mirror];
}

void Worker::note(const std::string& failure) const {
  auto& news = board.client[client].workers.at(index).news;
  std::snprintf(news.data(), news.size(), "%s; its last failure: %s", job.c_str(), failure.c_str());
}

Marks Worker::marks() const {
  Marks marks{board.client[client].absence.mark()};
  for (unsigned host = 0; host < host_count; ++host) marks.death[host] = board.death[host].mark();
  return marks;
}

bool Worker::has_died_since(const Marks& marks, const Region& region) const {
  const std::string pool = region.pool();
  const std::size_t host =
      std::ranges::find(hosts, pool.substr(0, pool.find('-')), &HostRole::name) - hosts.begin();
  return board.death.at(host).has_held_since(marks.death.at(host));
}

void Worker::judge(std::error_code error, const Region& region, const Marks& marks, bool kept) const {
  const std::string failure = '"' + error.message() + "\" in " + region.pool();
  note(failure);
  if (error != Errc::lease_ended) {
    if (region.path() != Path::mapped && (error == Errc::peer_lost || error == Errc::timed_out)) return;
    throw Violation(failure + ", which no fault may cause there");
  }
  const bool goes_with_server = !region.mirrored() && !(kept && region.block_size() != 0);
  if (!board.client[client].absence.has_held_since(marks.absence) &&
      !(goes_with_server && has_died_since(marks, region)))
    throw Violation(failure + ", after no fault that may end it");
}

bool Worker::attempt(const std::function<void()>& call) const {
  const Marks before = marks();
  const auto is_excused = [&](std::error_code error) {
    if (error != Errc::lease_ended)
      return error == Errc::service_unavailable || error == Errc::peer_lost || error == Errc::timed_out;
    bool excused = board.client[client].absence.has_held_since(before.absence);
    for (unsigned host = head + 1; host < host_count; ++host)
      excused |= board.death[host].has_held_since(before.death[host]);
    return excused;
  };
  try {
    call();
    return true;
  } catch (const Error& error) {
    if (!is_excused(error.code())) throw;
    note(error.what());
  } catch (const AllocationError& error) {
    if (!is_excused(error.code())) throw;
    note(error.what());
  }
  return false;
}

Region Worker::acquire_or_attach(const Request& request) const {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    try {
      return runtime.acquire(request);
    } catch (const Error& error) {
      if (error.code() != Errc::name_taken) throw;
    }
    try {
      return runtime.attach(request.name, {.mappable = request.mappable});
    } catch (const Error& error) {
      if (error.code() != Errc::not_found) throw;
    }
  }
}

Bytes pattern(std::size_t size, std::uint64_t seed) { return test::noise(size, seed); }

}  // namespace weft::soak
