#include <cstdio>
#include <cstring>

#include "base/error.hpp"
#include "bench/entrants/entrants.hpp"
#include "bench/entrants/fabric_client.hpp"
#include "bench/entrants/repeat.hpp"
#include "bench/harness/patience.hpp"

namespace weft::bench {
namespace {

struct Peer {
  std::unique_ptr<Server> target;
  FabricClient client;
};

Peer connect_to_target(const Testbed& testbed, const std::string& provider) {
  auto target = testbed.start_target(provider);
  FabricClient client(provider, target->ready());
  return {std::move(target), std::move(client)};
}

std::vector<Entry> enter(Peer& peer, const Work& work, std::span<std::byte> buffer, Lists lists) {
  FabricClient* client = &peer.client;
  const Shape shape = work.shape;
  std::vector<Entry> entries;
  const auto offer = [&](const std::string& method, auto once) {
    entries.push_back({work, client->endpoint().describe(), method, repeat(once), peer.target.get()});
  };
  const auto offer_write = [&](const std::string& method, FabricClient::Posting posting) {
    offer(method, [=] { client->write(buffer.data(), shape, posting); });
  };

  if (work.kind == Work::Kind::get) {
    offer("one read", [=] { client->read(0, buffer.first(shape.block)); });
  } else if (work.kind == Work::Kind::chase) {
    offer("one read after another", [=] {
      std::uint64_t at = 0;
      for (std::size_t step = 0; step < shape.count; ++step) {
        client->read(at, buffer.first(sizeof at));
        std::memcpy(&at, buffer.data(), sizeof at);
      }
    });
  } else if (shape.count == 1) {
    offer_write("one acknowledged write", {.list = 1});
  } else {
    const std::size_t list = lists == Lists::longest ? client->longest_list() : 1;
    const std::string method = list == 1 ? "pipelined writes" : fmt::format("pipelined lists of {}", list);
    offer_write(method, {list});
    if (list * shape.block <= client->endpoint().info().tx_attr->inject_size) {
      offer_write(method + ", FI_INJECT", {list, FI_INJECT});
      offer_write(method + ", FI_INJECT and FI_MORE", {list, FI_INJECT | FI_MORE});
    }
  }
  return entries;
}

}  // namespace

void serve_libfabric(const std::string& provider, std::span<std::byte> region) {
  FabricEndpoint endpoint(provider);
  fmt::print("ready {}\n", endpoint.expose(region));
  std::fflush(stdout);
  while (interruption() == 0) endpoint.poll();
}

Entrant libfabric(const std::string& provider, Lists lists) {
  return [=](Testbed& testbed, const Work& work) {
    Peer& peer = testbed.once("libfabric " + provider, [&] { return connect_to_target(testbed, provider); });
    return enter(peer, work, testbed.memory().buffer, lists);
  };
}

}  // namespace weft::bench
