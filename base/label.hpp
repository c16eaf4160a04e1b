// What is stored beside a persistent region, so that it is known again when all else is lost.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::base {

struct Label {
  static constexpr unsigned version = 1;

  std::string id{};  ///< of its chunk
  std::string name{};
  std::string tenant{};
  std::string request{};  ///< that made it, so that a repetition of that finds it
  std::uint64_t size_bytes = 0;
  std::string secret{};  ///< of a volume: what the names and keys of its leases are derived from

  friend bool operator==(const Label&, const Label&) = default;
};

/// One line of JSON.
std::string to_text(const Label& label);

/// Throws Errc::malformed, or Errc::unsupported for a newer version. `place` says where the text is from.
Label parse_label(std::string_view text, std::string_view place);

/// For a region whose own name is lost, or has been taken.
std::string stand_in_name(std::string_view id);

}  // namespace weft::base
