// Why memory could not be had.
#pragma once

#include <weft/c/status.h>

#include <array>

namespace weft::allocator {

/// What the heap has in place of exceptions, since it also runs beneath `malloc` in programs without the C++
/// library. Filling one in allocates nothing.
class Failure {
 public:
  /// The arguments may include this failure's own sentence.
  [[gnu::format(printf, 3, 4), gnu::cold]] void set(weft_status status, const char* format, ...) noexcept;

  weft_status status() const noexcept { return status_; }
  const char* sentence() const noexcept { return status_ == WEFT_OK ? "" : sentence_.data(); }

 private:
  weft_status status_ = WEFT_OK;
  std::array<char, 768> sentence_;
};

/// A size as people read it, for a "%s": `SizeText(bytes).c_str()`.
class SizeText {
 public:
  explicit SizeText(unsigned long long bytes) noexcept;

  const char* c_str() const noexcept { return text_.data(); }

 private:
  std::array<char, 24> text_{};
};

}  // namespace weft::allocator
