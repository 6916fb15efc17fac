#include "../../benchmarks/simulation/coverage.h"

#include <gtest/gtest.h>

namespace foldwise::simulation {
namespace {

TEST(Coverage, OneCandidatesIntervalCoversWithoutBeingMuchWiderThanTheNaiveOne) {
  const Coverage coverage = measure_coverage({"test", {"rmse"}, 400, {"linear"}, {}}, {.count = 100})[0];
  EXPECT_GE(coverage.reported.get_coverage(), 0.9);
  EXPECT_LE(coverage.reported.width_sum, 1.2 * coverage.naive.width_sum);
}

TEST(Coverage, TheBestOfManyOnNoiseIsCoveredWhereTheNaiveIntervalFails) {
  const DataGenerator noise{.feature_count = 50, .signal = 0, .class_count = 2};
  const Coverage coverage =
      measure_coverage({"test", {"accuracy"}, 50, {"columns"}, noise}, {.count = 40})[0];
  EXPECT_GE(coverage.reported.get_coverage(), 0.9);
  EXPECT_LT(coverage.naive.get_coverage(), 0.7);
}

TEST(Coverage, RarePositivesAreCoveredOnRankingMetricsAndPrecision) {
  const DataGenerator rare{.class_count = 2, .first_threshold = 2.3};
  for (const Coverage& coverage : measure_coverage(
           {"test", {"roc_auc", "average_precision", "precision"}, 200, {"lda"}, rare}, {.count = 40}))
    EXPECT_GE(coverage.reported.get_coverage(), 0.9);
}

TEST(Coverage, ATreesRecallIsCoveredAlthoughEachFitDiffers) {
  const DataGenerator noise{.signal = 0, .class_count = 2};
  const Coverage coverage =
      measure_coverage({"test", {"recall"}, 400, {"tree:max_depth=3"}, noise}, {.count = 30})[0];
  EXPECT_GE(coverage.reported.get_coverage(), 0.9);
  EXPECT_LT(coverage.naive.get_coverage(), 0.5);
}

}  // namespace
}  // namespace foldwise::simulation
