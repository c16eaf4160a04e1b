// One session with a PostgreSQL server.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

struct pg_conn;

namespace weft::control {

/// It never connects again, since what a session has locked goes with it. Its calls throw weft::Error.
class Postgres {
 public:
  /// Columns of the types text and bytea, as they are. Null is empty.
  using Rows = std::vector<std::vector<std::string>>;

  /// `address` is a URI or a list of keywords, as libpq takes them. The session ends if the server is silent
  /// for `timeout`.
  Postgres(const std::string& address, std::chrono::nanoseconds timeout);

  /// One statement, in a transaction of its own.
  Rows query(const char* statement, const std::vector<std::string>& parameters = {});

  /// Whether the address holds a password.
  static bool has_password(const std::string& address);

 private:
  struct Closer {
    void operator()(pg_conn* connection) const noexcept;
  };

  void await(short events);
  [[noreturn]] void fail(const std::string& reason);

  std::unique_ptr<pg_conn, Closer> connection_;
  std::chrono::nanoseconds timeout_;
};

}  // namespace weft::control
