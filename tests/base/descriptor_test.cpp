#include "base/descriptor.hpp"

#include <random>

#include "tests/base/refusal.hpp"

namespace weft::base {
namespace {

using test::refuses;

Descriptor striped() {
  const Copy near{UINT64_MAX, "host \"a\"", {{Rail::Kind::local, "weft-1"}, {Rail::Kind::ip, "[::1]:7"}}};
  const Copy far{7, "b", {{Rail::Kind::ip, "127.0.0.1:9"}}};
  return {3, 12288, Rights::read_write, Token::random(), {{0, 4096, {near, far}}, {4096, 8192, {far}}}};
}

std::string with(std::string_view from, std::string_view to) {
  std::string text = to_text(striped());
  return text.replace(text.find(from), from.size(), to);
}

TEST(Descriptor, SurvivesItsText) {
  const Descriptor descriptor = striped();
  EXPECT_EQ(to_text(descriptor).find('\n'), std::string::npos);
  EXPECT_EQ(parse_descriptor(to_text(descriptor)), descriptor);
  EXPECT_EQ(parse_descriptor("\xEF\xBB\xBF" + to_text(descriptor) + "\r\n"), descriptor);
}

TEST(Descriptor, ANewerVersionIsUnsupportedButAnUnknownRailIsLeftOut) {
  EXPECT_THAT([] { parse_descriptor(with("\"Version\":1", "\"Version\":2")); }, refuses(Errc::unsupported));
  const Descriptor descriptor = parse_descriptor(with("\"Local\"", "\"Verbs\""));
  EXPECT_THAT(descriptor.extents[0].copies[0].rails, testing::ElementsAre(Rail{Rail::Kind::ip, "[::1]:7"}));
}

TEST(Descriptor, ExtentsMustCoverTheRegionExactly) {
  for (const std::string& text :
       {with("12288", "12289"), with("12288", "12287"), with("12288", "-1"),
        with("\"OffsetBytes\":4096", "\"OffsetBytes\":0"), with("8192", "18446744073709551615")}) {
    EXPECT_THAT([&] { parse_descriptor(text); }, refuses(Errc::malformed));
  }
}

TEST(Descriptor, SizeDepthAndCountsAreBounded) {
  EXPECT_THAT([] { parse_descriptor(std::string(2 << 20, ' ')); }, refuses(Errc::malformed, "1 MiB"));
  EXPECT_THAT([] { parse_descriptor(std::string(500'000, '[')); }, refuses(Errc::malformed, "nests"));
  Descriptor crowded = striped();
  crowded.extents[0].copies.resize(9);
  EXPECT_THAT([&] { parse_descriptor(to_text(crowded)); }, refuses(Errc::malformed, "more than 8"));
}

TEST(Descriptor, DamageGivesAnErrorThatKeepsTheTokenSecret) {
  const Descriptor descriptor = striped();
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = to_text(descriptor);
    text[random() % text.size()] = static_cast<char>(random());
    try {
      parse_descriptor(text);
    } catch (const Error& error) {
      ++refused;
      EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr(descriptor.token.hex().substr(0, 8))));
    }
  }
  EXPECT_GT(refused, 2000);
}

}  // namespace
}  // namespace weft::base
