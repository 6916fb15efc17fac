#include <gtest/gtest.h>

#include "io/bytes.h"

namespace foldwise::testing {
namespace {

// Both converters hold a letter back until they know that no combining mark follows.
TEST(Decode, TheLastLetterOfTheInputIsKept) {
  EXPECT_EQ(decode_to_utf8({.view = "x\n\xE0\xE1"}, "windows-1255", "t.csv").view, "x\n\u05D0\u05D1");
  EXPECT_EQ(decode_to_utf8({.view = "x\nno"}, "windows-1258", "t.csv").view, "x\nno");
}

}  // namespace
}  // namespace foldwise::testing
