// A memory source without memory, and a service and agents that run inside the test's process.
#pragma once

#include <gmock/gmock.h>

#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "control/client/client.hpp"
#include "control/redfish/loop.hpp"
#include "tests/support/files.hpp"
#include "tests/support/wait.hpp"

namespace weft::control {

class PoolAgent;
class Service;
class Store;

/// Keeps the books of a memory server, and can be made to stall, to run short, or to have its chunks mapped.
class FakeSource final : public base::MemorySource {
 public:
  enum class Step { create, grant, revoke, destroy };

  base::ChunkId create(const base::PoolConfig& pool, std::uint64_t size_bytes,
                       std::function<void()> on_freed) override;
  base::Stock open(const base::PoolConfig& pool,
                   const std::function<void(const std::string&)>& /*on_freed*/) override {
    return {pool.size_bytes};
  }
  void keep(base::ChunkId /*chunk*/, const base::Label& /*label*/) override {}
  base::Descriptor grant(base::ChunkId chunk, const base::Grantee& grantee) override;
  void revoke(const base::Token& token) override;
  void destroy(base::ChunkId chunk) override;

  /// The next call of this kind waits until `resume`.
  void stall_at(Step step);
  bool stalled();
  void resume();
  void run_short_in(const std::string& pool);
  /// Until `unmap_all`, a destroyed chunk is not freed.
  void map_all();
  void unmap_all();

  std::size_t chunks();
  std::size_t grants();
  bool honours(const Lease& lease);
  std::optional<unsigned> last_node();

 private:
  struct Chunk {
    std::uint64_t size_bytes;
    std::function<void()> on_freed;
  };

  std::unique_lock<std::mutex> enter(Step step);

  std::mutex mutex_;
  std::condition_variable resumed_;
  std::optional<Step> stall_at_;
  bool stalled_ = false;
  bool mapped_ = false;
  std::string short_pool_;
  std::optional<unsigned> last_node_;
  std::uint64_t created_ = 0;
  std::map<base::ChunkId, Chunk> chunks_;
  std::map<std::string, base::ChunkId> grants_;
  std::vector<std::function<void()>> held_;
};

/// Runs a loop while it lives. Declare it after all that the loop uses.
class Running {
 public:
  explicit Running(Loop& loop) : loop_(loop), thread_([&loop] { loop.run(); }) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    loop_.stop();
    thread_.join();
  }

 private:
  Loop& loop_;
  std::thread thread_;
};

class LocalService {
 public:
  /// `wrap` may put something between the service and its store.
  explicit LocalService(const base::Config& config = patient_config(),
                        const std::function<std::unique_ptr<Store>(std::unique_ptr<Store>)>& wrap = {});
  ~LocalService();

  /// One in which nothing times out on a busy machine.
  static base::Config patient_config();
  /// With its URL and credentials.
  const base::Config& client_config() const noexcept { return config_; }
  std::vector<std::string> routes() const;
  /// Of its store's files.
  std::string stored_bytes() const;
  /// Stops it with no last commit, and starts it at the same URL. Returns when it has reconciled.
  void restart();

 private:
  void start(std::uint16_t port);

  test::TemporaryDirectory directory_;
  base::Config config_;
  Identity identity_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Loop> loop_;
  std::unique_ptr<Service> service_;
  std::optional<Running> running_;
};

class LocalAgent {
 public:
  /// Returns when it is ready, or throws its refusal.
  LocalAgent(base::Config config, std::vector<base::PoolConfig> pools);
  ~LocalAgent();

  FakeSource& source() noexcept { return source_; }

 private:
  Loop loop_;
  FakeSource source_;
  std::promise<void> ready_;
  std::unique_ptr<PoolAgent> agent_;
  std::optional<Running> running_;
};

/// Collects what a client's listener is told.
class News {
 public:
  LeaseListener listener();
  bool has(const Lease& lease, LeaseNews news);

 private:
  std::mutex mutex_;
  std::vector<std::pair<LeaseId, LeaseNews>> told_;
};

/// Whether the call throws an Error with this code, whose sentence holds each of the phrases.
testing::AssertionResult refuses(const std::function<void()>& call, Errc code,
                                 const std::vector<std::string>& phrases = {});

/// Whether every pool is available and wholly free.
bool all_free(Client& client);

}  // namespace weft::control
