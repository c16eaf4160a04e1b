#include "tests/support/postgres.hpp"

#include <csignal>
#include <filesystem>
#include <set>
#include <stdexcept>

namespace weft::test {
namespace {

namespace fs = std::filesystem;

fs::path programs() {
  const std::set<fs::path> versions(fs::directory_iterator("/usr/lib/postgresql"), {});
  for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
    if (fs::exists(*version / "bin/postgres")) return *version / "bin";
  }
  throw std::runtime_error("the package postgresql is missing");
}

std::string output_of(const Command& command) {
  const Result result = run(command);
  if (result.status != 0) throw std::runtime_error(result.err);
  return result.out;
}

}  // namespace

PostgresServer::PostgresServer(std::vector<std::string> prefix, std::string ip)
    : prefix_(std::move(prefix)), ip_(std::move(ip)) {
  output_of(
      command("initdb", {"--no-sync", "--auth=trust", "--username=weft", "--locale=C", folder_ / "data"}));
  folder_.write("data/pg_hba.conf", "local all all trust\nhost all all samenet trust\n");
  start();
}

// It refuses to run as root, and so is some other user of a namespace.
Command PostgresServer::command(const std::string& program, const std::vector<std::string>& arguments) const {
  Command made{.argv = prefix_, .directory = folder_.path()};
  made.argv.insert(made.argv.end(),
                   {"unshare", "--map-user=nobody", "--map-group=nogroup", programs() / program});
  made.argv.insert(made.argv.end(), arguments.begin(), arguments.end());
  return made;
}

std::string PostgresServer::address(const std::string& database) const {
  return "user=weft dbname=" + database + " host=" + (ip_.empty() ? folder_.path() : ip_);
}

std::string PostgresServer::run(const std::string& sql) const {
  return output_of(command("psql", {"-XAtq", "-Uweft", "-dpostgres", "-h", folder_.path(), "-c", sql}));
}

void PostgresServer::start() {
  server_.emplace(command("postgres", {"-D", folder_ / "data", "-k", folder_.path(), "-h", ip_}));
  if (!eventually([&] {
        return test::run(command("pg_isready", {"-Uweft", "-dpostgres", "-h", folder_.path()})).status == 0;
      }))
    throw std::runtime_error("PostgreSQL does not start:\n" + server_->errors());
}

void PostgresServer::crash() noexcept try {
  if (!server_) return;
  server_->signal(SIGQUIT);
  server_->wait();
  server_.reset();
} catch (const std::exception&) {
  server_.reset();
}

}  // namespace weft::test
