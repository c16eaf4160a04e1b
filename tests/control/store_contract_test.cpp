// What every Store promises. It is built once for SQLite, and once for PostgreSQL.
#include <sqlite3.h>

#include "control/service/replicas/database.hpp"
#include "tests/control/rig.hpp"
#include "tests/support/postgres.hpp"

namespace weft::control {

using Kind = Store::Kind;
using testing::ElementsAre;
using testing::Pair;

struct OnSqlite {
  std::unique_ptr<Store> open() const { return open_sqlite_store(folder / "db"); }
  void refuse_the_key_b() const {
    execute(
        "CREATE TRIGGER full BEFORE INSERT ON records WHEN NEW.key = 'b' BEGIN SELECT RAISE(ABORT, 'no "
        "room'); END");
  }
  void age_the_program() const { execute("PRAGMA user_version = 2"); }
  void crash() {}

  void execute(const char* sql) const {
    sqlite3* database = nullptr;
    sqlite3_open((folder / "db").c_str(), &database);
    EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(database);
  }

  test::TemporaryDirectory folder;
};

struct OnPostgres {
  std::unique_ptr<Store> open() const {
    auto database =
        std::make_unique<Database>(server.address(), test::patience, Database::Tables::made_if_missing);
    EXPECT_TRUE(test::eventually([&] { return database->try_lock(std::chrono::hours(1)).has_value(); }));
    return database;
  }
  void refuse_the_key_b() const {
    server.run("ALTER TABLE weft_records ADD CONSTRAINT \"no room\" CHECK (key <> 'b')");
  }
  void age_the_program() const { server.run("UPDATE weft_service SET version = 2"); }
  void crash() {
    server.crash();
    server.start();
  }

  test::PostgresServer server;
};

namespace {

struct STORE_SUITE : testing::Test, STORE {};

TEST_F(STORE_SUITE, KeepsWhatWasCommittedAndNothingElse) {
  {
    const auto store = open();
    Journal journal(*store);
    journal.put(Kind::chunk, "a'b", "0");
    journal.put(Kind::chunk, "gone", "1");
    journal.put(Kind::lease, "a'b", "2");
    journal.commit();
    journal.put(Kind::chunk, "a'b", "'); --");
    journal.erase(Kind::chunk, "gone");
    journal.erase(Kind::chunk, "never there");
    journal.commit();
    journal.put(Kind::chunk, "uncommitted", "3");
  }
  crash();
  EXPECT_THAT(open()->load(Kind::chunk), ElementsAre(Pair("a'b", "'); --")));
}

TEST_F(STORE_SUITE, AnyBytesAndAnyNumberOfThemComeBackAsTheyWere) {
  Store::Changes records{{{Kind::setting, ""}, ""},
                         {{Kind::setting, "NULL"}, "NULL"},
                         {{Kind::setting, "{\"\\,}"}, std::string("\xff\0\\x00 \r\n", 9)},
                         {{Kind::source, "large"}, std::string(8_MiB, 'x')}};
  for (int number = 0; number < 5000; ++number) records[{Kind::lease, std::to_string(number)}] = "lease";
  open()->commit(records);
  EXPECT_TRUE(open()->dump() == records);
}

TEST_F(STORE_SUITE, CommitThatFailsAppliesNothing) {
  open()->commit({{{Kind::chunk, "c"}, "3"}});
  refuse_the_key_b();
  EXPECT_TRUE(refuses(
      [&] {
        open()->commit(
            {{{Kind::chunk, "a"}, "1"}, {{Kind::chunk, "b"}, "2"}, {{Kind::chunk, "c"}, std::nullopt}});
      },
      Errc::system, {"no room"}));
  EXPECT_THAT(open()->load(Kind::chunk), ElementsAre(Pair("c", "3")));
}

TEST_F(STORE_SUITE, RefusesANewerSchema) {
  open();
  age_the_program();
  EXPECT_TRUE(refuses([&] { open(); }, Errc::unsupported, {"version 2"}));
}

}  // namespace
}  // namespace weft::control
