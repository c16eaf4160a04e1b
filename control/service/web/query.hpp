// Paging, $expand and $select.
#pragma once

#include "control/service/web/router.hpp"

namespace weft::control {

inline constexpr std::size_t page_size = 1000;
inline constexpr unsigned max_expand_levels = 3;
inline constexpr std::size_t max_expansions = 4000;

class Query {
 public:
  using Fetch = std::function<View(const std::string& path)>;

  /// Refuses what is not offered, and bad values.
  explicit Query(const Request& request);
  /// For a request that can have none.
  static void refuse_any(const Request& request);

  bool expands() const noexcept { return levels_ != 0; }
  Json apply(View view, const Fetch& fetch) const;

 private:
  Query() = default;

  void read_expand(const std::string& text);
  Json page(View view) const;
  void expand(Json& value, bool in_links, unsigned levels, const Fetch& fetch, std::size_t& count) const;
  Json select(const Json& body) const;

  std::string carried_;  // the part of the query that the next page has too
  std::string after_;
  std::size_t skip_ = 0;
  std::optional<std::size_t> top_;
  bool only_ = false;
  unsigned levels_ = 0;
  char reach_ = '*';  // or '.' for what is outside Links, or '~' for what is inside
  std::vector<std::string> selected_;
};

}  // namespace weft::control
