#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::base {
namespace {

__extension__ using Wide = unsigned __int128;

struct Unit {
  std::uint64_t factor;
  std::string_view shown;
  std::string_view typed;  ///< each spelling, between spaces
};

constexpr std::array size_units{
    Unit{1, "bytes", " b byte bytes "},       Unit{1ULL << 10, "KiB", " k ki kb kib "},
    Unit{1ULL << 20, "MiB", " m mi mb mib "}, Unit{1ULL << 30, "GiB", " g gi gb gib "},
    Unit{1ULL << 40, "TiB", " t ti tb tib "}, Unit{1ULL << 50, "PiB", " p pi pb pib "},
    Unit{1ULL << 60, "EiB", " e ei eb eib "},
};

constexpr std::uint64_t second = 1'000'000'000;
constexpr std::array time_units{
    Unit{1, "ns", " ns "},
    Unit{1'000, "us", " us µs "},
    Unit{1'000'000, "ms", " ms msec millisecond milliseconds "},
    Unit{second, "s", " s sec secs second seconds "},
    Unit{60 * second, "min", " m min mins minute minutes "},
    Unit{3600 * second, "h", " h hr hour hours "},
};

/// A decimal number and its unit, rounded down, or nothing if the text is not that. It saturates at 2^64.
std::optional<Wide> parse_quantity(std::string_view text, std::span<const Unit> units, std::uint64_t factor) {
  text = trimmed(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  if (const std::string word = folded(text.substr(number.size())); !word.empty()) {
    const auto unit = std::find_if(units.begin(), units.end(), [&](const Unit& candidate) {
      return candidate.typed.find(" " + word + " ") != std::string_view::npos;
    });
    if (unit == units.end()) return std::nullopt;
    factor = unit->factor;
  }

  const std::string_view whole = number.substr(0, number.find('.'));
  const std::string_view fraction = number.substr(std::min(whole.size() + 1, number.size()));
  if (whole.size() + fraction.size() == 0 || fraction.find('.') != std::string_view::npos)
    return std::nullopt;
  // There is no half byte, and "4.096" may mean four thousand.
  if (factor == 1 && whole.size() != number.size()) return std::nullopt;

  constexpr Wide too_large = Wide{1} << 64;
  Wide value = 0;
  for (const char digit : whole) value = std::min(value * 10 + (digit - '0'), too_large);
  Wide part = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    part = (part + Wide{factor} * (*digit - '0')) / 10;
  }
  return std::min(value * factor + part, too_large);
}

/// In the largest unit that fits, with up to two decimals.
std::string format_quantity(std::uint64_t value, std::span<const Unit> units) {
  const Unit* unit = units.data();
  for (const Unit& larger : units) {
    if (larger.factor <= value) unit = &larger;
  }
  const auto hundredths = static_cast<unsigned>(Wide{value % unit->factor} * 100 / unit->factor);
  std::string number = fmt::format("{}.{:02}", value / unit->factor, hundredths);
  number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  return fmt::format("{} {}", number, unit->shown);
}

template <class Enum>
Enum parse_choice(std::string_view text, std::string_view what, std::initializer_list<Enum> choices) {
  std::string names;
  for (const Enum choice : choices) {
    if (folded(text) == name_of(choice)) return choice;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(choice));
  }
  fail(Errc::invalid_argument, "{} is not a {}; choose from {}", cited(text), what, names);
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const auto bytes = parse_quantity(text, size_units, 1);
  if (!bytes)
    fail(Errc::invalid_argument, "{} is not a size; write it like 4096, 64M or 1.5GiB", cited(text));
  if (*bytes > UINT64_MAX)
    fail(Errc::invalid_argument, "{} is too large; a size is below 16 EiB", cited(text));
  return static_cast<std::uint64_t>(*bytes);
}

std::string format_size(std::uint64_t bytes) {
  return bytes == 1 ? "1 byte" : format_quantity(bytes, size_units);
}

std::chrono::nanoseconds parse_duration(std::string_view text) {
  // Far enough below the 292 years that fit for a deadline to be computed without overflow.
  constexpr std::uint64_t longest = second * 3600 * 24 * 365;
  const auto time = parse_quantity(text, time_units, second);
  if (!time) fail(Errc::invalid_argument, "{} is not a time; write it like 500ms, 5s or 2min", cited(text));
  if (*time > longest) fail(Errc::invalid_argument, "{} is too long; a time is at most a year", cited(text));
  return std::chrono::nanoseconds(static_cast<std::int64_t>(*time));
}

std::string format_duration(std::chrono::nanoseconds duration) {
  const auto count = static_cast<std::uint64_t>(duration.count());
  if (count == 0) return "0 s";
  return duration.count() < 0 ? "-" + format_quantity(-count, time_units)
                              : format_quantity(count, time_units);
}

Tier parse_tier(std::string_view text) {
  return parse_choice(text, "tier",
                      {Tier::any, Tier::latency, Tier::bandwidth, Tier::capacity, Tier::persistent});
}

Path parse_path(std::string_view text) {
  return parse_choice(text, "path", {Path::mapped, Path::fabric, Path::verbs, Path::nvme});
}

std::string_view name_of(Tier tier) noexcept {
  switch (tier) {
    case Tier::any: return "any";
    case Tier::latency: return "latency";
    case Tier::bandwidth: return "bandwidth";
    case Tier::capacity: return "capacity";
    case Tier::persistent: return "persistent";
  }
  return "unknown";
}

std::string_view name_of(Path path) noexcept {
  switch (path) {
    case Path::mapped: return "mapped";
    case Path::fabric: return "fabric";
    case Path::verbs: return "verbs";
    case Path::nvme: return "nvme";
  }
  return "unknown";
}

}  // namespace weft::base
