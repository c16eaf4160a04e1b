// UCX by hand: UCP's one-sided calls, over its shared memory and over TCP.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "bench/entrants/entrants.hpp"
#include "bench/entrants/repeat.hpp"
#include "bench/entrants/ucx_worker.hpp"
#include "bench/harness/patience.hpp"

namespace weft::bench {
namespace {

struct Setting {
  std::string target;
  bool mapped;  ///< which UCX can do only with memory that it allocates
  std::vector<std::string> tuning{};

  std::vector<std::string> variables() const {
    std::vector<std::string> all = tuning;
    all.insert(all.end(), {mapped ? "UCX_TLS=sm" : "UCX_TLS=tcp", "UCX_NET_DEVICES=lo"});
    return all;
  }
};

const std::vector<Setting>& settings() {
  static const std::vector<Setting> all{
      {"ucx-sm", true},
      {"ucx-sm-proto", true, {"UCX_PROTO_ENABLE=y"}},
      {"ucx-tcp", false},
      {"ucx-tcp-segments", false, {"UCX_TCP_TX_SEG_SIZE=256k", "UCX_TCP_RX_SEG_SIZE=256k"}},
      {"ucx-tcp-proto",
       false,
       {"UCX_PROTO_ENABLE=y", "UCX_TCP_TX_SEG_SIZE=256k", "UCX_TCP_RX_SEG_SIZE=256k"}},
  };
  return all;
}

/// The target ends first, or it would complain that its client has gone.
struct Peer {
  std::unique_ptr<UcxWorker> client;
  std::unique_ptr<Server> target;
};

Peer connect_to_target(const Testbed& testbed, const Setting& setting) {
  Peer peer{std::make_unique<UcxWorker>(setting.variables()), testbed.start_target(setting.target)};
  peer.client->connect(peer.target->ready());
  return peer;
}

std::pair<std::string, std::function<void(std::size_t)>> loop_for(UcxWorker* client, const Work& work,
                                                                  std::byte* buffer) {
  const Shape shape = work.shape;
  if (work.kind == Work::Kind::get)
    return {"one get", repeat([=] { client->get(0, {buffer, shape.block}); })};
  if (work.kind == Work::Kind::chase) {
    return {"one get after another", repeat([=] {
              std::uint64_t at = 0;
              for (std::size_t step = 0; step < shape.count; ++step) {
                client->get(at, {buffer, sizeof at});
                std::memcpy(&at, buffer, sizeof at);
              }
            })};
  }
  return {shape.count == 1 ? "a put and a flush" : "a put for each block, and a flush", repeat([=] {
            for (std::size_t block = 0; block < shape.count; ++block)
              client->put(block * shape.stride, {buffer + block * shape.block, shape.block});
            client->flush();
          })};
}

Entry enter(Testbed& testbed, const Work& work, const Setting& setting) {
  Peer& peer = testbed.once(setting.target, [&] { return connect_to_target(testbed, setting); });
  auto [method, run] = loop_for(peer.client.get(), work, testbed.memory().buffer.data());
  if (!setting.tuning.empty()) method += fmt::format("; {}", fmt::join(setting.tuning, " "));
  Entry entry{work,
              fmt::format("UCX {} {}", Ucp::get().ucp_get_version_string(),
                          setting.mapped ? "shared memory, which it allocates" : "tcp on loopback"),
              method, std::move(run), peer.target.get()};
  if (setting.mapped) {
    const std::span<std::byte> shown =
        testbed.memory().region.first(work.extent(Work::Side::region) + guard_bytes);
    entry.before_turn = [=, own = peer.client->mapping()] { std::memcpy(own, shown.data(), shown.size()); };
    entry.before_check = [=, own = peer.client->mapping()] { std::memcpy(shown.data(), own, shown.size()); };
  }
  return entry;
}

}  // namespace

void serve_ucx(const std::string& target, std::span<std::byte> region) {
  const auto setting = std::ranges::find(settings(), target, &Setting::target);
  if (setting == settings().end()) base::fail(Errc::not_found, "there is no target {}", target);
  UcxWorker worker(setting->variables());
  fmt::print("ready {}\n", worker.expose(setting->mapped ? nullptr : region.data(), region.size()));
  std::fflush(stdout);
  while (interruption() == 0) worker.poll();
}

Entrant ucx(Path path) {
  return [=](Testbed& testbed, const Work& work) {
    std::vector<Entry> entries;
    for (const Setting& setting : settings()) {
      if (setting.mapped == (path == Path::mapped)) entries.push_back(enter(testbed, work, setting));
    }
    return entries;
  };
}

std::string ucx_objection() {
  try {
    Ucp::get();
    return "";
  } catch (const Error& error) {
    return fmt::format("UCX: {}", error.what());
  }
}

}  // namespace weft::bench
