#include "tests/soak/model.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weft::soak {
namespace {

using std::to_string;

bool are_same(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

/// What the region would hold if just those bytes of the write had landed that `seen` has.
Write part_seen(const Write& write, std::span<const std::byte> before, std::span<const std::byte> seen) {
  Write part = write;
  for (std::size_t at = write.offset; std::byte & byte : part.bytes) {
    if (byte != seen[at]) byte = before[at];
    ++at;
  }
  return part;
}

}  // namespace

void expect_same(std::span<const std::byte> seen, std::span<const std::byte> expected,
                 const std::string& what) {
  if (are_same(seen, expected)) return;
  std::vector<std::size_t> wrong;
  for (std::size_t at = 0; at < std::min(seen.size(), expected.size()); ++at) {
    if (seen[at] != expected[at]) wrong.push_back(at);
  }
  if (wrong.empty())
    throw Violation(what + ": " + to_string(seen.size()) + " bytes for " + to_string(expected.size()));
  throw Violation(what + ": " + to_string(wrong.size()) + " of " + to_string(seen.size()) +
                  " bytes are wrong, from " + to_string(wrong.front()) + " to " + to_string(wrong.back()) +
                  "; the first is " + to_string(static_cast<int>(seen[wrong.front()])) + " and should be " +
                  to_string(static_cast<int>(expected[wrong.front()])));
}

void Model::apply(const Write& write) {
  const std::span range = std::span(bytes_).subspan(write.offset, write.bytes.size());
  if (persistent_) overwritten_.push_back({write.offset, {range.begin(), range.end()}});
  std::memcpy(range.data(), write.bytes.data(), range.size());
}

void Model::settle(std::span<const std::byte> seen, bool died) {
  died = died && persistent_;
  settle_doubts(seen, died);
  if (died && !are_same(seen, bytes_)) {
    for (const Write& earlier : std::vector(overwritten_)) apply(part_seen(earlier, bytes_, seen));
  }
  expect_same(seen, bytes_, "the whole region");
}

void Model::settle_doubts(std::span<const std::byte> seen, bool died) {
  bool all_whole = true;
  for (const Write& write : std::exchange(doubts_, {})) {
    const Write part = part_seen(write, bytes_, seen);
    const bool begun = !are_same(part.bytes, bytes().subspan(write.offset, write.bytes.size()));
    const bool whole = are_same(part.bytes, write.bytes);
    if (begun && !whole && write.indivisible)
      throw Violation("the word at " + to_string(write.offset) + " is torn");
    if (!write.follows) all_whole = true;
    if (begun && !all_whole && !died)
      throw Violation("a chain has written at " + to_string(write.offset) +
                      ", and a step before that is missing");
    all_whole = all_whole && whole;
    apply(part);
  }
}

}  // namespace weft::soak
