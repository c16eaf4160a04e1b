#include "control/service/store.hpp"

#include <sqlite3.h>

#include <atomic>

#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

using Kind = Store::Kind;
using testing::ElementsAre;
using testing::Pair;

void execute(const std::string& file, const char* sql) {
  sqlite3* database = nullptr;
  sqlite3_open(file.c_str(), &database);
  EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
  sqlite3_close(database);
}

TEST(Store, KeepsWhatWasCommittedAndNothingElse) {
  const test::TemporaryDirectory directory;
  {
    const auto store = open_sqlite_store(directory / "db");
    Journal journal(*store);
    journal.put(Kind::chunk, "a'b", "'); --");
    journal.put(Kind::chunk, "gone", "1");
    journal.put(Kind::lease, "a'b", "2");
    journal.commit();
    journal.erase(Kind::chunk, "gone");
    journal.commit();
    journal.put(Kind::chunk, "uncommitted", "3");
  }
  EXPECT_THAT(open_sqlite_store(directory / "db")->load(Kind::chunk), ElementsAre(Pair("a'b", "'); --")));
}

TEST(Store, CommitThatFailsAppliesNothing) {
  const test::TemporaryDirectory directory;
  const auto store = open_sqlite_store(directory / "db");
  execute(directory / "db",
          "CREATE TRIGGER full BEFORE INSERT ON records WHEN NEW.key = 'b' BEGIN SELECT RAISE(ABORT, 'no "
          "room'); END");
  EXPECT_TRUE(refuses(
      [&] {
        store->commit({{{Kind::chunk, "a"}, "1"}, {{Kind::chunk, "b"}, "2"}});
      },
      Errc::system, {"no room"}));
  store->commit({{{Kind::chunk, "c"}, "3"}});
  EXPECT_THAT(store->load(Kind::chunk), ElementsAre(Pair("c", "3")));
}

TEST(Store, RefusesANewerSchemaAndAFileOfAnotherKind) {
  const test::TemporaryDirectory directory;
  execute(directory / "newer", "PRAGMA user_version = 2");
  EXPECT_TRUE(refuses([&] { open_sqlite_store(directory / "newer"); }, Errc::unsupported, {"version 2"}));
  const std::string other = directory.write("other", std::string(4096, 'x'));
  EXPECT_TRUE(refuses([&] { open_sqlite_store(other); }, Errc::system, {"restore"}));
  EXPECT_EQ(test::read_file(other), std::string(4096, 'x'));
}

class FillableStore final : public Store {
 public:
  FillableStore(std::unique_ptr<Store> store, std::atomic<bool>& full)
      : store_(std::move(store)), full_(full) {}

  std::map<std::string, std::string> load(Kind kind) override { return store_->load(kind); }
  void commit(const Changes& changes) override {
    if (full_) base::fail(Errc::system, "the disk is full");
    store_->commit(changes);
  }

 private:
  std::unique_ptr<Store> store_;
  std::atomic<bool>& full_;
};

TEST(Store, LeaseThatCannotBeCommittedIsRefusedAndTakenBack) {
  std::atomic<bool> full = false;
  const LocalService service(LocalService::patient_config(), [&](std::unique_ptr<Store> store) {
    return std::make_unique<FillableStore>(std::move(store), full);
  });
  LocalAgent agent(service.client_config(), {{"pool", 8_MiB}});
  const auto client = connect_to_service(service.client_config(), {});
  const LeaseRequest request{.size_bytes = 8_MiB, .name = "kept", .keep = true};
  full = true;
  EXPECT_TRUE(refuses([&] { client->acquire(request); }, Errc::system, {"disk is full"}));
  EXPECT_TRUE(test::eventually([&] { return all_free(*client) && agent.source().chunks() == 0; }));
  full = false;
  EXPECT_TRUE(agent.source().honours(client->acquire(request)));
}

}  // namespace
}  // namespace weft::control
