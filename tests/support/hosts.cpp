#include "tests/support/hosts.hpp"

#include <stdexcept>

#include "tests/support/files.hpp"

namespace weft::test {
namespace {

std::vector<std::string> with(std::vector<std::string> first, const std::vector<std::string>& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace

Host::Host(std::vector<std::string> maker)
    : keeper_(Command{with(std::move(maker), {"sh", "-c", "echo && exec cat"})}) {
  keeper_.read_line();
}

std::vector<std::string> Host::inside(const std::vector<std::string>& argv) const {
  return with({"nsenter", "--target", pid(), "--user", "--net", "--uts", "--preserve-credentials"}, argv);
}

void Host::shell(const std::string& script) const {
  const Result result = run({inside({"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + script})});
  if (result.status != 0) throw std::runtime_error(result.err);
}

TwoHosts::TwoHosts()
    : head({"unshare", "--user", "--map-root-user", "--net", "--uts"}),
      node(head.inside({"unshare", "--net", "--uts"})) {
  head.shell("ip link add wire type veth peer name wire netns " + node.pid());
  head.shell("hostname head; ip address add 10.77.0.1/24 dev wire; ip link set wire up; ip link set lo up");
  node.shell("hostname node; ip address add 10.77.0.2/24 dev wire; ip link set wire up; ip link set lo up");
  const auto is_up = [](const Host& host) {
    return read_file("/proc/" + host.pid() + "/net/route").find("wire") != std::string::npos;
  };
  if (!eventually([&] { return is_up(head) && is_up(node); }))
    throw std::runtime_error("the wire stays down");
}

Network::Network() : switch_({"unshare", "--user", "--map-root-user", "--net", "--uts"}) {
  switch_.shell("ip link add hub type bridge; ip link set hub up");
}

std::size_t Network::add(const std::string& name) {
  const std::size_t number = hosts_.size();
  const Host& host = hosts_.emplace_back(switch_.inside({"unshare", "--net", "--uts"}));
  switch_.shell("ip link add port" + std::to_string(number) + " up type veth peer name wire netns " +
                host.pid());
  host.shell("hostname " + name + "; ip address add " + address_of(number) +
             "/24 dev wire; ip link set wire up; ip link set lo up");
  set_link(number, true);
  return number;
}

void Network::set_link(std::size_t number, bool whole) const {
  switch_.shell("ip link set port" + std::to_string(number) + (whole ? " master hub" : " nomaster"));
}

void Network::set_route(std::size_t from, std::size_t to, bool whole) const {
  hosts_.at(from).shell(
      "ip neighbour " +
      (whole ? "delete " + address_of(to) : "replace " + address_of(to) + " lladdr 02:00:00:00:00:01") +
      " dev wire");
}

}  // namespace weft::test
