// Who may call the service: the AccountService.
#pragma once

#include "control/service/access/passwords.hpp"
#include "control/service/store.hpp"
#include "control/service/web/router.hpp"

namespace weft::control {

class Tenants;

struct Account {
  std::string role;
  std::string tenant;
  bool enabled = true;
  std::string password_hash{};
  std::string token_digest{};
  std::uint64_t revision = 0;  ///< so that a new password is a new ETag
};

/// Only hashes and digests are kept, so neither the store nor the time of a look-up gives a secret away.
class Accounts {
 public:
  static constexpr std::size_t max_accounts = 65536;

  /// The account `admin` always exists, with this token.
  Accounts(Store& store, Journal& journal, Passwords& passwords, const std::string& admin_token);
  void add_routes(Router& router, const Tenants& tenants);

  const std::map<std::string, Account>& all() const noexcept { return accounts_; }
  /// Nobody, unless the account is there and enabled.
  Principal principal(const std::string& name) const;
  Principal holder_of(const std::string& token) const;

  enum class Change { password, disabled, removed };
  /// Each runs before the change is committed. `session` is the one that made it.
  std::vector<std::function<void(const std::string& account, Change change, const std::string& session)>>
      watchers;

 private:
  static bool manages(const Principal& who, const Account& account);
  Json show(const std::string& name) const;
  Account* visible(const Look& look);
  void create(const Visit& visit, const Tenants& tenants);
  void change(const Visit& visit);
  void remove(const Visit& visit);
  void issue_token(const Visit& visit);
  void set_token(const std::string& name, const std::string& digest);
  void tell(const Visit& visit, Change change) const;
  void save(const std::string& name);

  Journal& journal_;
  Passwords& passwords_;
  std::map<std::string, Account> accounts_;
  std::map<std::string, std::string> by_token_;
};

}  // namespace weft::control
