// The files that `put` reads and `get` writes. "-" is stdin or stdout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace weft::cli {

void write_stdout(std::string_view text);

/// TMPDIR, else /tmp.
std::string temporary_directory();

/// A file whose length is known before it is read. A stream is first copied to an unnamed temporary file.
class InputFile {
 public:
  /// Whatever lies beyond `max_bytes` is left out.
  InputFile(const std::string& file, std::uint64_t max_bytes);

  const std::string& name() const noexcept { return name_; }
  std::uint64_t size_bytes() const noexcept { return size_bytes_; }
  /// Fills the buffer, or throws.
  void read(std::span<std::byte> buffer);

 private:
  void spool(std::uint64_t max_bytes);
  std::size_t read_some(std::span<std::byte> buffer);

  std::string name_;
  base::Fd fd_;
  std::uint64_t size_bytes_ = 0;
};

/// A regular file appears, or is replaced, only at `commit`. A device or a pipe is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::string& file);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  void open_draft(const std::string& file, mode_t mode);

  std::string action_;  ///< for errors
  std::string target_;  ///< empty if the file is written directly
  std::string draft_;   ///< a free name beside the target
  bool draft_named_ = false;
  base::Fd fd_;
};

}  // namespace weft::cli
