// The agents' resources as clients see them, with the service's chunks and leases in their places. None of
// them holds a secret.
#pragma once

#include "control/service/agents/atlas.hpp"
#include "control/service/estate.hpp"

namespace weft::control {

class Tree {
 public:
  Tree(Journal& journal, const Atlas& atlas, Estate& estate, Router& router);

  /// Whether it is live, and the caller's tenant has it or is granted it.
  static bool is_for(const Chunk& chunk, const Principal& who);

  Json show(const Chunk& chunk, const Principal& who) const;
  Json show(const Holding& lease) const;
  /// Of a region that is mirrored, or has been moved.
  Json history_of(const Chunk& chunk) const;
  Json show_pool(const std::string& name, const Principal& who) const;

 private:
  View view(const Look& look) const;
  void add_own_members(const Look& look, std::vector<std::string>& members) const;
  /// What lives at exactly this path, if the caller may know of it.
  Chunk* chunk_at(const Look& look) const;
  Holding* lease_at(const Look& look) const;
  void remove(const Visit& visit);

  Journal& journal_;
  const Atlas& atlas_;
  Estate& estate_;
};

}  // namespace weft::control
