// What the service stores: its directory, which is also the form of a backup, and its tables in PostgreSQL.
#include <netinet/in.h>
#include <sys/socket.h>

#include <regex>

#include "base/host.hpp"
#include "control/service/store.hpp"
#include "tests/control/vendor.hpp"
#include "tests/formats/service_contents.hpp"
#include "tests/support/postgres.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using control::Store;

/// Stands for the address of every agent and subscriber.
const std::string no_address = "127.0.0.1:PORT";

/// A port of the test's own on which nobody listens, for a service to find that its agents are away.
class ClosedPort {
 public:
  ClosedPort() {
    socklen_t size = sizeof address_;
    auto* const generic = reinterpret_cast<sockaddr*>(&address_);
    if (::bind(socket_.get(), generic, size) != 0 || ::getsockname(socket_.get(), generic, &size) != 0)
      base::fail_system("bind a port on loopback");
  }

  std::string address() const { return "127.0.0.1:" + std::to_string(ntohs(address_.sin_port)); }

 private:
  base::Fd socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

/// Into a new file, which keeps nothing of the old records.
void rewrite_records(const fs::path& file, const std::function<std::string(const std::string&)>& change) {
  Store::Changes records = control::open_sqlite_store(file)->dump();
  records.erase({Store::Kind::setting, "port"});
  for (auto& [key, document] : records) document = change(document.value());
  fs::remove(file);
  control::open_sqlite_store(file)->commit(records);
}

void write_state(const Folder& folder) {
  back_up_a_known_service(folder);
  // A service makes a new authority if it has none.
  for (const char* name : {"ca.key", "ca.pem"}) fs::remove(folder / "state" / name);
  write_file(folder / "state/admin.token", "the-token-of-a-fixture\n");
  const std::regex address(R"(127\.0\.0\.1:\d+)");
  rewrite_records(folder / "state/weft.db", [&](std::string document) {
    document = replaced(document, base::boot_identity(), "00000000-0000-4000-8000-000000000000");
    document = replaced(document, '"' + base::host_name() + '"', "\"host\"");
    document = replaced(document, " on " + base::host_name() + '"', " on host\"");
    return std::regex_replace(document, address, no_address);
  });
}

Command service_on(const Folder& folder, const std::vector<std::string>& options = {}) {
  write_file(folder / "weft.toml", control::sunfish_toml);
  Command command{
      {program("weftd"), "--dir", folder / "state", "--config", folder / "weft.toml", "--lease-term", "1h"}};
  command.argv.insert(command.argv.end(), options.begin(), options.end());
  return command;
}

void check_state(const Folder& folder) {
  const ClosedPort port;
  {
    const auto store = control::open_sqlite_store(folder / "state/weft.db");
    Store::Changes records = store->dump();
    for (auto& [key, document] : records) document = replaced(document.value(), no_address, port.address());
    store->commit(records);
  }
  const Daemon service(service_on(folder));
  expect_known_service(service.ready(), folder / "state", folder);
}

void write_tables(const Folder& folder) {
  write_state(folder);
  const PostgresServer server;
  const Result moved = run(service_on(folder, {"--database", server.address(), "--migrate"}));
  EXPECT_EQ(moved.status, 0) << moved.err;
  server.run("UPDATE weft_service SET ca_certificate = NULL, ca_key = NULL, admin_token = NULL");
  for (const char* name : {"state/ca.key", "state/ca.pem", "state/weft.db.moved", "weft.toml"})
    fs::remove(folder / name);
  const Result dumped = run({{"pg_dump", "--no-owner", "--inserts", "--dbname", server.address()}});
  EXPECT_EQ(dumped.status, 0) << dumped.err;
  // Without what only psql understands.
  write_file(folder / "tables.sql",
             std::regex_replace(dumped.out, std::regex(R"(\n\\(un)?restrict \w+)"), ""));
}

void check_tables(const Folder& folder) {
  const ClosedPort port;
  const PostgresServer server;
  server.run("\\i " + (folder / "tables.sql").string());
  server.run("UPDATE weft_records SET document = convert_to(replace(convert_from(document, 'UTF8'), '" +
             no_address + "', '" + port.address() + "'), 'UTF8')");
  const Daemon service(service_on(folder, {"--database", server.address()}));
  expect_known_service(service.ready(), folder / "state", folder);
}

}  // namespace

Format state_directory_format() {
  // SQLite's `user_version` is big-endian, and at 60.
  return {"state_directory", write_state, check_state, [](const Folder& folder) {
            return VersionByte{folder / "state/weft.db", 63};
          }};
}

Format postgres_format() {
  return {"postgres", write_tables, check_tables, [](const Folder& folder) {
            return VersionByte::after(folder / "tables.sql", "weft_service VALUES (");
          }};
}

}  // namespace weft::test
