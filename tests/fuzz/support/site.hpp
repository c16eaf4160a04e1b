// A service with accounts, regions, two of weft's agents and another vendor's, all on offline loops.
#pragma once

#include "control/agents/pool_agent.hpp"
#include "control/service/service.hpp"
#include "tests/control/vendor.hpp"

namespace weft::fuzz {

class MemoryStore final : public control::Store {
 public:
  std::map<std::string, std::string> load(Kind kind) override;
  Changes dump() override { return records; }
  void commit(const Changes& changes) override;

  Changes records;
  std::size_t changes_beside_audit = 0;
};

/// Only one exists at a time, and each is the same down to its ids.
class Site {
 public:
  static constexpr const char* admin_token = "the-token-of-the-administrator";

  Site();
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site();

  /// "admin", "owner" (an Operator of the tenant "own") and "reader" (ReadOnly there) have tokens. Any other
  /// caller has none. Nothing if the response waits for the real clock.
  std::optional<control::Response> ask(const std::string& caller, control::Request request);

  control::Vendor& vendor() noexcept { return *vendor_; }
  std::size_t changes() const noexcept { return store_.changes_beside_audit; }
  /// Ends the site, and starts a service from what it has stored.
  void check_restart();

 private:
  control::Json must(const std::string& caller, const std::string& path, const control::Json& body);
  void add_agent(const base::PoolConfig& pool);
  void add_vendor();
  void add_account(const std::string& name, const char* role);

  base::Config config_;
  std::map<std::string, std::string> tokens_{{"admin", admin_token}};
  MemoryStore store_;
  control::Loop loop_;
  control::FakeSource source_;
  std::optional<control::Service> service_;
  std::vector<std::unique_ptr<control::PoolAgent>> agents_;
  std::optional<control::Vendor> vendor_;
};

}  // namespace weft::fuzz
