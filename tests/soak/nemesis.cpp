#include "tests/soak/nemesis.hpp"

#include <algorithm>

#include "tests/soak/census.hpp"

namespace weft::soak {
namespace {

// Cards are dealt from a deck, so that even a short run meets most kinds of fault.
enum Card : unsigned {
  kills_service,
  freezes_service,
  cuts_service,
  kills_server,
  freezes_server,
  cuts_server,
  kills_client,
  freezes_client,
  cuts_client,
  cuts_one_way
};
const std::vector<unsigned> full_deck{kills_service, freezes_service, cuts_service,   kills_server,
                                      kills_server,  kills_server,    freezes_server, freezes_server,
                                      cuts_server,   kills_client,    kills_client,   freezes_client,
                                      cuts_client,   cuts_one_way,    cuts_one_way};

constexpr std::array servers{steady, frail0, frail1, disk, target};

std::string name_of(Host host) { return std::string(hosts[host].name); }

}  // namespace

void Nemesis::strike(Clock::duration elapsed) {
  const Settings& settings = site_.settings;
  const bool spare_service = elapsed > settings.duration / 2;
  // Most faults last from a moment to three time-outs. A few outlast a lease's term.
  const bool is_long = below(25) == 0 && settings.duration >= 10 * settings.lease_term();
  const Clock::duration length = is_long         ? settings.lease_term() * (110 + below(90)) / 100
                                 : below(3) == 0 ? settings.timeout * below(100) / 400
                                                 : settings.timeout * below(300) / 100;
  std::vector<Fault> faults{is_long ? draw_long(spare_service) : draw(spare_service)};
  if (!is_long && below(2) == 0) {
    // Two copies are for one failure at a time.
    const auto has_copies = [](const Fault& fault) { return fault.host && hosts[*fault.host].memory; };
    Fault other = draw(spare_service);
    if (other.victim != faults[0].victim && !(has_copies(other) && has_copies(faults[0])))
      faults.push_back(std::move(other));
  }

  std::string entry =
      "at " + std::to_string(elapsed / 1s) + " s, for " + std::to_string(length / 1ms) + " ms:";
  for (const Fault& fault : faults) {
    entry += (&fault == faults.data() ? " " : ", and ") + fault.kind + " (" + fault.victim + ')';
    ++counts_[fault.kind];
  }
  history_.push_back(entry);
  await_mirrors();
  for (const Fault& fault : faults) {
    fault.act(false);
    site_.pause(length / faults.size());
  }
  // An agent is ready only when it has reached the service, so what else is broken is mended before it
  // starts.
  std::shuffle(faults.begin(), faults.end(), random_);
  std::stable_partition(faults.begin(), faults.end(),
                        [](const Fault& fault) { return fault.kind != "server killed"; });
  for (const Fault& fault : faults) fault.act(true);
  site_.await_progress(2);
  site_.pause(settings.timeout * below(100) / 100);
}

Nemesis::Fault Nemesis::draw(bool spare_service) {
  if (deck_.empty()) {
    deck_ = full_deck;
    std::shuffle(deck_.begin(), deck_.end(), random_);
  }
  const unsigned card = deck_.back();
  deck_.pop_back();
  const Host server = servers[card == kills_server ? 1 + below(servers.size() - 1) : below(servers.size())];
  std::size_t client = below(clients.size());
  while (card == kills_client && !clients[client].mortal) client = below(clients.size());
  const std::uint64_t from = below(host_count), to = (from + 1 + below(host_count - 1)) % host_count;
  const bool can_cut = site_.network != nullptr;

  switch (card) {
    case kills_service: return on_daemon(head, spare_service ? Harm::freeze : Harm::kill);
    case freezes_service: return on_daemon(head, Harm::freeze);
    case cuts_service: return can_cut ? cut_off(head) : on_daemon(head, Harm::freeze);
    case kills_server: return on_daemon(server, Harm::kill);
    case freezes_server: return on_daemon(server, Harm::freeze);
    case cuts_server: return can_cut ? cut_off(server) : on_daemon(server, Harm::freeze);
    case kills_client: return on_client(client, Harm::kill);
    case cuts_client:
      if (can_cut) return cut_off(from % 2 == 0 ? node0 : node1);
      break;
    case cuts_one_way:
      if (can_cut) return cut_between(static_cast<Host>(from), static_cast<Host>(to));
      break;
    default: break;
  }
  return on_client(client, Harm::freeze);
}

// A client that is away so long may lose its leases. If the service is, nobody may.
Nemesis::Fault Nemesis::draw_long(bool spare_service) {
  const std::uint64_t kind = below(4);
  const std::size_t number = below(clients.size());
  const Host host = clients[number].host;
  if (kind == 0) {
    Fault fault = on_daemon(head, below(2) == 0 || spare_service ? Harm::freeze : Harm::kill);
    fault.kind = "service away beyond a term";
    return fault;
  }
  Fault fault =
      site_.network != nullptr && !hosts[host].has_agent() ? cut_off(host) : on_client(number, Harm::freeze);
  fault.victim += ", " + fault.kind;
  fault.kind = "client away beyond a term";
  fault.act = [&absence = site_.board().client[number].absence, act = fault.act](bool mend) {
    if (!mend) absence.begin();
    act(mend);
    if (mend) absence.end();
  };
  return fault;
}

Nemesis::Fault Nemesis::on_daemon(Host host, Harm harm) {
  test::Daemon& daemon = site_.daemon(host);
  const std::string role = host == head ? "service" : "server";
  if (harm == Harm::freeze)
    return {role + " frozen", name_of(host), [&daemon](bool mend) { mend ? daemon.thaw() : daemon.freeze(); },
            host};
  const auto act = [&daemon, &death = site_.board().death[host]](bool mend) {
    if (!mend) return death.begin(), daemon.kill();
    daemon.restart();
    death.end();
  };
  return {role + " killed", name_of(host), act, host};
}

Nemesis::Fault Nemesis::on_client(std::size_t number, Harm harm) {
  const std::string name(clients[number].name);
  if (harm == Harm::freeze)
    return {"client frozen", name, [this, number](bool mend) {
              mend ? site_.client(number).thaw() : site_.client(number).freeze();
            }};
  return {"client killed", name, [this, number](bool mend) {
            if (mend) return site_.start_client(number);
            // One that has just found a fault must not be taken for a victim.
            if (site_.client(number).kill() == 1)
              throw std::runtime_error(std::string(clients[number].name) + " has ended with status 1");
            ++site_.board().client[number].life;
          }};
}

Nemesis::Fault Nemesis::cut_off(Host host) {
  const char* const role = host == head ? "service" : hosts[host].has_agent() ? "server" : "client";
  return {role + std::string(" cut off"), name_of(host),
          [this, host](bool mend) { site_.network->set_link(host, mend); }, host};
}

Nemesis::Fault Nemesis::cut_between(Host from, Host to) {
  return {"cut one way", name_of(from) + " to " + name_of(to),
          [this, from, to](bool mend) { site_.network->set_route(from, to, mend); },
          hosts[from].memory ? from : to};
}

void Nemesis::await_mirrors() {
  site_.await([&]() -> std::string {
    for (const Leased& region : leased_regions(site_)) {
      if (region.name.starts_with(mirror_prefix) && !region.has_copy) return region.name + " has one copy";
    }
    return "";
  });
}

}  // namespace weft::soak
