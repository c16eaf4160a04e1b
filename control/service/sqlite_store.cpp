#include <fcntl.h>
#include <sqlite3.h>

#include <weft/types.hpp>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "control/service/store.hpp"

namespace weft::control {
namespace {

constexpr int schema_version = 1;
constexpr int busy_timeout_ms = 1000;

using Statement = detail::Handle<sqlite3_stmt, sqlite3_finalize>;

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(std::string file) : file_(std::move(file)) {
    // It holds the agents' tokens, and SQLite gives its other files the mode of this one.
    if (!base::Fd(::open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)))
      base::fail_system("open " + file_);
    sqlite3* database = nullptr;
    const int result = sqlite3_open_v2(file_.c_str(), &database, SQLITE_OPEN_READWRITE, nullptr);
    database_.reset(database);
    check(result);
    sqlite3_busy_timeout(database, busy_timeout_ms);

    const int version = stored_version();
    if (version > schema_version) {
      base::fail(Errc::unsupported,
                 "{} has schema version {}, and this weftd knows only {}; run a newer weftd", file_, version,
                 schema_version);
    }
    execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    if (version == 0) {
      execute(
          fmt::format("BEGIN; CREATE TABLE records (kind INTEGER, key TEXT, document TEXT NOT NULL, "
                      "PRIMARY KEY (kind, key)) STRICT, WITHOUT ROWID; PRAGMA user_version = {}; COMMIT",
                      schema_version));
    }
    put_ = prepare("REPLACE INTO records VALUES (?1, ?2, ?3)");
    erase_ = prepare("DELETE FROM records WHERE kind = ?1 AND key = ?2");
  }

  std::map<std::string, std::string> load(Kind kind) override {
    const Statement query = prepare("SELECT key, document FROM records WHERE kind = ?1");
    check(sqlite3_bind_int(query.get(), 1, static_cast<int>(kind)));
    std::map<std::string, std::string> documents;
    while (check(sqlite3_step(query.get())) == SQLITE_ROW)
      documents.emplace(column(query, 0), column(query, 1));
    return documents;
  }

  Changes dump() override {
    const Statement query = prepare("SELECT kind, key, document FROM records");
    Changes records;
    while (check(sqlite3_step(query.get())) == SQLITE_ROW)
      records[{static_cast<Kind>(sqlite3_column_int(query.get(), 0)), column(query, 1)}] = column(query, 2);
    return records;
  }

  void commit(const Changes& changes) override {
    execute("BEGIN IMMEDIATE");
    try {
      for (const auto& [record, document] : changes) {
        sqlite3_stmt* statement = document ? put_.get() : erase_.get();
        check(sqlite3_bind_int(statement, 1, static_cast<int>(record.first)));
        bind(statement, 2, record.second);
        if (document) bind(statement, 3, *document);
        sqlite3_step(statement);
        check(sqlite3_reset(statement));
      }
      execute("COMMIT");
    } catch (...) {
      sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  int check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return result;
    const bool damaged = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
    base::fail(
        Errc::system, "cannot use the service's store {}: {}; {}", file_, sqlite3_errmsg(database_.get()),
        damaged ? "restore it, or remove it and lose its leases" : "check its disk and who else has it open");
  }

  void execute(const std::string& sql) {
    check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  Statement prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql, -1, &statement, nullptr));
    return Statement(statement);
  }

  void bind(sqlite3_stmt* statement, int index, const std::string& text) {
    check(sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8));
  }

  static std::string column(const Statement& row, int index) {
    const unsigned char* text = sqlite3_column_text(row.get(), index);
    return {text, text + sqlite3_column_bytes(row.get(), index)};
  }

  int stored_version() {
    const Statement query = prepare("PRAGMA user_version");
    check(sqlite3_step(query.get()));
    return sqlite3_column_int(query.get(), 0);
  }

  std::string file_;
  detail::Handle<sqlite3, sqlite3_close> database_;
  Statement put_;
  Statement erase_;
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(const std::string& file) {
  return std::make_unique<SqliteStore>(file);
}

}  // namespace weft::control
