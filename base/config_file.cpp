#include "base/config_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/config_keys.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::base {
namespace {

constexpr std::size_t max_file_bytes = 256 << 10;
// This also bounds how deep dotted keys nest, which toml++ does not.
constexpr std::size_t max_line_bytes = 4096;

std::string heading(std::string_view table) {
  if (table.empty()) return "the top of the file";
  return table == "pool" ? "[[pool]]" : fmt::format("[{}]", table);
}

bool is_table(std::string_view name) {
  const auto keys = config_keys();
  return !name.empty() &&
         std::any_of(keys.begin(), keys.end(), [&](const ConfigKey& key) { return key.table == name; });
}

std::string advice_on_unknown(std::string_view table, std::string_view name) {
  if (name == "token") return "put the token in a file of its own, and name that with `token_file`";
  std::vector<std::string_view> known;
  for (const ConfigKey& key : config_keys()) {
    if (key.name == name) return fmt::format("`{}` belongs under {}", name, heading(key.table));
    if (key.table == table) known.push_back(key.name);
    if (table.empty() && !key.table.empty()) known.push_back(key.table);
  }
  return fmt::format("the nearest known key is `{}`", nearest(name, known));
}

std::string_view fault_of(const PoolConfig& pool) {
  if (pool.name.empty() || (pool.size_bytes == 0 && !pool.on_device()))
    return "a pool needs a `name` and a `size`";
  if (pool.block && (!pool.cxl.empty() || !pool.trusted.empty()))
    return "`cxl` and `trusted` do not apply to a block pool; leave them out";
  if (!pool.block && pool.block_bytes != PoolConfig().block_bytes)
    return "`block_size` applies only to a pool with kind = \"block\"";
  if (pool.on_device() && (!pool.directory.empty() || (!pool.device.empty() && !pool.cxl.empty())))
    return "a pool has only one of `directory`, `device` and `cxl`";
  if (pool.persistent && pool.directory.empty() && !pool.on_device())
    return "a persistent pool needs a `directory`, a `device` or a `cxl` to keep its regions in";
  if (pool.stored() && (pool.node || pool.huge_pages != HugePages::prefer))
    return "`node` and `huge_pages` do not apply to a persistent pool or a device; leave them out";
  if (!pool.on_device() && (pool.overwrite || !pool.tenant.empty() || !pool.trusted.empty()))
    return "`overwrite`, `tenant` and `trusted` apply only to a pool with a `device` or a `cxl`";
  return {};
}

class Reader {
 public:
  Reader(const std::string& file, Trust trust) : trust_(trust) { config_.file = file; }

  Config read() {
    const std::string text = read_text_file(config_.file, max_file_bytes);
    check_encoding_and_lines(text);
    try {
      read_table("", toml::parse(text));
    } catch (const toml::parse_error& error) {
      refuse(error.source().begin.line,
             fmt::format("{}; this is TOML, so write `key = value` with text in quotes, as in size = \"4G\"",
                         printable(error.description())));
    }
    return std::move(config_);
  }

 private:
  [[noreturn]] void refuse(std::size_t line, std::string_view fault) const {
    fail(Errc::bad_configuration, "{}, line {}: {}", printable(config_.file), line, fault);
  }
  [[noreturn]] void refuse(const toml::node& node, std::string_view fault) const {
    refuse(node.source().begin.line, fault);
  }

  void check_encoding_and_lines(std::string_view text) const {
    if (text.find('\0') != std::string_view::npos) refuse(1, "this is not UTF-8 text; save it as UTF-8");
    for (std::size_t line = 1; !text.empty(); ++line) {
      const std::size_t length = std::min(text.find('\n'), text.size());
      if (length > max_line_bytes) refuse(line, fmt::format("a line has at most {} bytes", max_line_bytes));
      text.remove_prefix(std::min(length + 1, text.size()));
    }
  }

  void read_table(std::string_view table, const toml::table& entries) {
    std::set<std::string> seen;
    for (const auto& [spelling, node] : entries) {
      const std::string name = folded(spelling.str());
      if (!seen.insert(name).second) refuse(node, fmt::format("{} is given twice; keep one", cited(name)));
      if (table.empty() && is_table(name)) {
        read_section(name, node);
        continue;
      }
      const auto keys = config_keys();
      const auto key = std::find_if(keys.begin(), keys.end(), [&](const ConfigKey& candidate) {
        return candidate.table == table && candidate.name == name;
      });
      if (key == keys.end()) {
        refuse(node,
               fmt::format("unknown key {}; {}", cited(spelling.str()), advice_on_unknown(table, name)));
      }
      read_value(*key, node);
    }
  }

  void read_section(std::string_view table, const toml::node& node) {
    if (table == "pool" && node.is_array_of_tables()) {
      for (const toml::node& pool : *node.as_array()) read_pool(*pool.as_table());
    } else if (!node.is_table()) {
      refuse(node, fmt::format("`{}` is a table; write {} on a line of its own", table, heading(table)));
    } else if (table == "pool") {
      read_pool(*node.as_table());
    } else {
      read_table(table, *node.as_table());
    }
  }

  void read_pool(const toml::table& entries) {
    PoolConfig& pool = config_.pools.emplace_back();
    read_table("pool", entries);
    // Whoever puts volumes on a disk means them to last.
    pool.persistent |= pool.block && (pool.on_device() || !pool.directory.empty());
    if (const std::string_view fault = fault_of(pool); !fault.empty()) refuse(entries, fault);
    if (!pool_names_.insert(pool.name).second) {
      refuse(entries, fmt::format("two pools are named `{}`; rename one", pool.name));
    }
  }

  void read_value(const ConfigKey& key, const toml::node& node) {
    if (key.kind != ConfigKey::Kind::plain && trust_ == Trust::found) {
      refuse(node, fmt::format("a file that only lies in the working directory may not set `{}`; "
                               "if you trust it, choose it with WEFT_CONFIG={}",
                               key.name, printable(config_.file)));
    }
    std::string value = text_of(key, node);
    if (key.kind == ConfigKey::Kind::guarded_path && !value.empty()) value = resolve(value);
    try {
      key.set(config_, value);
    } catch (const Error& error) {
      refuse(node, fmt::format("`{}`: {}", key.name, error.what()));
    }
  }

  /// Every value goes through the parser of its variable, so `5` and `"5"` mean the same.
  std::string text_of(const ConfigKey& key, const toml::node& node) const {
    if (const auto* number = node.as_integer()) return std::to_string(number->get());
    if (const auto* number = node.as_floating_point()) return fmt::format("{:#}", number->get());
    if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
    if (const auto* list = node.as_array(); list != nullptr && key.list) {
      std::string items;
      for (const toml::node& item : *list) items += text_of(key, item) + ',';
      return items;
    }
    const auto* text = node.as_string();
    if (text == nullptr) refuse(node, fmt::format("`{}` takes one text, number or truth value", key.name));
    std::string value(trimmed(text->get()));
    if (printable(value) != value) refuse(node, fmt::format("`{}` holds a control character", key.name));
    return value;
  }

  std::string resolve(const std::string& path) const {
    const char* home = ::secure_getenv("HOME");
    if (path.starts_with("~/") && home != nullptr) return home + path.substr(1);
    return (std::filesystem::absolute(config_.file).parent_path() / path).string();
  }

  Trust trust_;
  Config config_;
  std::set<std::string> pool_names_;
};

}  // namespace

Config read_config_file(const std::string& file, Trust trust) { return Reader(file, trust).read(); }

}  // namespace weft::base
