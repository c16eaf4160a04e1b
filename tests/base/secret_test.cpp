#include "base/secret.hpp"

#include "tests/base/refusal.hpp"
#include "tests/support/process.hpp"

namespace weft::base {
namespace {

TEST(Secret, ATokenSurvivesItsText) {
  const Token token = Token::random();
  EXPECT_THAT(token.hex(), testing::MatchesRegex("[0-9a-f]{32}"));
  EXPECT_EQ(Token::from_hex(token.hex()), token);
  EXPECT_EQ(TokenHash()(Token::from_hex(token.hex())), TokenHash()(token));
  EXPECT_NE(TokenHash()(Token::random()), TokenHash()(token));
}

TEST(Secret, OnlyThirtyTwoDigitsAreAToken) {
  for (const std::string& text : {std::string(), std::string(30, 'a'), std::string(34, 'a'),
                                  std::string(30, 'a') + "zz", std::string(31, 'a') + '\0'}) {
    EXPECT_THAT([&] { Token::from_hex(text); }, test::refuses(Errc::malformed));
  }
}

TEST(Secret, AForkedChildDrawsOtherValuesThanItsParent) {
  random_u64();
  auto child =
      test::Process::fork([] { return ::dprintf(STDOUT_FILENO, "%s\n", random_hex(16).c_str()) < 0; });
  const std::string theirs = child.read_line();
  EXPECT_EQ(theirs.size(), 32U);
  EXPECT_NE(theirs, random_hex(16));
}

}  // namespace
}  // namespace weft::base
