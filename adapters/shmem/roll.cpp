#include "adapters/shmem/roll.hpp"

#include <sched.h>

#include <bitset>
#include <sstream>

#include "base/host.hpp"
#include "transports/tether/ports.hpp"

namespace weft::shmem {
namespace {

using Processors = std::bitset<CPU_SETSIZE>;

// A line for each field.
struct Card {
  std::string version, program, host, reach, processors, ticket;

  auto fields() noexcept { return std::array{&version, &program, &host, &reach, &processors, &ticket}; }
};

// Its letters.
constexpr char maps = 'm';
constexpr char only_loopback = 'l';

std::string own_processors() {
  cpu_set_t set;
  Processors allowed;
  if (sched_getaffinity(0, sizeof set, &set) != 0) allowed.set();
  for (std::size_t cpu = 0; !allowed.all() && cpu < allowed.size(); ++cpu)
    allowed[cpu] = CPU_ISSET(cpu, &set);
  const std::string digits = allowed.to_string();
  return digits.substr(digits.find('1'));
}

Card own_card(const Space& space) {
  const base::Config& config = space.runtime()->config();
  std::string reach;
  if (config.transport.value_or(Path::mapped) == Path::mapped) reach += maps;
  const std::vector<std::string> addresses = config.fabric.addresses();
  const auto is_loopback = [](const std::string& address) { return tether::interface_at(address).loopback; };
  if (std::all_of(addresses.begin(), addresses.end(), is_loopback)) reach += only_loopback;
  return {std::to_string(wire_version),
          space.shape(),
          base::host_identity(),
          reach,
          own_processors(),
          space.board().tickets[Space::board_segment].data()};
}

std::string text_of(Card card) {
  std::string text;
  for (const std::string* field : card.fields()) text += *field + '\n';
  return text;
}

Card card_of(const std::string& text) {
  Card card;
  std::istringstream lines(text);
  for (std::string* field : card.fields()) std::getline(lines, *field);
  return card;
}

bool has(const Card& card, char letter) noexcept { return card.reach.find(letter) != std::string::npos; }

void check_fit(const Card& own, const Card& other, int pe) {
  if (other.version != own.version)
    base::fail(Errc::unsupported, "PE {} has another version of libweft-shmem; give all PEs the same", pe);
  if (other.program != own.program)
    base::fail(Errc::unsupported, "PE {} has other global variables; all PEs must run the same executable",
               pe);
  if (other.host != own.host && (has(own, only_loopback) || has(other, only_loopback))) {
    base::fail(Errc::no_path,
               "PE {} is on another host or in another network namespace, and one of the two listens only on "
               "loopback; set FI_WEFT_INTERFACE to the network's interface for both",
               pe);
  }
}

}  // namespace

Roll call_roll(Launcher& launcher, Space& space) {
  const Card own = own_card(space);
  Roll roll;
  std::vector<std::string> tickets;
  Processors processors;
  std::size_t on_this_host = 0;
  for (int pe = 0; const std::string& text : launcher.gather(text_of(own))) {
    const Card card = card_of(text);
    check_fit(own, card, pe);
    tickets.push_back(card.ticket);
    if (card.host == own.host) {
      ++on_this_host;
      processors |= Processors(card.processors);
      if (pe == launcher.rank() || (has(own, maps) && has(card, maps))) roll.neighbours.push_back(pe);
    }
    ++pe;
  }
  space.meet(std::move(tickets));
  // Where any PE comes over a network, the thread that serves it needs a processor too.
  roll.crowded = on_this_host > processors.count() || std::ssize(roll.neighbours) < launcher.size();
  return roll;
}

}  // namespace weft::shmem
