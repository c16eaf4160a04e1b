#include "bench/sweep/plan.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::bench::sweep {
namespace {

std::vector<std::uint64_t> values_of(const Range& range, const Options& options) {
  const auto given = options.lists.find(range.option);
  return range.parse(given == options.lists.end() ? range.defaults : given->second);
}

std::vector<Point> crossed(const std::vector<Point>& points, Axis axis,
                           const std::vector<std::uint64_t>& values) {
  std::vector<Point> product;
  for (const Point& point : points) {
    for (const std::uint64_t value : values) product.emplace_back(point).*axis = value;
  }
  return product;
}

// The region, a model of it and the buffers may all be on this host.
std::uint64_t checked_bytes(const Test& test, const Point& point) {
  if (test.cast == atomics && point.size != 4 && point.size != 8)
    base::fail(Errc::invalid_argument, "an atomic has 4 or 8 bytes, not {}", point.size);
  const auto most = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4);
  const double bytes = test.bytes_at(point);
  if (bytes > static_cast<double>(most)) {
    base::fail(
        Errc::limit_exceeded,
        "{} of {} at depth {} with {} threads needs {:.1f} GiB, and the limit is {}, a quarter of this "
        "host's memory",
        test.name, base::format_size(point.size), point.depth, point.threads, bytes / 1_GiB,
        base::format_size(most));
  }
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace

Plan::Plan(const Test& of, const Options& options) : test(&of), along(nullptr) {
  std::vector<std::string> operations = options.operations;
  if (operations.empty())
    operations.assign(of.operations.begin(), of.operations.begin() + of.usual_operations);

  std::size_t count = operations.size();
  for (const Range& range : of.ranges) {
    const std::size_t values = values_of(range, options).size();
    if (along == nullptr && values > 1) along = &range;
    count *= values;
  }
  if (along == nullptr) along = &of.ranges.front();
  if (count > max_points)
    base::fail(Errc::limit_exceeded, "that is {} points, and a sweep has up to {}", count, max_points);

  std::vector<Point> firsts;
  firsts.reserve(operations.size());
  for (const std::string& operation : operations)
    firsts.push_back(
        {.operation = operation, .span = options.span.value_or(of.span.value_or(0)), .gap = options.gap});
  for (const Range& range : of.ranges) {
    if (&range != along) firsts = crossed(firsts, range.axis, values_of(range, options));
  }
  for (const Point& first : firsts) {
    for (const Point& point : series.emplace_back(crossed({first}, along->axis, values_of(*along, options))))
      most_bytes = std::max(most_bytes, checked_bytes(of, point));
  }
}

}  // namespace weft::bench::sweep
