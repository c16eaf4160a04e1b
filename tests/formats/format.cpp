#include "tests/formats/format.hpp"

#include <stdexcept>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {
namespace {

void run_tar(const Command& command) {
  if (const Result result = run(command); result.status != 0) throw std::runtime_error(result.err);
}

}  // namespace

VersionByte VersionByte::after(const std::filesystem::path& file, std::string_view before) {
  const std::size_t at = read_file(file).find(before);
  if (at == std::string::npos)
    throw std::runtime_error(file.string() + " has no version after " + std::string(before));
  return {file, at + before.size(), '0'};
}

unsigned VersionByte::version() const { return read_file(file).at(offset) - zero; }

void VersionByte::raise() const {
  std::string bytes = read_file(file);
  ++bytes.at(offset);
  write_file(file, bytes);
}

std::filesystem::path Format::fixture(unsigned of_version) const {
  return source_path("tests/formats/fixtures/" + name + '-' + std::to_string(of_version) + ".tar.gz");
}

void pack(const Folder& folder, const std::filesystem::path& archive) {
  run_tar({{"tar", "--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner",
            "--mtime=@0", "--file", archive, "--directory", folder, "."}});
}

void unpack(const std::filesystem::path& archive, const Folder& folder) {
  run_tar({{"tar", "--extract", "--no-same-owner", "--touch", "--file", archive, "--directory", folder}});
}

std::vector<std::byte> known_bytes(std::size_t size, std::size_t seed) {
  // The period is prime, so bytes in the wrong place show, and short, so they compress.
  std::vector<std::byte> bytes(size);
  for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<std::byte>(1 + (at + seed) % 251);
  return bytes;
}

}  // namespace weft::test
