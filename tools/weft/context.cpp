#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/weft/child.hpp"
#include "tools/weft/commands.hpp"

namespace weft::cli {

base::Config Context::config() const {
  base::Config config = base::load_config(flags.config_file.value_or(""));
  if (flags.service) config.service = base::trimmed(*flags.service);
  if (flags.ca_file) config.ca_file = *flags.ca_file;
  base::set_log_level(config.log_level);
  return config;
}

base::Config Context::service_config() const {
  base::Config loaded = config();
  if (loaded.service.empty()) {
    base::fail(Errc::bad_configuration,
               "no service is set, and this needs one; start one with `weft up`, or set WEFT_SERVICE");
  }
  return loaded;
}

Runtime Context::connect() const {
  RuntimeOptions options = flags;
  options.service = service_config().service;
  return Runtime::open(options);
}

void Context::export_flags() const {
  if (flags.config_file) export_variable("WEFT_CONFIG", std::filesystem::absolute(*flags.config_file));
  if (flags.ca_file) export_variable("WEFT_CA", std::filesystem::absolute(*flags.ca_file));
  if (flags.service) export_variable("WEFT_SERVICE", *flags.service);
}

}  // namespace weft::cli
