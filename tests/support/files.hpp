// Temporary directories, whole files, and where the tree and the built programs are.
#pragma once

#include <string>
#include <string_view>

namespace weft::test {

/// A new directory, removed with all that it holds.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const noexcept { return path_; }
  std::string operator/(std::string_view name) const { return path_ + '/' + std::string(name); }

  /// Writes a file here and returns its path.
  std::string write(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
};

/// Both throw if they cannot.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view content);

/// A path relative to the root of the source tree, or of the build tree.
std::string source_path(std::string_view relative);
std::string build_path(std::string_view relative);

/// A program of the product, such as "weftd", or one that exists only for tests.
std::string program(std::string_view name);
std::string test_program(std::string_view name);

}  // namespace weft::test
