// The soak's model allows what weft promises, and nothing else.
#include "tests/soak/model.hpp"

#include <gtest/gtest.h>

namespace weft::soak {
namespace {

/// A full stop stands for zero.
Bytes spell(std::string_view text) {
  Bytes bytes;
  for (const char letter : text) bytes.push_back(static_cast<std::byte>(letter == '.' ? 0 : letter));
  return bytes;
}

bool allows(Model model, std::string_view seen, bool died = false) {
  try {
    model.settle(spell(seen), died);
    return true;
  } catch (const Violation&) {
    return false;
  }
}

TEST(SoakModel, AWriteOfUnknownOutcomeMayLandInPartButNotLater) {
  Model model(6, false);
  model.apply({0, spell("aaaa")});
  EXPECT_FALSE(allows(model, "aaa..."));
  model.doubt({2, spell("bbb")});
  for (const char* seen : {"aaaa..", "aabbb.", "aaba..", "aaaab."}) EXPECT_TRUE(allows(model, seen)) << seen;
  for (const char* seen : {"abbbb.", "aabbbb", "aa.a..", "aaca.."}) EXPECT_FALSE(allows(model, seen)) << seen;
  model.settle(spell("aaba.."), false);
  EXPECT_TRUE(allows(model, "aaba.."));
  EXPECT_FALSE(allows(model, "aabbb."));
  EXPECT_FALSE(allows(model, "aaaa.."));
}

TEST(SoakModel, AnAtomicIsWholeAndAChainHasNoGap) {
  Model model(6, false);
  model.doubt({.offset = 0, .bytes = spell("aa"), .indivisible = true});
  model.doubt({.offset = 2, .bytes = spell("bb"), .follows = true});
  model.doubt({.offset = 4, .bytes = spell("cc"), .follows = true});
  for (const char* seen : {"......", "aa....", "aa.b..", "aabbcc"}) EXPECT_TRUE(allows(model, seen)) << seen;
  for (const char* seen : {"a.....", "..bb..", "aab.c."}) EXPECT_FALSE(allows(model, seen)) << seen;
}

TEST(SoakModel, ADeathMayUndoOnlyWhatWasNotPersisted) {
  Model model(4, true);
  model.apply({0, spell("aa")});
  model.persist();
  model.apply({1, spell("bb")});
  model.apply({1, spell("cc")});
  for (const char* seen : {"aa..", "abc.", "aab."}) {
    EXPECT_TRUE(allows(model, seen, true)) << seen;
    EXPECT_FALSE(allows(model, seen, false)) << seen;
  }
  for (const char* seen : {".cc.", "a.c.", "accc"}) EXPECT_FALSE(allows(model, seen, true)) << seen;
}

}  // namespace
}  // namespace weft::soak
