#include "control/service/replicas/deployment.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/service/replicas/database.hpp"

namespace weft::control {
namespace {

namespace fs = std::filesystem;
using Tables = Database::Tables;

/// For work on all records at once, which no client waits for.
constexpr std::chrono::minutes bulk_time{1};

void refuse_if_alone(const StateDirectory& directory) {
  if (!directory.has_store()) return;
  base::fail(Errc::bad_configuration,
             "{} is the store of a service that has no database; move it there with --migrate, or give this "
             "replica another --dir",
             directory.store_file());
}

std::pair<Secrets, Store::Changes> contents_of(const std::string& directory, const base::Config& config) {
  if (config.daemon.database.empty()) {
    const StateDirectory source(directory, StateDirectory::Use::read);
    source.refuse_if_replica();
    if (!source.has_store())
      base::fail(Errc::not_found, "there is no {}; name the service's own --dir", source.store_file());
    return {source.secrets(), open_sqlite_store(source.store_file())->dump()};
  }
  Database database(config.daemon.database, bulk_time);
  const std::optional<Secrets> secrets = database.secrets();
  if (!secrets) base::fail(Errc::not_found, "no replica has started on this database; check its address");
  return {*secrets, database.dump()};
}

}  // namespace

void join_database(const StateDirectory& directory, const base::Config& config) {
  refuse_if_alone(directory);
  // To a service that starts empty with the old secrets, agents would bring regions that it then erases.
  Database database(config.daemon.database, config.timeout,
                    directory.is_replica() ? Tables::expected : Tables::made_if_missing);
  std::optional<Secrets> secrets = database.secrets();
  // Nothing is written until it is clear which of several first replicas has won.
  if (!secrets)
    secrets = database.offer(directory.has_secrets() ? directory.secrets()
                                                     : Secrets{make_authority(), base::random_hex(32)});
  directory.adopt(*secrets);
  directory.make_replica();
}

void share_secrets(const StateDirectory& directory, const base::Config& config) {
  if (!directory.is_replica())
    base::fail(Errc::bad_configuration,
               "no replica has run in this --dir, so it has no secrets to share; name one's own");
  Database database(config.daemon.database, config.timeout);
  if (!database.try_lock(bulk_time)) base::fail(Errc::busy, "a replica is running; stop them all first");
  database.offer(directory.secrets(), true);
}

std::size_t migrate(const StateDirectory& directory, const base::Config& config) {
  if (!directory.has_store()) {
    base::fail(Errc::not_found, "there is no {} to move; name the --dir of a stopped service, or a backup",
               directory.store_file());
  }
  const Store::Changes records = open_sqlite_store(directory.store_file())->dump();
  const Secrets secrets = directory.secrets();
  Database database(config.daemon.database, bulk_time, Tables::made_if_missing);
  // What is there already may be that of an earlier try, which was cut short.
  const auto is_free = [&] {
    const Store::Changes present = database.dump();
    return (present.empty() || present == records) && database.secrets().value_or(secrets) == secrets;
  };
  if (!database.try_lock(bulk_time) || !is_free())
    base::fail(Errc::busy, "the database has a service already, and is left as it is; name an empty one");
  // No replica leads a database that lacks its secrets, so those go last.
  database.commit(records);
  database.offer(secrets);
  directory.make_replica();
  return records.size();
}

std::size_t back_up(const std::string& directory, const base::Config& config,
                    const std::string& destination) {
  const fs::path target = (fs::absolute(destination) / "").lexically_normal().parent_path();
  std::error_code error;
  if (fs::exists(target, error) && !(fs::is_directory(target, error) && fs::is_empty(target, error)))
    base::fail(Errc::name_taken, "{} exists already; name a new directory for the backup", destination);
  const auto [secrets, records] = contents_of(directory, config);

  const std::string draft = fmt::format("{}.{}", target.string(), base::random_hex(4));
  try {
    StateDirectory copy(draft);
    copy.adopt(secrets);
    open_sqlite_store(copy.store_file())->commit(records);
    copy.rename(target);
  } catch (...) {
    fs::remove_all(draft, error);
    throw;
  }
  return records.size();
}

}  // namespace weft::control
