#include "allocator/host/plan.hpp"

#include <algorithm>
#include <memory>

#include "allocator/bookkeeping.hpp"
#include "allocator/host/nodes.hpp"

namespace weft::allocator {
namespace {

constexpr unsigned max_cpus = 1U << 16;
constexpr unsigned max_positions = 1024;
constexpr unsigned max_weight = 1U << 24;

/// How long the arrays of a plan are.
struct Counts {
  std::size_t positions = 0;
  std::size_t shares = 0;
  std::size_t cpus = 0;
  std::size_t nodes = 0;
};

/// Goes through a text twice: first to check and count, and then to fill a plan that has room for it.
class Reader {
 public:
  Reader(std::string_view text, Plan& plan, std::span<Share> shares = {}) noexcept
      : text_(text), plan_(plan), shares_(shares) {}

  bool read() noexcept {
    if (skip("1;bind")) {
      plan_.policy = Plan::Policy::bind;
    } else if (skip("1;interleave")) {
      plan_.policy = Plan::Policy::interleave;
    } else if (!skip("1;prefer")) {
      return false;
    }
    plan_.strict = skip("!");
    do {
      if (counts_.positions == max_positions || !skip(";") || !read_cpus() || !skip("=") || !read_nodes())
        return false;
      ++counts_.positions;
    } while (!text_.empty());
    return true;
  }

  const Counts& counts() const noexcept { return counts_; }

 private:
  bool filling() const noexcept { return !shares_.empty(); }

  bool skip(std::string_view word) noexcept {
    if (text_.size() < word.size() || std::string_view(text_.data(), word.size()) != word) return false;
    text_.remove_prefix(word.size());
    return true;
  }

  bool read_number(unsigned& number, unsigned end) noexcept {
    const std::size_t before = text_.size();
    for (number = 0; number < end && !text_.empty() && text_[0] >= '0' && text_[0] <= '9';
         text_.remove_prefix(1)) {
      number = number * 10 + (text_[0] - '0');
    }
    return text_.size() != before && number < end;
  }

  bool read_cpus() noexcept {
    do {
      unsigned first = 0;
      if (!read_number(first, max_cpus)) return false;
      unsigned last = first;
      if (skip("-") && (!read_number(last, max_cpus) || last < first)) return false;
      counts_.cpus = std::max<std::size_t>(counts_.cpus, last + 1);
      for (; filling() && first <= last; ++first)
        plan_.position_of_cpu[first] = static_cast<std::uint16_t>(counts_.positions);
    } while (skip(","));
    return true;
  }

  bool read_nodes() noexcept {
    const std::size_t first = counts_.shares;
    NodeSet seen;
    do {
      Share share;
      if (!read_number(share.index, max_nodes) || seen.has(share.index)) return false;
      if (skip(":") && (!read_number(share.weight, max_weight) || share.weight == 0)) return false;
      seen.add(share.index);
      counts_.nodes = std::max<std::size_t>(counts_.nodes, share.index + 1);
      if (filling()) shares_[counts_.shares] = share;
      ++counts_.shares;
    } while (skip(","));
    if (filling()) plan_.positions[counts_.positions] = shares_.subspan(first, counts_.shares - first);
    return true;
  }

  std::string_view text_;
  Plan& plan_;
  std::span<Share> shares_;
  Counts counts_;
};

template <class T>
std::span<T> carve(std::byte*& memory, std::size_t count) noexcept {
  T* const first = reinterpret_cast<T*>(memory);
  std::uninitialized_value_construct_n(first, count);
  memory += count * sizeof(T);
  return {first, count};
}

}  // namespace

Plan* Plan::parse(std::string_view text, Failure& failure) noexcept {
  Plan trial;
  Reader counter(text, trial);
  if (!counter.read()) {
    failure.set(WEFT_ERROR_MALFORMED,
                "the placement plan is damaged, or is another version's; make it with this version of weft");
    return nullptr;
  }
  const Counts& counts = counter.counts();
  auto* memory = static_cast<std::byte*>(take_bookkeeping(
      sizeof(Plan) + counts.positions * sizeof(std::span<Share>) + counts.shares * sizeof(Share) +
      counts.nodes * sizeof(std::uint64_t) + counts.cpus * sizeof(std::uint16_t)));
  if (memory == nullptr) {
    failure.set(WEFT_ERROR_OUT_OF_MEMORY, "the process has no memory for a placement plan");
    return nullptr;
  }
  Plan& plan = carve<Plan>(memory, 1)[0];
  plan.positions = carve<std::span<Share>>(memory, counts.positions);
  const std::span<Share> shares = carve<Share>(memory, counts.shares);
  plan.held_bytes = carve<std::atomic<std::uint64_t>>(memory, counts.nodes);
  plan.position_of_cpu = carve<std::uint16_t>(memory, counts.cpus);
  Reader(text, plan, shares).read();
  return &plan;
}

}  // namespace weft::allocator
