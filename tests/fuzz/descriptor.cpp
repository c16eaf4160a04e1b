// Descriptors, which are also tickets, and the labels of persistent regions.
#include "base/descriptor.hpp"

#include "base/label.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

using namespace base;

bool is_descriptor(std::string_view text) {
  Descriptor descriptor;
  if (!accepts([&] { descriptor = parse_descriptor(text); })) return false;
  require(parse_descriptor(to_text(descriptor)) == descriptor, "a descriptor reads back as it is written");
  std::uint64_t covered = 0;
  for (const Extent& extent : descriptor.extents) {
    require(extent.offset == covered && !extent.copies.empty() &&
                !__builtin_add_overflow(covered, extent.size_bytes, &covered),
            "extents follow each other, and each has a copy");
  }
  require(covered == descriptor.size_bytes && covered != 0, "the extents cover the region");
  return true;
}

bool is_label(std::string_view text) {
  Label label;
  if (!accepts([&] { label = parse_label(text, "the label"); })) return false;
  require(parse_label(to_text(label), "the label") == label, "a label reads back as it is written");
  return true;
}

}  // namespace

bool run(std::string_view input) { return is_descriptor(input) || is_label(input); }

std::vector<std::string> seeds() {
  const Token token = Token::derived_from("seed");
  const Copy memory{1, "host", {{Rail::Kind::local, "weft-1"}, {Rail::Kind::ip, "[::1]:7"}}, true};
  const Copy mirror{.server = 2, .ordering = Ordering::mirrored};
  const Copy volume{
      .rails = {{Rail::Kind::nvme_tcp, "127.0.0.1:4420"}, {Rail::Kind::nvme_rdma, "127.0.0.1:1"}},
      .space = Namespace{"nqn.a", 1, "nqn.b", "key", "other", true, false, true}};
  const Copy device{.device = DeviceRange{"pool", "0x51", 4096}, .ordering = Ordering::moving};
  return {to_text(Descriptor{1, 4096, Rights::read, token, {{0, 4096, {memory}}}, 0x7fff}),
          to_text(Descriptor{
              2, 8192, Rights::read_write, token, {{0, 512, {memory, mirror}}, {512, 7680, {device}}}}),
          to_text(Descriptor{1, UINT64_MAX, Rights::read_write, token, {{0, UINT64_MAX, {volume}}}}),
          to_text(Label{"id", "näme", "tenant", "request", 4096, "secret"})};
}

}  // namespace weft::fuzz
