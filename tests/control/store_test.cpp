#include "control/service/store.hpp"

#include <atomic>

#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

TEST(Store, RefusesAFileOfAnotherKind) {
  const test::TemporaryDirectory directory;
  const std::string other = directory.write("other", std::string(4096, 'x'));
  EXPECT_TRUE(refuses([&] { open_sqlite_store(other); }, Errc::system, {"restore"}));
  EXPECT_EQ(test::read_file(other), std::string(4096, 'x'));
}

class FillableStore final : public Store {
 public:
  FillableStore(std::unique_ptr<Store> store, std::atomic<bool>& full)
      : store_(std::move(store)), full_(full) {}

  std::map<std::string, std::string> load(Kind kind) override { return store_->load(kind); }
  Changes dump() override { return store_->dump(); }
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
