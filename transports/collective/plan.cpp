#include "transports/collective/plan.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>

namespace weft::collective {
namespace {

struct Node {
  std::optional<std::size_t> parent;
  std::vector<std::size_t> children;  ///< the nearest and the smallest subtrees first
};

// Gives the node its place, if it has one, in a binomial tree whose root is the first of `members`.
void graft(Node& node, const std::vector<std::size_t>& members, std::size_t self) {
  const std::size_t place = std::ranges::find(members, self) - members.begin();
  if (place == members.size()) return;
  for (std::size_t bit = 1; bit < members.size(); bit *= 2) {
    if ((place & bit) != 0) {
      node.parent = members[place - bit];
      return;
    }
    if (place + bit < members.size()) node.children.push_back(members[place + bit]);
  }
}

Node node_of(std::span<const std::uint64_t> hosts, std::size_t self, std::size_t root) {
  std::vector<std::size_t> neighbours;
  std::vector<std::size_t> leaders;
  std::unordered_set<std::uint64_t> led;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const std::size_t member = (root + i) % hosts.size();
    if (hosts[member] == hosts[self]) neighbours.push_back(member);
    if (led.insert(hosts[member]).second) leaders.push_back(member);
  }
  Node node;
  graft(node, neighbours, self);
  graft(node, leaders, self);
  return node;
}

}  // namespace

std::vector<Step> plan(Kind kind, std::span<const std::uint64_t> hosts, std::size_t self, std::size_t root) {
  using enum Step::Action;
  const Node node = node_of(hosts, self, root);
  std::vector<Step> steps;
  if (kind != Kind::broadcast) {
    for (const std::size_t child : node.children) steps.push_back({combine, child});
    if (node.parent) steps.push_back({send, *node.parent});
  }
  if (kind != Kind::reduce) {
    if (node.parent) steps.push_back({receive, *node.parent});
    for (auto child = node.children.rbegin(); child != node.children.rend(); ++child)
      steps.push_back({send, *child});
  }
  return steps;
}

}  // namespace weft::collective
