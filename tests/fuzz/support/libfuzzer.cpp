// A target under libFuzzer. `--seeds=FOLDER` writes its seeds there first.
#include <fstream>

#include "base/log.hpp"
#include "tests/fuzz/support/target.hpp"

using namespace weft;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  constexpr std::string_view option = "--seeds=";
  base::set_log_level(base::LogLevel::off);
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (!argument.starts_with(option)) continue;
    for (int number = 0; const std::string& seed : fuzz::seeds()) {
      const std::string file = fmt::format("{}/seed-{}", argument.substr(option.size()), number++);
      if (!(std::ofstream(file, std::ios::binary) << seed)) base::fail_system("write " + file);
    }
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): likewise
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  fuzz::run({data, size});
  return 0;
}
