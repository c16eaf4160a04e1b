#include "tests/control/rig.hpp"

#include "control/agents/pool_agent.hpp"
#include "control/service/service.hpp"
#include "control/service/state_directory.hpp"

namespace weft::control {

std::unique_lock<std::mutex> FakeSource::enter(Step step) {
  std::unique_lock lock(mutex_);
  if (stall_at_ == step) {
    stall_at_.reset();
    stalled_ = true;
    resumed_.wait(lock, [&] { return !stalled_; });
  }
  return lock;
}

base::ChunkId FakeSource::create(const base::PoolConfig& pool, std::uint64_t size_bytes,
                                 std::function<void()> on_freed) {
  const auto lock = enter(Step::create);
  if (pool.name == short_pool_) base::fail(Errc::out_of_memory, "what is behind {} is too small", pool.name);
  last_node_ = pool.node;
  return chunks_.emplace(base::ChunkId{++created_}, Chunk{size_bytes, std::move(on_freed)}).first->first;
}

base::Descriptor FakeSource::grant(base::ChunkId chunk, const base::Grantee& grantee) {
  const base::Rights rights = grantee.rights;
  const auto lock = enter(Step::grant);
  if (!chunks_.contains(chunk)) base::fail(Errc::not_found, "the chunk is destroyed");
  const std::uint64_t size_bytes = chunks_.at(chunk).size_bytes;
  const base::Copy copy{static_cast<std::uint64_t>(chunk), "host", {{base::Rail::Kind::local, "nowhere"}}};
  base::Descriptor descriptor{1, size_bytes, rights, base::Token::random(), {{0, size_bytes, {copy}}}};
  grants_.emplace(descriptor.token.hex(), chunk);
  return descriptor;
}

void FakeSource::revoke(const base::Token& token) {
  const auto lock = enter(Step::revoke);
  grants_.erase(token.hex());
}

void FakeSource::destroy(base::ChunkId chunk) {
  auto lock = enter(Step::destroy);
  std::erase_if(grants_, [&](const auto& grant) { return grant.second == chunk; });
  const auto entry = chunks_.extract(chunk);
  if (!entry) return;
  if (mapped_) return held_.push_back(entry.mapped().on_freed);
  lock.unlock();
  entry.mapped().on_freed();
}

void FakeSource::stall_at(Step step) {
  const std::lock_guard lock(mutex_);
  stall_at_ = step;
}

bool FakeSource::stalled() {
  const std::lock_guard lock(mutex_);
  return stalled_;
}

void FakeSource::resume() {
  const std::lock_guard lock(mutex_);
  stall_at_.reset();
  stalled_ = false;
  resumed_.notify_all();
}

void FakeSource::run_short_in(const std::string& pool) {
  const std::lock_guard lock(mutex_);
  short_pool_ = pool;
}

void FakeSource::map_all() {
  const std::lock_guard lock(mutex_);
  mapped_ = true;
}

void FakeSource::unmap_all() {
  std::unique_lock lock(mutex_);
  mapped_ = false;
  const auto held = std::exchange(held_, {});
  lock.unlock();
  for (const auto& on_freed : held) on_freed();
}

std::size_t FakeSource::chunks() {
  const std::lock_guard lock(mutex_);
  return chunks_.size();
}

std::size_t FakeSource::grants() {
  const std::lock_guard lock(mutex_);
  return grants_.size();
}

bool FakeSource::honours(const Lease& lease) {
  const std::lock_guard lock(mutex_);
  return grants_.contains(lease.descriptor.token.hex());
}

std::optional<unsigned> FakeSource::last_node() {
  const std::lock_guard lock(mutex_);
  return last_node_;
}

base::Config LocalService::patient_config() {
  return {.timeout = test::patience, .daemon = {.lease_term = 2 * test::patience}};
}

LocalService::LocalService(const base::Config& config,
                           const std::function<std::unique_ptr<Store>(std::unique_ptr<Store>)>& wrap)
    : config_(config) {
  const StateDirectory state(directory_.path());
  config_.token = state.admin_token();
  config_.ca_file = directory_ / "ca.pem";
  store_ = open_sqlite_store(state.store_file());
  if (wrap) store_ = wrap(std::move(store_));
  identity_ = state.identity_for({"127.0.0.1"});
  start(0);
}

void LocalService::start(std::uint16_t port) {
  loop_ = std::make_unique<Loop>();
  service_ = std::make_unique<Service>(*loop_, *store_, config_, config_.token);
  config_.service = url_of(
      "127.0.0.1", loop_->listen("127.0.0.1", port, identity_,
                                 std::bind_front(&Service::handle, service_.get()), config_.daemon.sunfish));
  const auto ready = std::make_shared<std::promise<void>>();
  service_->start([ready] { ready->set_value(); });
  running_.emplace(*loop_);
  ready->get_future().get();
}

void LocalService::restart() {
  running_.reset();
  service_.reset();
  loop_.reset();
  start(static_cast<std::uint16_t>(std::stoul(parse_url(config_.service).port)));
}

std::vector<std::string> LocalService::routes() const { return service_->routes(); }

std::string LocalService::stored_bytes() const {
  return test::read_file(directory_ / "weft.db") + test::read_file(directory_ / "weft.db-wal");
}

LocalService::~LocalService() = default;

LocalAgent::LocalAgent(base::Config config, std::vector<base::PoolConfig> pools) {
  config.pools = std::move(pools);
  std::future<void> ready = ready_.get_future();
  agent_ = std::make_unique<PoolAgent>(
      loop_, source_, config,
      Enrolment::Events{
          [this] { ready_.set_value(); },
          [this](const Error& error) { ready_.set_exception(std::make_exception_ptr(error)); }});
  running_.emplace(loop_);
  ready.get();
}

LocalAgent::~LocalAgent() { source_.resume(); }

LeaseListener News::listener() {
  return [this](const LeaseId& lease, LeaseNews news, const std::string&) {
    const std::lock_guard lock(mutex_);
    told_.emplace_back(lease, news);
  };
}

bool News::has(const Lease& lease, LeaseNews news) {
  const std::lock_guard lock(mutex_);
  return std::find(told_.begin(), told_.end(), std::pair(lease.id, news)) != told_.end();
}

testing::AssertionResult refuses(const std::function<void()>& call, Errc code,
                                 const std::vector<std::string>& phrases) {
  try {
    call();
  } catch (const Error& error) {
    const std::string sentence = error.what();
    const auto said = [&](const std::string& phrase) { return sentence.find(phrase) != std::string::npos; };
    if (error.code() == code && std::all_of(phrases.begin(), phrases.end(), said))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it failed with (" << error.code().message() << ") " << sentence;
  }
  return testing::AssertionFailure() << "it succeeded";
}

bool all_free(Client& client) {
  const std::vector<PoolInfo> pools = client.pools();
  return !pools.empty() && std::all_of(pools.begin(), pools.end(), [](const PoolInfo& pool) {
    return pool.available && pool.free_bytes == pool.size_bytes;
  });
}

}  // namespace weft::control
