// An application's bytes in other vendors' pools. A file stands in for the DAX device.
#include <filesystem>
#include <weft/weft.hpp>

#include "tests/control/vendor.hpp"
#include "tests/support/checks.hpp"
#include "tests/system/control/clients.hpp"
#include "transports/mapped/dax.hpp"

namespace weft::control {
namespace {

namespace fs = std::filesystem;

class ForeignData : public testing::Test {
 protected:
  Runtime open(const std::string& settings = {}) {
    vendor.join(admin);
    test::write_file(folder / "weft.toml", "[foreign]\nsystem = 'A'\n" + settings);
    return Runtime::open({.config_file = folder / "weft.toml",
                          .service = fabric.url(),
                          .ca_file = fabric.ca_file(),
                          .token = fabric.token()});
  }

  test::TemporaryDirectory folder;
  test::Fabric fabric{{.config = sunfish_toml}};
  Web admin{config_for(fabric)};
  Vendor vendor{small_fabric()};
};

TEST_F(ForeignData, AChunkIsMappedAtItsOffsetOfTheDeviceAndReadsAsZeros) {
  test::write_file(folder / "dax", std::string(8_MiB, 'x'));
  const Runtime runtime = open(fmt::format("dax = ['Box.1={}']", folder / "dax"));
  const Region first = runtime.acquire({.size = 4_MiB, .mappable = true});
  const Region second = runtime.acquire({.size = 4_MiB, .mappable = true});
  second.data()[0] = std::byte{'y'};
  std::string expected(8_MiB, '\0');
  expected[4_MiB] = 'y';
  EXPECT_TRUE(test::read_file(folder / "dax") == expected);
  EXPECT_TRUE(refuses([&] { runtime.acquire({.size = 4_MiB}); }, Errc::no_path, {"all of the pool Box.1"}));
  EXPECT_TRUE(eventually([&] { return vendor.made().size() == 6; }));
}

TEST_F(ForeignData, AChunkWithNoDeviceIsGivenBackAndTheErrorNamesTheSetting) {
  const Runtime runtime = open();
  EXPECT_TRUE(refuses([&] { runtime.acquire({.size = 4_MiB}); }, Errc::no_path, {"0x51", "[foreign]"}));
  EXPECT_TRUE(eventually([&] { return vendor.made().empty(); }));
}

TEST_F(ForeignData, AVolumeIsReachedAtTheTargetThatTheTreeNames) {
  // Another fabric's block region is the vendor's target.
  test::Fabric theirs(patient());
  theirs.add_agent({.memory = "", .config = "[[pool]]\nname = 'disks'\nkind = 'block'\nsize = '1M'"});
  const auto owner = connect(theirs);
  const base::Copy copy =
      owner->acquire({.size_bytes = 1_MiB, .block = true}).descriptor.extents.at(0).copies.at(0);
  const auto named = [](const std::string& nqn) {
    return Json{{"Identifiers", Json::array({{{"DurableNameFormat", "NQN"}, {"DurableName", nqn}}})}};
  };
  vendor.put("/redfish/v1/Storage/S", named(copy.space.value().subsystem));
  vendor.put("/redfish/v1/Fabrics/X/Endpoints/IA", named(copy.space.value().host));
  Json ways = vendor.documents().at("/redfish/v1/Fabrics/X/Endpoints/S").at("IPTransportDetails");
  ways.at(0)["Port"] = parse_url(copy.rails.at(0).address).port;
  vendor.put("/redfish/v1/Fabrics/X/Endpoints/S", {{"IPTransportDetails", ways}});

  const Runtime runtime = open();
  Queue queue = runtime.queue();
  const test::Bytes sent = test::noise(64_KiB, 1);
  test::Bytes received(sent.size());
  for (int round = 0; round < 2; ++round) {
    const Region region = runtime.acquire({.size = 1_MiB, .block = true});
    EXPECT_EQ(region.path(), Path::nvme);
    EXPECT_OK(queue.get(region, 4096, received));
    EXPECT_TRUE(received == test::Bytes(sent.size())) << "the last holder's bytes are gone";
    EXPECT_OK(queue.put(region, 4096, sent));
    EXPECT_OK(queue.get(region, 4096, received));
    EXPECT_TRUE(received == sent);
  }
}

TEST(DaxDevice, IsFoundByTheSerialNumberOfTheOneDeviceThatItShows) {
  const test::TemporaryDirectory root;
  const fs::path sys = root / "sys";
  const auto write = [](const fs::path& file, const std::string& text) {
    fs::create_directories(file.parent_path());
    test::write_file(file, text + '\n');
  };
  for (const char* bus : {"bus/dax/devices", "bus/cxl/devices"}) fs::create_directories(sys / bus);
  for (const std::string number : {"1", "2"}) {
    const fs::path region = sys / ("devices/region" + number);
    const fs::path dax = region / "dax_region" / fmt::format("dax{}.0", number);
    const fs::path decoder = sys / ("devices/endpoint" + number) / ("decoder" + number);
    write(region / "interleave_ways", number);
    write(region / "target0", decoder.filename());
    write(region / "resource", "0x1000");
    write(dax / "resource", "0x1000");
    write(decoder / "dpa_resource", "0x0");
    write(decoder.parent_path() / "uport/serial", "0xab0" + number);
    fs::create_symlink(dax, sys / "bus/dax/devices" / dax.filename());
    fs::create_symlink(decoder, sys / "bus/cxl/devices" / decoder.filename());
  }
  for (const char* serial : {"0xAB01", "00-00-00-00-00-00-ab-01"})
    EXPECT_EQ(mapped::find_dax_device(serial, root.path()), "/dev/dax1.0");
  for (const char* serial : {"0xab02", "0xab03", "", "none"})
    EXPECT_EQ(mapped::find_dax_device(serial, root.path()), "") << serial;
}

}  // namespace
}  // namespace weft::control
