// The Redfish resources that the service shows. None of them holds a secret.
#pragma once

#include "control/service/aggregation.hpp"

namespace weft::control {

inline constexpr std::size_t page_size = 1000;

class Tree {
 public:
  Tree(const Aggregation& aggregation, Estate& estate) noexcept
      : aggregation_(aggregation), estate_(estate) {}

  /// Null if there is nothing at the path. A collection's page starts after the member whose Id is `after`.
  Json get(const std::string& path, const std::string& after = {}) const;

  /// What lives at exactly this path, if anything does.
  Chunk* chunk_at(const std::string& path) const;
  Holding* lease_at(const std::string& path) const;
  const Source* source_at(const std::string& path) const;

  Json show(const Chunk& chunk) const;
  Json show(const Holding& lease) const;

 private:
  Json show(const Source& source) const;
  Json show_uploaded(const std::string& path, const Source& source) const;
  /// The type of the collection at the path and the Ids of its members, in order.
  std::optional<std::pair<std::string, std::vector<std::string>>> members_of(const std::string& path) const;
  std::vector<std::string> uploaded_below(const std::string& path) const;

  const Aggregation& aggregation_;
  Estate& estate_;
};

}  // namespace weft::control
