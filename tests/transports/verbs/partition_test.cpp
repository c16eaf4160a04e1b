// No InfiniBand adapter is at hand, so these read a folder that is laid out as sysfs is.
#include "transports/verbs/partition.hpp"

#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace weft::verbs {
namespace {

class PartitionIndex : public testing::Test {
 protected:
  PartitionIndex() {
    std::filesystem::create_directories(port / "pkeys");
    test::write_file(port / "link_layer", "InfiniBand\n");
    int index = 0;
    for (const char* key : {"0x7fff\n", "0x0000\n", "0x0010\n", "0x0020\n", "0x8020\n"})
      test::write_file(port / "pkeys" / std::to_string(index++), key);
  }

  test::TemporaryDirectory folder;
  std::filesystem::path port = folder / "mlx5_0/ports/1";
};

TEST_F(PartitionIndex, IsThatOfTheFullerMembership) {
  EXPECT_EQ(partition_index(port, 0x10), 2);
  EXPECT_EQ(partition_index(port, 0x20), 4);
  EXPECT_EQ(partition_index(port, 0), std::nullopt);
}

TEST_F(PartitionIndex, APortThatIsNoMemberIsRefusedUnlessItIsEthernet) {
  std::string sentence;
  EXPECT_ERROR(test::error_of([&] { partition_index(port, 0x30); }, &sentence), no_path);
  EXPECT_TRUE(sentence.starts_with("port 1 of mlx5_0 is not in the tenant's partition 0x0030")) << sentence;
  test::write_file(port / "link_layer", "Ethernet\n");
  EXPECT_EQ(partition_index(port, 0x30), std::nullopt);
}

}  // namespace
}  // namespace weft::verbs
