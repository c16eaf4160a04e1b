// Finding out who makes a request: by a session, an account's token or Basic. The SessionService.
#pragma once

#include "base/secret.hpp"
#include "control/service/access/accounts.hpp"
#include "control/service/access/throttle.hpp"

namespace weft::control {

class Audit;

/// Sessions are stored, since holders renew their leases with them. A restart gives each its full idle time.
class Sessions {
 public:
  static constexpr std::size_t max_sessions_of_account = 1024;

  Sessions(Loop& loop, Store& store, Journal& journal, Accounts& accounts, Passwords& passwords, Audit& audit,
           Router& router);

  /// `done` gets nobody if the request has no valid token and no password. It may run later, and what it
  /// throws goes to `reply`. A wrong password is refused here.
  void identify(const Request& request, const Reply& reply,
                const std::function<void(const Principal&)>& done);
  void expire();

  /// Asked about a token that is no session's and no account's.
  std::function<Principal(const std::string& token)> other_holder = [](const std::string&) {
    return Principal();
  };

 private:
  using Clock = Throttle::Clock;
  using Done = std::function<void(const Principal&)>;

  struct Session {
    std::string account;
    std::string digest;
    std::string address;
    std::string created;
    Clock::time_point last_use = Clock::now();
  };
  struct Credentials {
    std::string user;
    std::string password;
    std::string address;
  };

  Principal holder_of(const std::string& token) const;
  void check(const Credentials& given, const Reply& reply, const Done& done);
  void judge(const Credentials& given, const Reply& reply, const Done& done);
  base::Token seal_of(const Credentials& given) const;
  void log_in(const Visit& visit);
  void end(const std::string& id);
  bool is_for(const Session& session, const Principal& who) const;
  Json show(const std::string& id) const;
  Json show_service() const;

  Loop& loop_;
  Journal& journal_;
  Accounts& accounts_;
  Passwords& passwords_;
  Audit& audit_;
  std::chrono::seconds idle_time_{1800};
  std::map<std::string, Session> sessions_;
  std::map<std::string, std::string> by_token_;
  Throttle by_name_and_address_{3};
  Throttle by_address_{30};
  /// Spares Basic a hash for each request. It is never stored.
  std::map<std::string, base::Token> proven_;
  const std::string pepper_ = base::random_hex(32);
};

}  // namespace weft::control
