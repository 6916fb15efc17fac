#include "data/target_encoder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "foldwise/error.h"
#include "support/datasets.h"

namespace foldwise::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

// A regression dataset with two categorical features of 50 levels.
Dataset make_coded_dataset(const std::vector<std::array<int, 2>>& code_rows, std::vector<double> target,
                           std::vector<double> times = {}) {
  Dataset data =
      make_random_dataset({.row_count = target.size(), .numeric_count = 0, .level_counts = {50, 50}});
  BasicMatrix<std::int32_t> codes(target.size(), 2);
  for (std::size_t row = 0; row < target.size(); ++row) std::ranges::copy(code_rows[row], &codes(row, 0));
  data.inputs = Inputs::from_matrices({target.size(), 0}, std::move(codes), std::move(times));
  data.target = std::move(target);
  return data;
}

FittedTransformer fit_on_all_rows(const Dataset& data, const TargetEncodingOptions& options) {
  return fit_target_encoder(data, make_indices(data.get_row_count()), options, 1, nullptr);
}

std::vector<double> get_column(const Inputs& inputs, std::size_t column) {
  std::vector<double> values(inputs.get_row_count());
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = inputs.numeric_values(row, column);
  return values;
}

TEST(TargetEncoder, EncodesALevelAsItsFrequencyAndItsShrunkenMean) {
  // The last row is held out. The mean of the others is 3, and it counts as two rows in each level.
  const Dataset data = make_coded_dataset({{0, 0}, {0, 0}, {0, 0}, {1, 0}, {2, 1}}, {1, 2, 3, 6, 100});
  const auto [encoder, training] = fit_target_encoder(data, make_indices(4), {.min_levels = 2}, 1, nullptr);
  const Inputs encoded = encoder->transform(data.inputs, std::vector<Row>{0, 3, 4});
  EXPECT_THAT(get_column(encoded, 0), Pointwise(DoubleNear(1e-12), {0.75, 0.25, 0.0}));
  EXPECT_THAT(get_column(encoded, 1), Pointwise(DoubleNear(1e-12), {12.0 / 5, 4.0, 3.0}));
  // The training rows have only one level of the second feature, so it stays categorical.
  EXPECT_EQ(training.schema.categorical_features.size(), 1);
  EXPECT_EQ(encoded.codes(2, 0), 1);
}

TEST(TargetEncoder, ATrainingRowsEncodingIgnoresItsOwnTarget) {
  // Each level has two rows with opposite targets.
  std::vector<std::array<int, 2>> codes;
  std::vector<double> target;
  for (int row = 0; row < 100; ++row) {
    codes.push_back({row / 2, 0});
    target.push_back(row % 2 == 0 ? 1 : -1);
  }
  const std::vector<double> means =
      get_column(fit_on_all_rows(make_coded_dataset(codes, target), {}).training_data.inputs, 1);
  // The mean is that of the level's other row, or the prior if both are in one fold.
  for (std::size_t row = 0; row < target.size(); ++row)
    EXPECT_THAT(means[row], ::testing::AnyOf(0.0, DoubleNear(-target[row] / 3, 1e-12)));
  EXPECT_LT(std::ranges::count(means, 0.0), 50);
}

TEST(TargetEncoder, WithTimesATrainingRowSeesOnlyStrictlyEarlierRows) {
  const Dataset data = make_coded_dataset({{0, 0}, {0, 0}, {0, 0}, {1, 0}}, {6, 0, 3, 3}, {2, 1, 2, 1});
  const Inputs encoded = fit_on_all_rows(data, {}).training_data.inputs;
  EXPECT_THAT(get_column(encoded, 0), Pointwise(DoubleNear(1e-12), {0.5, 0.0, 0.5, 0.0}));
  EXPECT_THAT(get_column(encoded, 1), Pointwise(DoubleNear(1e-12), {2, 3, 2, 3}));
}

TEST(TargetEncoder, APairCapturesAnInteractionAndARedundantPairIsOmitted) {
  std::vector<std::array<int, 2>> codes;
  std::vector<double> target;
  for (int row = 0; row < 3200; ++row) {
    codes.push_back({row % 4, row / 4 % 4});
    target.push_back((codes.back()[0] + codes.back()[1]) % 2);
  }
  const Inputs encoded =
      fit_on_all_rows(make_coded_dataset(codes, target), {.max_pairs = 5}).training_data.inputs;
  ASSERT_EQ(encoded.numeric_values.get_column_count(), 6);
  EXPECT_THAT(get_column(encoded, 5), Pointwise(DoubleNear(0.01), target));

  for (auto& [first, second] : codes) second = first / 2;
  EXPECT_EQ(fit_on_all_rows(make_coded_dataset(codes, target), {.max_pairs = 5})
                .training_data.schema.get_feature_count(),
            4);
}

TEST(TargetEncoder, CorruptRecordsAreRejected) {
  const Dataset data = make_coded_dataset({{0, 0}, {1, 0}}, {1, 2});
  const Record table = fit_on_all_rows(data, {}).transformer->to_record().get_children("tables").front();
  EXPECT_NO_THROW((void)load_target_encoder(Record().set("tables", table), data.schema));
  for (const auto& [name, values] :
       std::vector<std::pair<std::string, std::vector<double>>>{{"first", {2}},
                                                                {"codes", {0, 0, 0, 0}},
                                                                {"codes", {0, 0, 1}},
                                                                {"encodings", {0, 0, 0, 0, 0, missing}}}) {
    EXPECT_THROW(
        (void)load_target_encoder(Record().set("tables", Record(table).set(name, values)), data.schema),
        InputError)
        << name;
  }
}

}  // namespace
}  // namespace foldwise::testing
