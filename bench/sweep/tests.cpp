#include "bench/sweep/tests.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::bench::sweep {
namespace {

constexpr std::size_t max_values = 256;

Range sizes(std::string_view defaults, std::string_view title = "Size") {
  return {&Point::size, "size", "--sizes", title, defaults, 1, 64_GiB};
}
Range depths(std::string_view defaults = "1", std::string_view title = "Depth") {
  return {&Point::depth, "depth", "--depths", title, defaults, 1, 65'536};
}
Range threads(std::string_view defaults = "1") {
  return {&Point::threads, "threads", "--threads", "Threads", defaults, 1, 1024};
}

std::vector<Test> make_tests() {
  const std::vector<std::string> moves{"get", "put", "random-get", "random-put"};
  const Range working_sets{&Point::size, "size", "--sizes", "Working set", "4K..256M", 64, 64_GiB};
  const Range widths{&Point::size, "size", "--sizes", "Size", "8", 4, 8};
  const Range loads{&Point::extra, "load", "--loads", "Load (%)", "0,5,10,25,50,75,100", 0, 100};
  const Range blocks{&Point::extra, "blocks", "--blocks", "Blocks", "256", 1, 1 << 24};
  const Range steps{&Point::extra, "steps", "--steps", "Steps", "1..128", 1, 250};
  return {
      {"latency",
       "The time of one get or put, with percentiles",
       "--path fabric --ops get --sizes 8,4K",
       Metric::time,
       transfers,
       moves,
       2,
       {sizes("8..1M"), depths(), threads()},
       0},
      {"bandwidth",
       "Bytes a second, through more memory than a cache holds",
       "--tier bandwidth --threads 1..8",
       Metric::bandwidth,
       transfers,
       moves,
       2,
       {sizes("256..4M"), depths("16"), threads()},
       128_MiB},
      {"rate",
       "Small operations a second",
       "--path fabric --depths 1..1024",
       Metric::rate,
       transfers,
       moves,
       2,
       {depths("1..1024"), threads(), sizes("8")},
       0},
      {"loaded",
       "The time of a dependent read while other threads transfer",
       "--tier node2 --threads 7",
       Metric::time,
       loaded_chase,
       moves,
       1,
       {loads, threads(), sizes("64K"), depths("4")},
       128_MiB},
      {"chase",
       "The time of a dependent read, by working set",
       "--tier node0,node2 --sizes 1M..1G",
       Metric::time,
       chases,
       {"get"},
       1,
       {working_sets, depths(), threads()}},
      {"strides",
       "Bytes a second through a strided layout",
       "--sizes 8 --blocks 16..4096 --gap 56",
       Metric::bandwidth,
       strided_transfers,
       moves,
       2,
       {sizes("4..16K", "Block"), blocks, depths(), threads()},
       0},
      {"chains",
       "The time of a chain that follows offsets and reads a record",
       "--path fabric --steps 1..16",
       Metric::time,
       chains,
       {"read"},
       1,
       {steps, sizes("64", "Record"), depths(), threads()},
       64_KiB},
      {"atomics",
       "Atomics a second, of all threads on one word",
       "--ops cas --threads 1..8",
       Metric::rate,
       atomics,
       {"add", "cas", "swap", "load"},
       2,
       {depths("1..256"), threads(), widths}},
      {"block",
       "Reads and writes of an NVMe-oF region",
       "--ops random-get --sizes 4K --depths 1..128",
       Metric::bandwidth,
       transfers,
       moves,
       4,
       {sizes("4K,16K,64K,256K,1M"), depths("1,32"), threads()},
       64_MiB,
       Path::nvme},
      {"alloc",
       "The time to free a block and allocate another",
       "--ops heap --tier capacity --threads 1,2",
       Metric::time,
       allocations,
       {"heap", "arena"},
       2,
       {sizes("16,64,256,1K,4K,16K,64K,256K,1M"), depths("64", "Live blocks"), threads()}},
      {"acquire",
       "The time to lease memory and read its first byte, or to release it",
       "--sizes 4K,1G --time 5s",
       Metric::time,
       leases,
       {"acquire", "release"},
       1,
       {sizes("4K,64K,1M,16M,256M"), depths("1", "Leases held"), threads()}},
  };
}

}  // namespace

std::vector<std::uint64_t> Range::parse(std::string_view list) const {
  const auto value_of = [&](std::string_view word) {
    const std::uint64_t value = base::parse_size(word);
    if (value < least || value > most) {
      base::fail(Errc::invalid_argument, "{} cannot take {}: give from {} to {}", option, base::cited(word),
                 text(least), text(most));
    }
    return value;
  };
  std::vector<std::uint64_t> values;
  for (std::size_t at = 0, end = 0; end != list.size(); at = end + 1) {
    end = std::min(list.find(',', at), list.size());
    const std::string_view item = list.substr(at, end - at);
    const std::size_t dots = item.find("..");
    const std::uint64_t first = value_of(item.substr(0, dots));
    const std::uint64_t last = dots == std::string_view::npos ? first : value_of(item.substr(dots + 2));
    if (last < first) base::fail(Errc::invalid_argument, "{}: {} must rise", option, base::cited(item));
    for (std::uint64_t value = first; value < last; value = std::max<std::uint64_t>(2 * value, 1))
      values.push_back(value);
    values.push_back(last);
  }
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (values.empty() || values.size() > max_values)
    base::fail(Errc::invalid_argument, "{} takes 1 to {} values", option, max_values);
  return values;
}

std::string Range::text(std::uint64_t value) const {
  return axis == &Point::size ? base::format_size(value) : std::to_string(value);
}

std::string_view Test::objection(std::string_view operation, Path path) const {
  if (cast == atomics && path == Path::nvme) return "block regions have no atomics";
  if (operation == "heap" && path != Path::mapped) return "a heap needs memory that can be mapped";
  return {};
}

double Test::bytes_at(const Point& point) const {
  const auto size = static_cast<double>(point.size);
  double each = cast == chases ? size : size * static_cast<double>(point.depth);
  if (cast == strided_transfers)
    each *=
        static_cast<double>(point.extra) * (1 + static_cast<double>(point.gap.value_or(point.size)) / size);
  // A region is whole huge pages.
  each = std::max({each, static_cast<double>(point.span), static_cast<double>(2_MiB)});
  return each * static_cast<double>(point.threads + (cast == loaded_chase ? 1 : 0));
}

std::span<const Test> all_tests() {
  static const std::vector<Test> tests = make_tests();
  return tests;
}

}  // namespace weft::bench::sweep
