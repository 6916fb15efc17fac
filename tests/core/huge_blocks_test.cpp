#include "core/huge_blocks.h"

#include <gtest/gtest.h>

#include "core/buffer.h"

namespace foldwise::testing {
namespace {

TEST(HugeBlocks, AFreedBlockServesTheNextRequestOfItsSizeAlone) {
  const HugeBlockReuse reuse;
  Buffer<char> first(3 * huge_page_bytes - 100, 'a');
  const char* const start = first.data();
  first = Buffer<char>();

  const Buffer<char> second(3 * huge_page_bytes);
  ASSERT_EQ(second.data(), start);
  EXPECT_EQ(start[huge_page_bytes], 'a') << "a block fresh from the system would hold zeros";
  EXPECT_NE(Buffer<char>(3 * huge_page_bytes, 'b').data(), start);
}

}  // namespace
}  // namespace foldwise::testing
