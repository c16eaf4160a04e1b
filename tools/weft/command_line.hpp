// What the two files that parse the command line share. CLI11 is slow to compile, so no other includes this.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/weft/commands.hpp"

namespace weft::cli {

inline std::string as_typed(const std::string& text) { return text; }

/// What `parse` refuses is a mistake on the command line.
template <class Parse>
auto parsed(const std::string& option, Parse parse, const std::string& text) try {
  return parse(text);
} catch (const Error& error) {
  throw CLI::ValidationError(option, error.what());
}

/// An option whose text goes through `parse` into `target`.
template <class T, class Parse>
CLI::Option* add(CLI::App& app, const std::string& name, const char* type, T& target, Parse parse,
                 const std::string& help) {
  const auto store = [name, &target, parse](const std::string& text) { target = parsed(name, parse, text); };
  return app.add_option_function<std::string>(name, store, help)->type_name(type);
}

struct Menu {
  /// The action runs once the whole line is parsed. That of a command's own subcommand replaces it.
  CLI::App& add_command(CLI::App& parent, const char* name, const char* summary, const std::string& example,
                        const std::function<void()>& chosen) {
    if (&parent == &app) names.emplace_back(name);
    CLI::App& command = *parent.add_subcommand(name, summary);
    command.footer("Example:\n  weft " + example);
    command.preparse_callback([this, chosen](std::size_t) { action = chosen; });
    return command;
  }
  void add_json(CLI::App& command) { command.add_flag("--json", context.json, "Print JSON, for scripts"); }

  CLI::App app{"Leases composable memory, and moves data in and out of it.", "weft"};
  std::vector<std::string_view> names;
  std::function<void()> action;
  Context context;
};

/// The commands of those who run a service or share one.
void add_service_commands(Menu& menu);

}  // namespace weft::cli
