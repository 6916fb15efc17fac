// Each algorithm's solution is checked against the equations that define it, on densely encoded rows.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/string_format.h"
#include "foldwise/options.h"
#include "learners/registry.h"
#include "linear_support.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

// For each encoded column: its coefficient, and its weighted product with the residuals.
struct Stationarity {
  std::vector<double> coefficients;
  std::vector<double> correlations;
  double weight = 0;
};

Stationarity measure_stationarity(const ModelSpec& spec, const Dataset& data, Scaling scaling) {
  const auto model = fit_all(spec, data, scaling);
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const Encoder encoder = Encoder::fit(data, rows, scaling);
  const EncodedFeatures encoded = encoder.encode(data.inputs, rows);
  const std::vector<double> predictions = predict_all(*model, data);
  Stationarity result{.correlations = std::vector(encoder.width, 0.0)};
  double residual_sum = 0;
  for (const Row row : rows) {
    const double residual = data.get_weight(row) * (data.target[row] - predictions[row]);
    for (std::size_t j = 0; j < encoder.fill_values.size(); ++j)
      result.correlations[j] += residual * encoded.numeric_values(row, j);
    for (const std::int32_t column : encoded.one_hot_indices.get_row(row))
      result.correlations[column] += residual;
    residual_sum += residual;
    result.weight += data.get_weight(row);
  }
  EXPECT_NEAR(residual_sum / result.weight, 0, 1e-11);
  const ModelDescription description = model->describe(data.schema);
  std::map<std::string, double> by_name;
  for (const ModelDescription::Coefficient& line : description.coefficients)
    by_name[line.term] = line.values[0];
  for (const std::string& name : encoder.get_column_names(data.schema)) {
    const std::size_t j = result.coefficients.size();
    const double factor = j < encoder.scale_factors.size() ? encoder.scale_factors[j] : 1;
    result.coefficients.push_back(factor > 0 ? by_name[name] / factor : 0);
  }
  return result;
}

void expect_ridge_optimal(const Dataset& data, Scaling scaling = Scaling::standard) {
  for (const double alpha : {0.0, 0.01, 30.0}) {
    const Stationarity actual = measure_stationarity("ridge:alpha=" + format_shortest(alpha), data, scaling);
    for (std::size_t j = 0; j < actual.correlations.size(); ++j)
      ASSERT_NEAR(actual.correlations[j], alpha * actual.coefficients[j], 1e-10 * actual.weight)
          << "alpha " << alpha << ", column " << j;
  }
}

void expect_elastic_net_optimal(const Dataset& data, double alpha, double l1_ratio,
                                Scaling scaling = Scaling::standard) {
  const Stationarity actual = measure_stationarity(
      "elastic_net:alpha=" + format_shortest(alpha) + ":l1_ratio=" + format_shortest(l1_ratio), data,
      scaling);
  for (std::size_t j = 0; j < actual.correlations.size(); ++j) {
    const double value = actual.coefficients[j];
    const double correlation = actual.correlations[j] / actual.weight - alpha * (1 - l1_ratio) * value;
    if (value == 0) {
      ASSERT_LE(std::abs(correlation), alpha * l1_ratio + 1e-6) << "column " << j;
    } else {
      ASSERT_NEAR(correlation, std::copysign(alpha * l1_ratio, value), 1e-6) << "column " << j;
    }
  }
}

Dataset make_narrow_dataset() {
  return make_random_dataset({.row_count = 700,
                              .numeric_count = 11,
                              .level_counts = {2, 6},
                              .missing_fraction = 0.1,
                              .has_weights = true,
                              .has_constant_columns = true});
}
Dataset make_wide_dataset() {
  return make_random_dataset({.row_count = 37,
                              .numeric_count = 150,
                              .level_counts = {4},
                              .missing_fraction = 0.05,
                              .has_weights = true,
                              .has_constant_columns = true});
}
Dataset make_many_level_dataset() {
  return make_random_dataset({.row_count = 2500,
                              .numeric_count = 3,
                              .level_counts = {600, 40, 2},
                              .missing_fraction = 0.02,
                              .has_weights = true});
}

TEST(RidgeOptimality, HoldsOnEveryAlgorithm) {
  for (const Dataset& data : {make_narrow_dataset(), make_wide_dataset(), make_many_level_dataset()}) {
    for (const Scaling scaling : {Scaling::standard, Scaling::none}) expect_ridge_optimal(data, scaling);
  }
}

TEST(RidgeOptimality, HoldsWithFiftyThousandLevels) {
  expect_ridge_optimal(
      make_random_dataset({.row_count = 60'000, .numeric_count = 2, .level_counts = {50'000}}));
}

TEST(RidgeOptimality, HoldsWhenTheFirstRowsAreUnlikeTheRest) {
  const Dataset data = make_random_dataset(
      {.row_count = 17'000, .numeric_count = 3, .missing_fraction = 0.01, .has_weights = true});
  for (Row row = 0; row < data.get_row_count(); ++row)
    get_numeric_value(data, row, 1) = row < 50 ? missing : get_numeric_value(data, row, 1) + 1e7;
  const Dataset near_zero = data.select_rows(make_indices(data.get_row_count()));
  for (Row row = 0; row < data.get_row_count(); ++row) get_numeric_value(near_zero, row, 1) -= 1e7;
  EXPECT_NEAR(get_coefficients(*fit_all("linear", data), data)[2],
              get_coefficients(*fit_all("linear", near_zero), data)[2], 1e-9);
  expect_ridge_optimal(near_zero);
}

TEST(ElasticNetOptimality, HoldsOnEveryAlgorithm) {
  for (const Dataset& data : {make_narrow_dataset(), make_wide_dataset(), make_many_level_dataset()}) {
    for (const double l1_ratio : {1.0, 0.5, 0.0}) {
      for (const double alpha : {0.2, 0.0005}) expect_elastic_net_optimal(data, alpha, l1_ratio);
    }
    expect_elastic_net_optimal(data, 0.01, 1, Scaling::none);
  }
}

TEST(ElasticNetOptimality, HoldsOnManySmallCategories) {
  const Dataset data = make_random_dataset(
      {.row_count = 3500, .numeric_count = 2, .level_counts = std::vector<std::size_t>(130, 4)});
  for (const double l1_ratio : {1.0, 0.5}) expect_elastic_net_optimal(data, 0.02, l1_ratio);
}

TEST(ElasticNetOptimality, HoldsWithTooManyActiveColumnsToFactor) {
  expect_elastic_net_optimal(make_random_dataset({.row_count = 20, .numeric_count = 1500}), 2, 0.001);
}

TEST(ElasticNetOptimality, HoldsOnNearlyEqualColumns) {
  const Dataset data = make_random_dataset({.row_count = 200, .numeric_count = 12});
  for (Row row = 0; row < data.get_row_count(); ++row) {
    for (std::size_t j = 1; j < 12; ++j)
      get_numeric_value(data, row, j) =
          get_numeric_value(data, row, 0) + 0.003 * get_numeric_value(data, row, j);
  }
  expect_elastic_net_optimal(data, 1e-4, 1);
}

TEST(LinearKernels, GiveOptimalSolutionsOnEveryVectorTarget) {
  for_each_vector_target([] {
    expect_ridge_optimal(make_narrow_dataset());
    expect_elastic_net_optimal(make_narrow_dataset(), 0.01, 1);
    expect_elastic_net_optimal(make_wide_dataset(), 0.01, 1);
  });
}

TEST(MinimumNorm, EqualColumnsShareTheirCoefficient) {
  const Dataset data = make_numeric_dataset({{0, 0}, {1, 2}, {2, 4}, {5, 10}}, {1, 11, 21, 51});
  // Scaled, the columns are the same and take half the effect each. Unscaled, b is along (1, 2).
  for (const char* const spec : {"linear", "lasso:alpha=1e-7", "polynomial:degree=1"}) {
    const std::vector<double> scaled = get_coefficients(*fit_all(spec, data), data);
    EXPECT_NEAR(scaled[1], 5, 1e-5) << spec;
    EXPECT_NEAR(scaled[2], 2.5, 1e-5) << spec;
  }
  const std::vector<double> unscaled = get_coefficients(*fit_all("linear", data, Scaling::none), data);
  EXPECT_NEAR(unscaled[0], 1, 1e-12);
  EXPECT_NEAR(unscaled[1], 2, 1e-12);
  EXPECT_NEAR(unscaled[2], 4, 1e-12);
}

// Each of `groups` levels holds two finer levels. The minimum-norm solution gives a coarse level the sum of
// its finer ones' effects, since raising it and lowering those two changes no prediction.
TEST(MinimumNorm, NestedCategoriesShareTheirEffects) {
  for (const std::size_t groups : {5, 300}) {
    const Dataset data = make_random_dataset(
        {.row_count = 6 * groups, .numeric_count = 1, .level_counts = {groups, 2 * groups}});
    for (Row row = 0; row < data.get_row_count(); ++row) {
      get_level_code(data, row, 1) = row % (2 * groups);
      get_level_code(data, row, 0) = get_level_code(data, row, 1) / 2;
    }
    const std::vector<double> values = get_coefficients(*fit_all("linear", data), data);
    const std::span<const double> fine = std::span(values).subspan(2 + groups);
    for (std::size_t group = 0; group < groups; ++group)
      ASSERT_NEAR(values[2 + group], fine[2 * group] + fine[2 * group + 1], 1e-9);
    EXPECT_NEAR(std::reduce(fine.begin(), fine.end()), 0, 1e-9);
  }
}

TEST(LinearFamily, WeightTwoEqualsTheRowWrittenTwice) {
  for (const std::string spec : {"linear", "ridge:alpha=3", "lasso:alpha=0.05", "elastic_net:alpha=0.05",
                                 "polynomial:degree=2:alpha=1", "lda", "naive_bayes"}) {
    const std::size_t classes = ModelSpec(spec).learner->get_info().supports_regression ? 0 : 3;
    Dataset data =
        make_random_dataset({.level_counts = {3}, .class_count = classes, .missing_fraction = 0.1});
    std::vector<Row> rows = make_indices(data.get_row_count());
    for (Row row = 0; row < 20; ++row) rows.push_back(row);
    const std::vector<double> expected = predict_all(*fit_all(spec, data.select_rows(rows)), data);
    data.weights.assign(data.get_row_count(), 1.0);
    std::fill_n(data.weights.begin(), 20, 2.0);
    const std::vector<double> weighted = predict_all(*fit_all(spec, data), data);
    for (std::size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(weighted[i], expected[i], 1e-7) << spec;
  }
}

TEST(LinearFamily, ValuesTooLargeToSquareFailWithACause) {
  const Dataset data = make_random_dataset({});
  get_numeric_value(data, 3, 1) = 1e200;
  for (const char* const spec : {"linear", "lasso", "polynomial"})
    EXPECT_THROW((void)fit_all(spec, data, Scaling::none), FitError) << spec;
}

TEST(Polynomial, DescribesItselfInRawPowers) {
  Dataset data = make_random_dataset({.numeric_count = 2});
  for (Row row = 0; row < data.get_row_count(); ++row) {
    const double a = get_numeric_value(data, row, 0);
    const double b = get_numeric_value(data, row, 1);
    data.target[row] = 7 - 2 * b + 3 * a * a * b + 0.5 * b * b * b;
  }
  const std::vector<std::pair<std::string, double>> expected = {
      {"(intercept)", 7}, {"x0", 0},   {"x1", -2},       {"x0^2", 0},      {"x0 * x1", 0},
      {"x1^2", 0},        {"x0^3", 0}, {"x0^2 * x1", 3}, {"x0 * x1^2", 0}, {"x1^3", 0.5}};
  for (const char* const spec : {"polynomial:degree=3", "polynomial:degree=3:alpha=1e-12"}) {
    const ModelDescription description = fit_all(spec, data)->describe(data.schema);
    ASSERT_EQ(description.coefficients.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(description.coefficients[i].term, expected[i].first);
      EXPECT_NEAR(description.coefficients[i].values[0], expected[i].second, 1e-8);
    }
  }
}

TEST(Polynomial, DegreeFortyStillFitsASmoothCurveExactly) {
  Dataset data = make_random_dataset({.row_count = 300, .numeric_count = 1});
  for (Row row = 0; row < data.get_row_count(); ++row) {
    get_numeric_value(data, row, 0) = 1000 + row / 300.0;
    data.target[row] = std::sin(30 * (get_numeric_value(data, row, 0) - 1000));
  }
  const std::vector<double> fitted = predict_all(*fit_all("polynomial:degree=40", data), data);
  for (Row row = 0; row < data.get_row_count(); ++row) ASSERT_NEAR(fitted[row], data.target[row], 1e-10);
}

TEST(Polynomial, TooManyTermsAreRejectedWithTheirCount) {
  const ModelSpec spec("polynomial:degree=5");
  try {
    spec.learner->validate_params(make_random_dataset({.numeric_count = 20}), expand_candidates(spec)[0]);
    FAIL();
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find("53,129 terms"), std::string::npos) << error.what();
  }
}

// Class means 1 and 5, and a variance of one in each: the log odds are 4 x - 12, plus those of the priors.
TEST(GaussianClasses, GiveTheLogOddsOfTwoNormals) {
  const Dataset data = make_numeric_dataset({{0}, {2}, {4}, {6}, {4}, {6}}, {0, 0, 1, 1, 1, 1}, 2);
  for (const char* const spec : {"lda", "naive_bayes:var_smoothing=1e-14"}) {
    const std::vector<double> probabilities = predict_all(*fit_all(spec, data), data);
    for (Row row = 0; row < data.get_row_count(); ++row)
      EXPECT_NEAR(probabilities[row], 1 / (1 + 0.5 * std::exp(12 - 4 * get_numeric_value(data, row, 0))),
                  1e-12)
          << spec;
  }
  const std::vector<double> coefficients = get_coefficients(*fit_all("lda", data), data);
  EXPECT_NEAR(coefficients[0], std::log(2) - 12, 1e-12);
  EXPECT_NEAR(coefficients[1], 4, 1e-12);
}

}  // namespace
}  // namespace foldwise::testing
