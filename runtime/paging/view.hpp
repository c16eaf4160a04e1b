// A region behind a pointer of this process.
#pragma once

#include "runtime/paging/pager.hpp"

/// The handle of the C interface.
struct weft_paged {};

namespace weft::paging {

/// Thread-safe. Its calls throw weft::Error.
class View : public weft_paged {
 public:
  View(const runtime::Region& region, const weft_paged_options& options);
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View();

  const runtime::Birth& birth() const noexcept { return birth_; }
  std::span<std::byte> bytes() const noexcept { return addresses_.bytes().first(bounds_.size); }
  bool is_writable() const noexcept { return bounds_.writable; }

  void hint(weft_hint what, std::uint64_t offset, std::uint64_t size);
  weft_paged_stats stats();
  void check_process() const;

 private:
  const runtime::Birth birth_;
  const program::Bounds bounds_;
  bool serves_kernel_ = true;
  Pager pager_;
  const mapped::Mapping addresses_;
  Area* area_ = nullptr;
};

}  // namespace weft::paging
