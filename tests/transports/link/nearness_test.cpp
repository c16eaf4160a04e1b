#include "transports/link/nearness.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/files.hpp"

namespace weft::link {
namespace {

using testing::ElementsAre;

TEST(Nearness, AThreadPrefersTheAdaptersOfItsSocketAndQueuesTakeTurnsAmongThem) {
  const test::TemporaryDirectory net;
  for (const auto& [name, cpus] : {std::pair{"ib0", "00000000,ffffffff\n"},
                                   {"ib1", "ffffffff,00000000\n"},
                                   {"ib2", "ffffffff,00000000\n"}}) {
    std::filesystem::create_directories(net / name + "/device");
    test::write_file(net / name + "/device/local_cpus", cpus);
  }
  const std::vector<std::string> interfaces{"ib0", "bond0", "ib1", "ib2"};
  EXPECT_THAT(nearest_first(interfaces, 3, 0, net.path()), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(nearest_first(interfaces, 40, 0, net.path()), ElementsAre(2, 3, 1, 0));
  EXPECT_THAT(nearest_first(interfaces, 40, 1, net.path()), ElementsAre(3, 2, 1, 0));
}

}  // namespace
}  // namespace weft::link
