// Which events a subscriber wants.
#pragma once

#include "control/service/events/chronicle.hpp"

namespace weft::control {

/// An empty list lets everything pass. An event may match either of the first two, and must match the others.
struct Filter {
  static constexpr std::size_t max_entries = 256;

  /// From the properties of an EventDestination. Throws.
  static Filter of(const Fields& subscription);
  /// From a stream's $filter, in which `or` joins terms of one kind and `and` those of different kinds.
  /// Throws.
  static Filter of_query(const std::string& text);

  bool passes(const Record& record) const;
  /// The properties that `of` reads.
  Json json() const;

  std::vector<std::string> prefixes{};
  std::vector<std::string> message_ids{};
  std::vector<std::string> types{};
  std::vector<std::string> origins{};
  std::vector<std::string> severities{};
  bool subordinates = false;
};

}  // namespace weft::control
