// The vector kernels of the tree learners, on every SIMD target, against scalar reference loops.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "core/random.h"
#include "learners/trees/partition.h"
#include "support/vector_targets.h"
#include "tree_test_helpers.h"

namespace foldwise::testing {
namespace {

TEST(TreeKernels, PartitionRowsMatchesStablePartition) {
  for_each_vector_target([] {
    for (const std::size_t count : {0, 1, 63, 64, 65, 511, 600, 1500}) {
      for (const Row left_sevenths : {0, 1, 4, 7}) {
        const auto goes_left = [=](Row row) { return row * 2'654'435'761U % 7 < left_sevenths; };
        // Both arrays end in a sentinel that must not be overwritten.
        std::vector<Row> rows = make_indices(count + 1);
        std::vector<Row> scratch = rows;
        std::vector<Row> expected = rows;
        const auto middle = std::stable_partition(expected.begin(), expected.end() - 1, goes_left);
        EXPECT_EQ(trees::partition_rows(std::span(rows).first(count), scratch.data(), goes_left),
                  middle - expected.begin());
        EXPECT_EQ(rows, expected);
        EXPECT_EQ(scratch.back(), count);
      }
    }
  });
}

}  // namespace
}  // namespace foldwise::testing
