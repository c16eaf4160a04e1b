#include "base/units.hpp"

#include "tests/base/refusal.hpp"

namespace weft::base {
namespace {

using namespace std::chrono_literals;
using test::refuses;

TEST(Units, SizesAreReadAsPeopleTypeThem) {
  for (const char* text : {"4G", "4GiB", "4 gib", " 4\tGB\r\n", "4Gi", "4096m", "4.0g", "4294967296 bytes"}) {
    EXPECT_EQ(parse_size(text), 4_GiB) << text;
  }
  EXPECT_EQ(parse_size("1.5G"), 1536_MiB);
  EXPECT_EQ(parse_size(".5k"), 512U);
  EXPECT_EQ(parse_size("0.1K"), 102U);
  EXPECT_EQ(parse_size("18446744073709551615"), UINT64_MAX);
}

TEST(Units, WhatIsNoSizeIsRefusedWithAnExample) {
  for (const char* text : {"", "G", ".", "-1", "1,5G", "4.096", "1.2.3M", "4 G B", "4X", "0x10", "1e3"}) {
    EXPECT_THAT([&] { parse_size(text); }, refuses(Errc::invalid_argument, "64M")) << text;
  }
}

TEST(Units, ASizeNeverWrapsAround) {
  for (const std::string& text : {std::string("18446744073709551616"), std::string("16E"),
                                  std::string("17179869184G"), std::string(500, '9') + "E"}) {
    EXPECT_THAT([&] { parse_size(text); }, refuses(Errc::invalid_argument, "too large")) << text;
  }
}

TEST(Units, SizesAreShownInTheLargestUnitAndNeverRoundedUp) {
  EXPECT_EQ(format_size(0), "0 bytes");
  EXPECT_EQ(format_size(1), "1 byte");
  EXPECT_EQ(format_size(100), "100 bytes");
  EXPECT_EQ(format_size(640_MiB), "640 MiB");
  EXPECT_EQ(format_size(1536_MiB), "1.5 GiB");
  EXPECT_EQ(format_size(1_GiB - 1), "1023.99 MiB");
  EXPECT_EQ(format_size(UINT64_MAX), "15.99 EiB");
}

TEST(Units, TimesAreReadAndShown) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("2 Min"), 120s);
  EXPECT_EQ(parse_duration("0.25"), 250ms);
  EXPECT_EQ(format_duration(1500ms), "1.5 s");
  EXPECT_EQ(format_duration(-2min), "-2 min");
  EXPECT_THAT([] { parse_duration("soon"); }, refuses(Errc::invalid_argument, "`soon`", "5s"));
  EXPECT_THAT([] { parse_duration("99999999h"); }, refuses(Errc::invalid_argument, "a year"));
}

TEST(Units, NamesAreReadInAnyCaseAndRefusedWithTheChoices) {
  EXPECT_EQ(parse_tier(" Capacity "), Tier::capacity);
  EXPECT_EQ(parse_path("FABRIC"), Path::fabric);
  EXPECT_THAT([] { parse_tier("fast\n\033"); },
              refuses(Errc::invalid_argument, "\\x1b", "latency, bandwidth"));
}

}  // namespace
}  // namespace weft::base
