// The commands that speak Redfish to a service, with their arguments parsed. Each throws weft::Error.
#pragma once

#include "tools/weft/commands.hpp"

namespace weft::cli {

struct Login {
  std::string user;
  bool from_stdin = false;  ///< or else the password is asked for on the terminal
};

void log_in(const Context& context, Login login);
void log_out(const Context& context);

struct NewAccount {
  std::string tenant;
  std::string role = "Operator";
  bool without_password = false;
};

void list_accounts(const Context& context);
void add_account(const Context& context, const Login& login, const NewAccount& account);
void set_password(const Context& context, const Login& login);
void issue_token(const Context& context, const std::string& account);
void remove_account(const Context& context, const std::string& account);

/// No number means no quota of the tenant's own.
using Limit = std::optional<std::uint64_t>;
Limit parse_quota(const std::string& text);

struct QuotaChange {
  std::optional<Limit> memory;
  std::optional<Limit> persistent;
  std::optional<Limit> block;
};

void list_tenants(const Context& context);
void add_tenant(const Context& context, const std::string& name, const QuotaChange& quota);
void set_quota(const Context& context, const std::string& name, const QuotaChange& quota);
void remove_tenant(const Context& context, const std::string& name);
void grant(const Context& context, const std::string& region, const std::string& tenant, bool read_only);
void revoke(const Context& context, const std::string& region, const std::string& tenant);
void release_of(const Context& context, const std::string& region, const std::string& tenant);

struct NewAgent {
  std::string url;
  Login login;
  std::string public_key;
  std::string account;
};

void list_agents(const Context& context);
void add_agent(const Context& context, const NewAgent& agent);
void remove_agent(const Context& context, const std::string& agent);

/// Returns when all that can move has left the pool. Throws if anything is left.
void drain(const Context& context, const std::string& pool);
void cancel_drain(const Context& context, const std::string& pool);

void apply(const Context& context, const std::string& file, bool dry_run);
void print_tree(const Context& context, const std::string& start, unsigned depth);
void print_events(const Context& context, bool follow);

struct TopOptions {
  std::chrono::nanoseconds interval = std::chrono::seconds(2);
  std::optional<unsigned> count;
};

void watch(const Context& context, const TopOptions& options);

}  // namespace weft::cli
