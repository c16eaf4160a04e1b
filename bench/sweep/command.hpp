// The command lines of the sweeps.
#pragma once

// NOLINTNEXTLINE(readability-identifier-naming)
namespace CLI {
class App;
}

namespace weft::bench::sweep {

/// One for each test, and `all`.
void add_commands(CLI::App& app);

}  // namespace weft::bench::sweep
