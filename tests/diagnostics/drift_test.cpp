#include "diagnostics/drift.h"

#include <gtest/gtest.h>

#include "core/random.h"
#include "foldwise/error.h"
#include "support/datasets.h"

namespace foldwise::testing {
namespace {

// The first feature is standard normal; the second is what `second` makes of another such draw.
Dataset make_two_feature_dataset(std::size_t count, std::uint64_t seed, const auto& second) {
  Random random(seed, "drift test");
  std::vector<std::vector<double>> rows;
  std::vector<double> target;
  for (std::size_t row = 0; row < count; ++row) {
    rows.push_back({random.draw_normal(), second(random.draw_normal())});
    target.push_back(random.draw_normal());
  }
  return make_numeric_dataset(rows, target);
}

TEST(Drift, TwoPartsOfOneTableRaiseNoAlarm) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const Dataset data = make_random_dataset({.row_count = 40 + 30 * seed,
                                              .level_counts = {3, 200},
                                              .class_count = seed % 4 == 0 ? 3U : 0U,
                                              .missing_fraction = 0.1,
                                              .seed = seed});
    std::vector<Row> order = make_indices(data.get_row_count());
    Random(seed, "parts").shuffle(order);
    const Rows rows(order);
    const std::size_t training_size = data.get_row_count() * 3 / 4;
    EXPECT_TRUE(check_drift(profile_features(data.select_rows(rows.first(training_size))),
                            data.select_rows(rows.subspan(training_size)))
                    .empty());
  }
}

TEST(Drift, AShiftOfOneDeviationIsReportedWithItsSize) {
  const FeatureProfile profile = profile_features(make_two_feature_dataset(3000, 1, std::identity()));
  const Dataset later = make_two_feature_dataset(3000, 2, [](double value) { return value + 1; });
  const std::vector<Finding> findings = check_drift(profile, later);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].column, later.schema.numeric_features[1].name);
  // Two normal distributions one deviation apart differ by at most 2 Φ(1/2) - 1.
  EXPECT_NEAR(findings[0].figures[0].second - findings[0].figures[1].second, 0.383, 0.04);
  EXPECT_TRUE(check_drift(profile, later, 5).empty()) << "five groups can differ that much by chance";
}

TEST(Drift, AStoredProfileDetectsNewMissingValuesAndFitsOnlyItsSchema) {
  const Dataset training = make_two_feature_dataset(500, 1, std::identity());
  const Record record = profile_features(training).to_record();
  const Dataset later =
      make_two_feature_dataset(200, 2, [](double value) { return std::abs(value) < 1 ? missing : value; });
  const std::vector<Finding> findings = check_drift(FeatureProfile::load(record, training.schema), later);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_NE(findings[0].message.find("it is missing"), std::string::npos);
  EXPECT_THROW((void)FeatureProfile::load(record, make_random_dataset({}).schema), InputError);
}

}  // namespace
}  // namespace foldwise::testing
