// A format in which weft stores something, and its fixtures.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace weft::test {

using Folder = std::filesystem::path;

/// The byte that says which version something stored has.
struct VersionByte {
  /// The digit after the first `before` in the file.
  static VersionByte after(const std::filesystem::path& file, std::string_view before);

  unsigned version() const;
  void raise() const;

  std::filesystem::path file;
  std::size_t offset;
  char zero = 0;
};

struct Format {
  std::string name;
  /// Stores the known contents in an empty folder, with today's code.
  std::function<void(const Folder&)> write;
  /// Opens what any release has written there, and compares all of it. Throws what weft says if that refuses.
  std::function<void(const Folder&)> check;
  std::function<VersionByte(const Folder&)> version;

  /// The archive `fixtures/NAME-VERSION.tar.gz`, which need not exist.
  std::filesystem::path fixture(unsigned of_version) const;
};

inline std::ostream& operator<<(std::ostream& stream, const Format& format) { return stream << format.name; }

std::vector<Format> pool_formats();
std::vector<Format> region_formats();
Format state_directory_format();
/// It needs the package postgresql.
Format postgres_format();

void pack(const Folder& folder, const std::filesystem::path& archive);
void unpack(const std::filesystem::path& archive, const Folder& folder);

/// What fixtures hold. It can never change, so it depends on nothing else.
std::vector<std::byte> known_bytes(std::size_t size, std::size_t seed);

}  // namespace weft::test
