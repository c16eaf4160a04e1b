#include "tests/soak/report.hpp"

#include <iomanip>
#include <iostream>
#include <sstream>

namespace weft::soak {
namespace {

using std::to_string;

constexpr std::size_t evidence_lines = 8;

void print_row(std::string_view name, const std::vector<std::string>& cells, int width) {
  std::cout << "  " << std::left << std::setw(28) << name << std::right;
  for (const std::string& cell : cells) std::cout << std::setw(width) << cell;
  std::cout << std::endl;
}

void print_last(const std::string& heading, const std::vector<std::string>& lines) {
  if (!lines.empty()) std::cout << heading << ":\n";
  for (std::size_t at = lines.size() - std::min(lines.size(), evidence_lines); at < lines.size(); ++at)
    std::cout << "  " << lines[at] << std::endl;
}

}  // namespace

void say(const std::string& line) { std::cout << "soak: " << line << std::endl; }

void Progress::show(Clock::duration elapsed, const Nemesis& nemesis) {
  const Clock::duration duration = site_.settings.duration;
  if (elapsed - shown_ < std::max<Clock::duration>(duration / 30, 10s)) return;
  shown_ = elapsed;
  std::uint64_t faults = 0, bytes = 0, failed = 0;
  for (const auto& [kind, count] : nemesis.counts()) faults += count;
  for (const Board::Tally& tally : site_.board().tally) {
    bytes += tally.bytes;
    failed += tally.not_applied + tally.unknown;
  }
  say(to_string(elapsed / 1s) + " of " + to_string(duration / 1s) + " s: " + to_string(faults) + " faults, " +
      to_string(failed) + " failed writes, " + to_string(bytes >> 20) + " MiB checked");
}

void print_work(const Board& board, const Nemesis& nemesis) {
  const auto print = [&](std::string_view name,
                         const std::function<std::uint64_t(const Board::Tally&)>& count) {
    std::vector<std::string> cells;
    cells.reserve(board.tally.size());
    for (const Board::Tally& tally : board.tally)
      cells.push_back(count(tally) != 0 ? to_string(count(tally)) : "-");
    print_row(name, cells, 10);
  };
  print_row("CHECKED", {way_names.begin(), way_names.end()}, 10);
  for (unsigned work = 0; work < work_count; ++work)
    print(work_names[work], [&](const Board::Tally& tally) { return tally.checked[work].load(); });
  print("MiB read and compared", [](const Board::Tally& tally) { return tally.bytes >> 20; });
  print("writes not applied", [](const Board::Tally& tally) { return tally.not_applied.load(); });
  print("writes of unknown outcome", [](const Board::Tally& tally) { return tally.unknown.load(); });
  print("leases lost to a fault", [](const Board::Tally& tally) { return tally.lost.load(); });
  print_row("FAULTS", {}, 0);
  for (const auto& [kind, count] : nemesis.counts()) print_row(kind, {to_string(count)}, 10);
}

void print_footprints(const std::vector<Footprint>& before, const std::vector<Footprint>& after) {
  print_row("AT THE START AND THE END", {"resident KiB", "descriptors", "threads"}, 18);
  for (std::size_t index = 0; index < after.size(); ++index) {
    const Footprint &was = before[index], &is = after[index];
    const auto both = [](std::uint64_t first, std::uint64_t last) {
      return to_string(first) + " > " + to_string(last);
    };
    print_row(is.name + (is.pid != was.pid ? " (restarted)" : ""),
              {both(was.resident_bytes >> 10, is.resident_bytes >> 10),
               both(was.descriptors.size(), is.descriptors.size()), both(was.threads, is.threads)},
              18);
  }
}

void print_evidence(Site& site, const Nemesis& nemesis) {
  print_last("the last faults", nemesis.history());
  for (const Member& member : site.members()) {
    std::vector<std::string> lines;
    std::istringstream log(member.process.errors());
    for (std::string line; std::getline(log, line);) lines.push_back(line);
    print_last(member.name, lines);
  }
}

}  // namespace weft::soak
