#include "runtime/runtime.hpp"

#include "runtime/region.hpp"
#include "runtime/steward.hpp"

namespace weft::runtime {

std::shared_ptr<Runtime> Runtime::open(base::Config config) {
  base::set_log_level(config.log_level);
  return {new Runtime(std::move(config)), destroy_unless_inherited<Runtime>};
}

Runtime::Runtime(base::Config config) : config_(std::move(config)), server_(config_.fabric) {
  const auto listener = [this](const auto&... news) { on_news(news...); };
  client_ = config_.service.empty()
                ? control::open_embedded(config_, server_, listener)
                : control::connect_to_service(config_, listener, [this] { return traffic_.total(); });
}

void Runtime::check_process() const {
  if (birth_.inherited()) {
    base::fail(Errc::forked, "this runtime belongs to the parent process; open another after the fork");
  }
}

std::shared_ptr<tether::Tether> Runtime::tether(std::uint64_t server, const base::Rail& rail) {
  {
    const std::scoped_lock lock(mutex_);
    if (!monitor_) monitor_.emplace();
  }
  return monitor_->tether(server, rail);
}

Steward& Runtime::steward() {
  const std::scoped_lock lock(mutex_);
  if (!steward_) steward_ = std::make_shared<Steward>();
  return *steward_;
}

void Runtime::watch(const control::LeaseId& lease, Region& region) {
  const std::scoped_lock lock(mutex_);
  watched_.emplace(lease, &region);
}

void Runtime::unwatch(const control::LeaseId& lease) noexcept {
  const std::scoped_lock lock(mutex_);
  watched_.erase(lease);
}

void Runtime::on_news(const control::LeaseId& lease, control::LeaseNews news, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = watched_.find(lease); found != watched_.end()) found->second->on_news(news, reason);
}

void Runtime::log_once(base::LogLevel level, const std::string& line) {
  const std::scoped_lock lock(mutex_);
  if (logged_.insert(line).second) base::log_line(level, line);
}

}  // namespace weft::runtime
