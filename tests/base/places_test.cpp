// What places and policies mean on machines that are described, not present.
#include "base/places.hpp"

#include <hwloc.h>

#include "tests/base/refusal.hpp"
#include "tests/support/files.hpp"

namespace weft::base {
namespace {

using test::refuses;

/// One of hwloc's synthetic descriptions, or a file of tests/base/machines. Both files have two sockets:
///   hbm.xml  DRAM (nodes 0 and 1) and HBM (2 and 3), with distances and no figures
///   cxl.xml  DRAM (0 and 1), CXL expanders (2 and 3) and persistent memory (4), with figures for near nodes
hwloc_topology* load(const std::string& machine, unsigned long flags = 0) {
  hwloc_topology* topology = nullptr;
  hwloc_topology_init(&topology);
  hwloc_topology_set_flags(topology, flags);
  const std::string file = test::source_path("tests/base/machines/" + machine);
  EXPECT_EQ(machine.ends_with(".xml") ? hwloc_topology_set_xml(topology, file.c_str())
                                      : hwloc_topology_set_synthetic(topology, machine.c_str()),
            0);
  EXPECT_EQ(hwloc_topology_load(topology), 0);
  return topology;
}

std::string plan(const Topology& topology, std::string_view places, std::optional<Policy> policy = {}) {
  return plan_for(topology, parse_places(places), policy);
}

TEST(Places, OnTwoSocketsEveryTierStartsAtHome) {
  const Topology machine(load("pack:2 [numa(memory=64GiB)] pu:2"));
  for (const char* tier : {"latency", "bandwidth", "capacity"})
    EXPECT_EQ(plan(machine, tier), "1;prefer;0-1=0,1;2-3=1,0");
  EXPECT_EQ(plan(machine, "any"), "") << "the kernel does that by itself";
  EXPECT_EQ(plan(machine, "any", Policy::interleave), "1;interleave;0-3=0,1");
  EXPECT_EQ(plan(machine, "node1"), "1;bind;0-3=1");
  EXPECT_EQ(plan(machine, "node1", Policy::prefer), "1;prefer;0-3=1,0");
}

TEST(Places, HbmIsFoundWithoutFigures) {
  const Topology machine(load("hbm.xml"));
  EXPECT_EQ(plan(machine, "bandwidth"), "1;prefer;0=2,0,3,1;1=3,1,2,0");
  EXPECT_EQ(plan(machine, "latency"), "1;prefer;0=0,2,1,3;1=1,3,0,2");
  EXPECT_EQ(plan(machine, "capacity", Policy::bind), "1;bind;0=0;1=1");
  EXPECT_EQ(plan(machine, "bandwidth,latency", Policy::bind), "1;bind;0=2,0;1=3,1");
}

TEST(Places, CxlNodesWithoutCpusAreTheCapacityTierOfTheirSocket) {
  const Topology machine(load("cxl.xml"));
  EXPECT_EQ(plan(machine, "capacity"), "1;prefer;0-1=2,3,4,0,1;2-3=3,2,4,1,0");
  EXPECT_EQ(plan(machine, "latency", Policy::bind), "1;bind;0-1=0;2-3=1");
  EXPECT_EQ(plan(machine, "bandwidth", Policy::bind), "1;bind;0-1=0;2-3=1");
}

TEST(Places, AnotherSocketsDramIsNotRankedBehindSlowerMemoryForWantOfAFigure) {
  const Topology machine(load("cxl.xml"));
  EXPECT_EQ(plan(machine, "latency"), "1;prefer;0-1=0,1,2,3,4;2-3=1,0,3,2,4");
}

TEST(Places, WeightsFollowBandwidthUnlessTheyAreGiven) {
  const Topology machine(load("cxl.xml"));
  EXPECT_EQ(plan(machine, "latency,capacity", Policy::interleave), "1;interleave;0-1=0:4,2;2-3=1:4,3");
  EXPECT_EQ(plan(machine, "node0:6, node2:4"), "1;interleave;0-3=0:3,2:2");
}

TEST(Places, PersistentMemoryIsNeverStoodInFor) {
  EXPECT_EQ(plan(Topology(load("cxl.xml")), "persistent"), "1;bind!;0-3=4");
  EXPECT_THAT([] { plan(Topology(load("hbm.xml")), "persistent"); }, refuses(Errc::not_found, "daxctl"));
}

TEST(Places, NodesAndCpusOutsideTheCpusetDoNotCount) {
  hwloc_topology* confined = load("cxl.xml", HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_obj_t socket = hwloc_get_obj_by_type(confined, HWLOC_OBJ_PACKAGE, 0);
  hwloc_bitmap_t nodes = hwloc_bitmap_alloc();
  hwloc_bitmap_list_sscanf(nodes, "0,3");
  ASSERT_EQ(hwloc_topology_allow(confined, socket->cpuset, nodes, HWLOC_ALLOW_FLAG_CUSTOM), 0);
  hwloc_bitmap_free(nodes);
  const Topology machine(confined);
  EXPECT_EQ(plan(machine, "capacity"), "1;prefer;0-1=3,0");
  EXPECT_THAT([&] { plan(machine, "node2"); }, refuses(Errc::not_found, "node 2"));
}

TEST(Places, AreReadAsPeopleTypeThem) {
  const std::vector<Place> places = parse_places(" Bandwidth , NODE 2 : 3,7, Pool = Cxl0:2\r\n");
  ASSERT_EQ(places.size(), 4U);
  EXPECT_EQ(places[0].tier, Tier::bandwidth);
  EXPECT_EQ(std::pair(places[1].node, places[1].weight), std::pair(std::optional(2U), 3U));
  EXPECT_EQ(places[2].node, 7U);
  EXPECT_EQ(places[3].pool, "Cxl0");
  EXPECT_EQ(parse_policy(" Interleave"), Policy::interleave);
}

TEST(Places, ThatCannotBeReadAreRefusedWithTheChoices) {
  for (const char* text : {"fast", "node-1", "latency,", "pool="})
    EXPECT_THAT([&] { parse_places(text); }, refuses(Errc::invalid_argument, "capacity", "node0"));
  for (const char* text : {"node0:0", "node0:256", "node0:x"})
    EXPECT_THAT([&] { parse_places(text); }, refuses(Errc::invalid_argument, "1 to 255"));
  EXPECT_THAT([] { parse_places(" "); }, refuses(Errc::invalid_argument, "empty"));
  EXPECT_THAT([] { parse_places(std::string(64, ',')); }, refuses(Errc::limit_exceeded, "64"));
  EXPECT_THAT([] { parse_policy("spread"); }, refuses(Errc::invalid_argument, "interleave"));
}

}  // namespace
}  // namespace weft::base
