#include "base/label.hpp"

#include "tests/base/refusal.hpp"

namespace weft::base {
namespace {

Label label_with(const std::string& version, const std::string& size) {
  return parse_label(R"({"Id":"i","Name":"n","Tenant":"t","Request":"r","Version":)" + version +
                         R"(,"SizeBytes":)" + size + '}',
                     "the label");
}

TEST(Label, WithANumberThatIsNotWholeIsDamaged) {
  EXPECT_EQ(label_with("1", "4096").size_bytes, 4096U);
  for (const char* number : {"-1", "1.5", "1e30", "18446744073709551616", "true", "\"1\""}) {
    EXPECT_THAT([&] { label_with(number, "4096"); }, test::refuses(Errc::malformed, "damaged")) << number;
    EXPECT_THAT([&] { label_with("1", number); }, test::refuses(Errc::malformed, "damaged")) << number;
  }
}

}  // namespace
}  // namespace weft::base
