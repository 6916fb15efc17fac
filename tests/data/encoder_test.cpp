#include "data/encoder.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/gather.h"
#include "data/row_products.h"
#include "diagnostics/identifiers.h"
#include "support/datasets.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

TEST(FeatureSummary, MatchesItsDefinitionOnEveryVectorTarget) {
  const Dataset data = make_random_dataset({.row_count = 131,
                                            .numeric_count = 253,
                                            .missing_fraction = 0.005,
                                            .has_weights = true,
                                            .has_constant_columns = true});
  for_each_vector_target([&] {
    const FeatureSummary summary = summarize_features(data, make_indices(data.get_row_count()));
    for (std::size_t column = 0; column < summary.numeric_features.size(); ++column) {
      const auto get_value = [&](Row row) { return data.inputs.numeric_values(row, column); };
      std::vector<Row> present = make_indices(data.get_row_count());
      std::erase_if(present, [&](Row row) { return std::isnan(get_value(row)); });
      const NumericSummary& actual = summary.numeric_features[column];
      double weight = 0;
      double sum = 0;
      double scatter = 0;
      for (const Row row : present) {
        weight += data.get_weight(row);
        sum += data.get_weight(row) * get_value(row);
        scatter += data.get_weight(row) * std::pow(get_value(row) - actual.mean, 2);
      }
      ASSERT_NEAR(actual.weight, weight, 1e-12 * weight);
      ASSERT_NEAR(actual.mean, sum / weight, 1e-12 * (1 + std::abs(actual.mean)));
      ASSERT_NEAR(actual.scatter, scatter, 1e-10 * scatter);
      ASSERT_EQ(actual.min_value, get_value(std::ranges::min(present, {}, get_value)));
      ASSERT_EQ(actual.max_value, get_value(std::ranges::max(present, {}, get_value)));
      ASSERT_EQ(actual.has_missing, present.size() < data.get_row_count());
    }
  });
}

TEST(Encoder, ImputesAndScalesByTheTrainingRowsAlone) {
  const Dataset data = make_numeric_dataset(
      {{1, 0.1}, {3, 0.1}, {missing, 0.1}, {2, 0.1}, {12, 7}, {missing, 7}}, std::vector(6, 0.0));
  const EncodedFeatures encoded =
      Encoder::fit(data, make_indices(4), Scaling::standard).encode(data.inputs, std::vector<Row>{4, 5});
  // The training column is 1, 3, 2, 2 once imputed: mean 2, variance 1/2.
  EXPECT_DOUBLE_EQ(encoded.numeric_values(0, 0), 10 * std::sqrt(2.0));
  EXPECT_EQ(encoded.numeric_values(1, 0), 0);
  EXPECT_EQ(encoded.numeric_values(0, 1), 0) << "a column that is constant in training becomes zero";
}

TEST(Encoder, MatchesItsDefinitionOnEveryVectorTarget) {
  const Dataset data = make_random_dataset({.row_count = 9, .numeric_count = 2061, .missing_fraction = 0.1});
  const Encoder encoder = Encoder::fit(data, make_indices(6), Scaling::standard);
  const std::vector<Row> rows = {8, 0, 3};
  for_each_vector_target([&] {
    const Matrix encoded = encoder.encode(data.inputs, rows).numeric_values;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < encoded.get_column_count(); ++j) {
        const double get_value = data.inputs.numeric_values(rows[i], j);
        ASSERT_EQ(encoded(i, j),
                  ((std::isnan(get_value) ? encoder.fill_values[j] : get_value) - encoder.centre[j]) *
                      encoder.scale_factors[j]);
      }
    }
  });
}

TEST(RowProducts, EqualTheNaiveSumsOverTheEncodedColumns) {
  // Enough columns for several parts, each of several slices.
  const Dataset data = make_random_dataset(
      {.row_count = 13, .numeric_count = 1100, .level_counts = {3, 5}, .missing_fraction = 0.1});
  const std::vector<Row> rows = {12, 0, 1, 3, 4, 5, 6, 8, 9, 11, 2};
  const Encoder encoder = Encoder::fit(data, make_indices(data.get_row_count()), Scaling::standard);
  Matrix dense(rows.size(), encoder.width);
  encoder.encode_dense(data.inputs, rows, dense);
  for (const Matrix& products :
       {compute_row_products(encoder, data.inputs, rows), compute_row_products(dense)}) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < rows.size(); ++j) {
        const std::span<const double> row = dense.get_row(i);
        ASSERT_NEAR(products(i, j), std::inner_product(row.begin(), row.end(), &dense(j, 0), 0.0), 1e-10);
      }
    }
  }
}

TEST(Encoder, GivesMissingALevelAndAnUnseenLevelNone) {
  const Table table{.columns = {Column::from_texts("c", std::vector<std::string>{"b", "", "a"})}};
  Dataset data{.schema = {.categorical_features = {{"c", {"a", "b"}}}}, .target = {0, 0, 0}};
  data.inputs = gather_inputs(data.schema, table, make_indices(3));
  const Encoder encoder = Encoder::fit(data, make_indices(2), Scaling::standard);
  EXPECT_EQ(encoder.get_column_names(data.schema), (std::vector<std::string>{"c=b", "c=(missing)"}));
  EXPECT_EQ(encoder.encode(data.inputs, make_indices(3)).one_hot_indices(2, 0), unseen_level);
}

TEST(Gather, LevelsThatAreNumbersMatchInAnyFormat) {
  const Column later = Column::from_texts("c", std::vector<std::string>{"2.0", "x", "007", ""});
  const CategoricalFeature feature{"c", {"2", "7"}};
  EXPECT_EQ(compute_level_codes(feature, later, make_indices(4)),
            (std::vector<std::int32_t>{0, feature.get_unknown_level(), 1, feature.get_missing_level()}));
}

TEST(Gather, BorrowsColumnsThatAreAlreadyRowMajor) {
  const auto storage = std::make_shared<const std::vector<double>>(std::vector<double>{1, 2, 3, 4, 5, 6});
  const Table table{.columns = {{.name = "a", .numbers = {storage->data(), 3, 2, storage}},
                                {.name = "b", .numbers = {storage->data() + 1, 3, 2, storage}}}};
  EXPECT_EQ(gather_inputs({.numeric_features = {{"a", "a"}, {"b", "b"}}}, table, make_indices(3))
                .numeric_values.data(),
            storage->data());
  EXPECT_EQ(gather_inputs({.numeric_features = {{"b", "b"}, {"a", "a"}}}, table, make_indices(3))
                .numeric_values(1, 0),
            4);
}

TEST(Identifiers, AreDistinguishedFromFeaturesThatHappenToBeDistinct) {
  const auto is_identifier = [](const std::string& name, const std::vector<double>& values) {
    return find_identifier_reason(Column::from_numbers(name, values)).has_value();
  };
  EXPECT_TRUE(is_identifier("anything", {3, 1, 2, 6, 5, 4}));
  EXPECT_TRUE(is_identifier("CustomerId", {901, 17, 350, 42, 77, 5}));
  EXPECT_FALSE(is_identifier("paid", {901, 17, 350, 42, 77, 5}));
  EXPECT_FALSE(is_identifier("year", {1947, 1948, 1949, 1950, 1951, 1952}));
  EXPECT_FALSE(is_identifier("store_id", {1, 2, 3, 1, 2, 3}));
}

}  // namespace
}  // namespace foldwise::testing
