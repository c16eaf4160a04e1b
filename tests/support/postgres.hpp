// A real PostgreSQL server of the test's own, from Debian's package. It needs no root.
#pragma once

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {

/// Its calls throw if they fail.
class PostgresServer {
 public:
  /// It listens in its folder, and also on `ip` if that is given. `prefix` starts it on another host.
  explicit PostgresServer(std::vector<std::string> prefix = {}, std::string ip = {});
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;
  ~PostgresServer() { crash(); }

  /// For libpq: by `ip`, if it has one.
  std::string address(const std::string& database = "postgres") const;
  /// What psql prints.
  std::string run(const std::string& sql) const;

  void start();
  /// With no checkpoint, so that the next start has to recover.
  void crash() noexcept;

 private:
  Command command(const std::string& program, const std::vector<std::string>& arguments) const;

  TemporaryDirectory folder_;
  std::vector<std::string> prefix_;
  std::string ip_;
  std::optional<Process> server_;
};

}  // namespace weft::test
