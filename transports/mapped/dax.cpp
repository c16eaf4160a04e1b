#include "transports/mapped/dax.hpp"

#include <charconv>
#include <filesystem>
#include <fstream>
#include <optional>

namespace weft::mapped {
namespace {

namespace fs = std::filesystem;

std::optional<std::uint64_t> hexadecimal(std::string_view text) {
  std::string digits(text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0));
  std::erase(digits, '-');
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

std::string word_in(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

}  // namespace

// A DAX device lies below its region, whose target is a decoder below the port of the memory device.
std::string find_dax_device(std::string_view serial, const std::string& root) {
  const std::optional<std::uint64_t> wanted = hexadecimal(serial);
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(root + "/sys/bus/dax/devices", absent)) {
    const fs::path& dax = entry.path();
    const fs::path region = fs::canonical(dax, absent).parent_path().parent_path();
    if (word_in(region / "interleave_ways") != "1" ||
        word_in(dax / "resource") != word_in(region / "resource"))
      continue;
    const fs::path decoder =
        fs::canonical(root + "/sys/bus/cxl/devices/" + word_in(region / "target0"), absent);
    if (wanted && hexadecimal(word_in(decoder.parent_path() / "uport/serial")) == wanted &&
        hexadecimal(word_in(decoder / "dpa_resource")) == 0U) {
      return "/dev/" + dax.filename().string();
    }
  }
  return {};
}

}  // namespace weft::mapped
