// A target as a test, with any compiler: its seeds, its kept inputs, and mutations that are the same each
// time.
#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "base/log.hpp"
#include "base/text.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_input_bytes = 1 << 20;

class Mutator {
 public:
  explicit Mutator(const std::vector<std::string>& inputs) : inputs_(inputs) {}

  std::string next() {
    std::string input = pick();
    for (std::size_t changes = 1 + below(3); changes != 0 && !input.empty(); --changes) change(input);
    return input;
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  const std::string& pick() { return inputs_[below(inputs_.size())]; }

  /// Binary inputs are mostly padding, so it prefers to be near a byte that is not zero.
  std::size_t place_in(const std::string& input) {
    std::size_t at = below(input.size());
    for (int tries = 0; tries < 16 && input[at] == 0; ++tries) at = below(input.size());
    return std::min(at + below(4), input.size() - 1);
  }

  void change(std::string& input) {
    constexpr std::array<std::string_view, 6> numbers{"0",     "-1", "4294967296", "18446744073709551615",
                                                      "1e400", ".5"};
    const std::size_t at = place_in(input);
    const std::size_t length = std::min(std::size_t{1} << below(4), input.size() - at);
    const std::string& other = pick();
    switch (below(7)) {
      case 0: input[at] = static_cast<char>(random_()); break;
      case 1: input[at] = static_cast<char>(input[at] ^ 1 << below(8)); break;
      case 2: input.replace(at, length, length, below(2) == 0 ? '\0' : '\xff'); break;
      case 3: input.erase(at, below(8) == 0 ? input.size() : length); break;
      case 4: input.insert(at, numbers[below(numbers.size())]); break;
      case 5: input.insert(at, other, below(other.size() + 1), 1 + below(32)); break;
      default: input.replace(at, length, other, below(other.size() + 1), length); break;
    }
  }

  const std::vector<std::string>& inputs_;
  std::mt19937_64 random_{1};
};

std::vector<std::string> inputs_in(const fs::path& folder) {
  std::vector<std::string> inputs;
  if (!fs::exists(folder)) return inputs;
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {}))
    inputs.push_back(base::read_text_file(file, max_input_bytes));
  return inputs;
}

void run_all(std::size_t mutations, const fs::path& kept) {
  const fs::path last = fs::absolute(kept.filename().string() + ".input");
  fmt::print(stderr, "an input that fails is left in {}\n", last.string());
  std::ofstream file(last, std::ios::binary);
  const auto attempt = [&](const std::string& input) {
    file.seekp(0) << input << std::flush;
    fs::resize_file(last, input.size());
    // With nothing to spare at its end, a sanitizer sees a read beyond it.
    const std::vector<char> exact(input.begin(), input.end());
    return run({exact.data(), exact.size()});
  };

  std::vector<std::string> inputs = seeds();
  const auto invalid = std::ranges::count_if(inputs, [&](const std::string& seed) {
    if (attempt(seed)) return false;
    fmt::print(stderr, "this seed is refused: {}\n", base::printable(seed.substr(0, 400)));
    base::set_log_level(base::LogLevel::debug);
    attempt(seed);
    base::set_log_level(base::LogLevel::off);
    return true;
  });
  require(invalid == 0, "every seed is valid");
  for (const std::string& input : inputs_in(kept)) attempt(inputs.emplace_back(input));
  Mutator mutator(inputs);
  std::size_t valid = 0;
  for (std::size_t count = 0; count < mutations; ++count) valid += attempt(mutator.next());
  fmt::print("{} inputs, and {} mutations of which {} are valid\n", inputs.size(), mutations, valid);
  require(mutations == 0 || (valid != 0 && valid != mutations),
          "mutations are neither all valid nor all refused");
  fs::remove(last);
}

}  // namespace
}  // namespace weft::fuzz

int main(int count,
         char** arguments) {  // NOLINT(bugprone-exception-escape): that is a failure, with its stack
  if (count != 3) {
    fmt::print(stderr, "usage: {} MUTATIONS FOLDER-OF-INPUTS\n", arguments[0]);
    return 2;
  }
  weft::base::set_log_level(weft::base::LogLevel::off);
  weft::fuzz::run_all(std::stoul(arguments[1]), arguments[2]);
}
