#include "control/service/replicas/database.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace weft::control {
namespace {

constexpr int schema_version = 1;

// Records are bytes, so that no encoding or collation of the database can refuse or confuse them. The lock's
// number spells "weft", and keeps two first replicas from making the tables at once.
constexpr const char* make_tables = R"(DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(2003134068);
  IF to_regclass('weft_service') IS NULL THEN
    CREATE TABLE weft_records (kind integer, key bytea, document bytea NOT NULL, PRIMARY KEY (kind, key));
    CREATE TABLE weft_service (
      version integer NOT NULL, ca_certificate text, ca_key text, admin_token text,
      trust_ms bigint NOT NULL DEFAULT 0, leader_url text, leader_key text, leader_secret text);
    INSERT INTO weft_service (version) VALUES ({});
  END IF;
END $$)";

constexpr const char* apply_changes = R"(WITH change AS (
  SELECT kind, decode(key, 'hex') AS key, decode(document, 'hex') AS document
  FROM unnest($1::integer[], $2::text[], $3::text[]) AS given (kind, key, document)
), erased AS (
  DELETE FROM weft_records AS record USING change
  WHERE change.document IS NULL AND (record.kind, record.key) = (change.kind, change.key)
)
INSERT INTO weft_records SELECT * FROM change WHERE document IS NOT NULL
ON CONFLICT (kind, key) DO UPDATE SET document = excluded.document)";

// The lock bears the table's number, so that services in different schemas of one database do not meet.
constexpr const char* lock_and_service = R"(pg_locks, weft_service
WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = 'weft_service'::regclass
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))";

std::string quoted_hex(const std::string& bytes) {
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  return fmt::format("\"{:02x}\"", fmt::join(first, first + bytes.size(), ""));
}

std::string array_of(const std::vector<std::string>& items) {
  return fmt::format("{{{}}}", fmt::join(items, ","));
}

}  // namespace

Database::Database(const std::string& address, std::chrono::nanoseconds timeout, Tables tables)
    : session_(address, timeout) {
  // Every other value waits at least for the local disk.
  query(
      "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = "
      "'off'");
  if (tables == Tables::made_if_missing) query(fmt::format(make_tables, schema_version));
  if (query("SELECT to_regclass('weft_service')::text").at(0).at(0).empty()) {
    base::fail(Errc::not_found,
               "the database holds no weft service; check its address, or restore a backup with --migrate");
  }
  const int version = std::stoi(query("SELECT version::text FROM weft_service").at(0).at(0));
  if (version > schema_version) {
    base::fail(Errc::unsupported,
               "the database has schema version {}, and this weftd knows only {}; run a newer weftd", version,
               schema_version);
  }
}

Postgres::Rows Database::query(const std::string& statement, const std::vector<std::string>& parameters) {
  const std::scoped_lock lock(mutex_);
  return session_.query(statement.c_str(), parameters);
}

std::map<std::string, std::string> Database::load(Kind kind) {
  std::map<std::string, std::string> documents;
  for (auto& row : query("SELECT key, document FROM weft_records WHERE kind = $1",
                         {std::to_string(static_cast<int>(kind))}))
    documents.emplace(std::move(row[0]), std::move(row[1]));
  return documents;
}

Store::Changes Database::dump() {
  Changes records;
  for (auto& row : query("SELECT kind::text, key, document FROM weft_records"))
    records[{static_cast<Kind>(std::stoi(row[0])), row[1]}] = std::move(row[2]);
  return records;
}

void Database::commit(const Changes& changes) {
  if (!locked_) base::fail(Errc::denied, "only the replica that leads may write to the database");
  std::vector<std::string> kinds;
  std::vector<std::string> keys;
  std::vector<std::string> documents;
  for (const auto& [record, document] : changes) {
    kinds.push_back(std::to_string(static_cast<int>(record.first)));
    keys.push_back(quoted_hex(record.second));
    documents.push_back(document ? quoted_hex(*document) : "NULL");
  }
  query(apply_changes, {array_of(kinds), array_of(keys), array_of(documents)});
}

std::optional<Secrets> Database::secrets() {
  const auto rows =
      query("SELECT ca_certificate, ca_key, admin_token FROM weft_service WHERE ca_key IS NOT NULL");
  if (rows.empty()) return std::nullopt;
  return Secrets{{rows[0][0], rows[0][1]}, rows[0][2]};
}

Secrets Database::offer(const Secrets& offered, bool replace) {
  query(
      "UPDATE weft_service SET ca_certificate = $1, ca_key = $2, admin_token = $3 WHERE ca_key IS NULL OR $4",
      {offered.authority.certificate, offered.authority.key, offered.admin_token,
       replace ? "true" : "false"});
  return secrets().value();
}

std::optional<std::chrono::milliseconds> Database::try_lock(std::chrono::milliseconds idle_time) {
  // One statement, so that the lock is never held without the time-out, nor beside the last leader's name.
  const auto rows = query(
      "UPDATE weft_service SET leader_secret = NULL "
      "WHERE (SELECT pg_try_advisory_lock('weft_service'::regclass::oid::bigint)) "
      "RETURNING trust_ms::text, set_config('idle_session_timeout', $1, false), "
      "set_config('tcp_user_timeout', $1, false)",
      {std::to_string(idle_time.count())});
  if (rows.empty()) return std::nullopt;
  locked_ = true;
  return std::chrono::milliseconds(std::stoll(rows[0][0]));
}

void Database::set_trust(std::chrono::milliseconds time) {
  query("UPDATE weft_service SET trust_ms = $1", {std::to_string(time.count())});
}

void Database::ping() { query("SELECT"); }

void Database::announce(const Leader& leader) {
  query("UPDATE weft_service SET leader_url = $1, leader_key = $2, leader_secret = $3",
        {leader.url, leader.public_key, leader.secret});
}

std::optional<Leader> Database::leader() {
  const auto rows =
      query(fmt::format("SELECT leader_url, leader_key, leader_secret FROM {} AND leader_secret IS NOT NULL",
                        lock_and_service));
  if (rows.empty()) return std::nullopt;
  return Leader{rows[0][0], rows[0][1], rows[0][2]};
}

void Database::depose(const Leader& leader) {
  query(fmt::format("SELECT pg_terminate_backend(pid) FROM {} AND leader_secret = $1", lock_and_service),
        {leader.secret});
}

}  // namespace weft::control
