// Figures from textbooks and from NIST's certified datasets.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <iterator>
#include <sstream>

#include "foldwise/options.h"
#include "foldwise/table.h"
#include "learners/prediction_store.h"
#include "learners/registry.h"
#include "linear_support.h"
#include "support/files.h"

namespace foldwise::testing {
namespace {

// The numeric `features` of the rows that satisfy `is_included`. A categorical target's levels become the
// classes.
Dataset make_dataset_from_table(const Table& table, const std::vector<std::string>& features,
                                std::string_view target_name, const auto& is_included) {
  const Column& target = table.get_column(target_name);
  std::vector<std::vector<double>> rows;
  std::vector<double> targets;
  for (std::size_t row = 0; row < table.get_row_count(); ++row) {
    if (!is_included(row)) continue;
    std::vector<double>& values = rows.emplace_back();
    for (const std::string& feature : features) values.push_back(table.get_column(feature).numbers[row]);
    targets.push_back(target.kind == ColumnKind::category ? target.codes[row] : target.numbers[row]);
  }
  return make_numeric_dataset(rows, targets, target.levels.size());
}

double compute_squared_error(const Model& model, const Dataset& data) {
  const std::vector<double> predictions = predict_all(model, data);
  double sum = 0;
  for (Row row = 0; row < data.get_row_count(); ++row)
    sum += std::pow(predictions[row] - data.target[row], 2);
  return sum;
}

// James et al., An Introduction to Statistical Learning, lab 5.
TEST(PublishedLinear, AutoLeaveOneOutErrorsOfTenDegrees) {
  SKIP_WITHOUT_SHARED("auto.csv");
  const Table table = read_table(get_shared_data_path("auto.csv"));
  const Dataset data = make_dataset_from_table(table, {"horsepower"}, "mpg", [&](std::size_t row) {
    return !table.get_column("horsepower").is_missing(row);
  });
  const ModelSpec spec("polynomial:degree=1..10");
  const SplitPlan plan = make_loo_test_plan(392);
  PredictionStore store(1);
  const auto sweep = spec.learner->make_sweep(data, plan, {});
  run_with_threads(0, [&] { sweep->run({expand_candidates(spec), make_indices<std::size_t>(392), &store}); });
  EXPECT_EQ(sweep->get_algorithm_name(), "leave-one-out from one fit");

  const std::vector<double> published = {24.23151, 19.24821, 19.33498, 19.42443, 19.03321,
                                         18.97864, 18.83305, 18.96115, 19.06863, 19.49093};
  for (std::size_t candidate = 0; candidate < published.size(); ++candidate) {
    double sum = 0;
    for (std::size_t split = 0; split < 392; ++split)
      sum += std::pow(
          store.gather_predictions(candidate, plan)[split][0] - data.target[plan.get_held_out_rows(split)[0]],
          2);
    EXPECT_NEAR(sum / 392, published[candidate], 5e-6) << "degree " << candidate + 1;
  }
}

// Hastie et al., The Elements of Statistical Learning, table 3.3.
TEST(PublishedLinear, ProstateTestErrors) {
  SKIP_WITHOUT_SHARED("prostate.csv");
  const Table table = read_table(get_shared_data_path("prostate.csv"));
  const auto compute_test_error = [&](const char* spec, const std::vector<std::string>& features) {
    const auto make_subset = [&](const char* mark) {
      return make_dataset_from_table(table, features, "lpsa", [&](std::size_t row) {
        return table.get_column("train").format_field(row) == mark;
      });
    };
    return compute_squared_error(*fit_all(spec, make_subset("T")), make_subset("F")) / 30;
  };
  const std::vector<std::string> all = {"lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"};
  EXPECT_NEAR(compute_test_error("linear", all), 0.521274, 5e-7);
  EXPECT_NEAR(compute_test_error("linear", {"lcavol", "lweight"}), 0.492482, 5e-7);
  EXPECT_NEAR(compute_test_error("lasso:alpha=100", all), 1.056733, 5e-7);
}

// James et al., lab 4.
TEST(PublishedLinear, SmarketAccuracyOfLda) {
  SKIP_WITHOUT_SHARED("smarket.csv");
  const Table table = read_table(get_shared_data_path("smarket.csv"));
  const auto make_subset = [&](bool last_year) {
    return make_dataset_from_table(table, {"Lag1", "Lag2"}, "Direction", [&](std::size_t row) {
      return (table.get_column("Year").numbers[row] == 2005) == last_year;
    });
  };
  const Dataset test = make_subset(true);
  const std::vector<double> up = predict_all(*fit_all("lda", make_subset(false)), test);
  double correct_count = 0;
  for (Row row = 0; row < test.get_row_count(); ++row)
    correct_count += (up[row] > 0.5) == (test.target[row] == 1) ? 1 : 0;
  EXPECT_NEAR(correct_count / test.get_row_count(), 0.5595238, 5e-8);
}

struct Certified {
  std::vector<double> coefficients;
  double residual_deviation = 0;
  std::vector<std::vector<double>> rows;
  std::vector<double> target;
};

// NIST's files hold their certified values, and from line 61 the target and the features.
Certified read_certified_values(const std::string& name) {
  Certified certified;
  std::ifstream file(get_shared_data_path("nist/" + name + ".dat"));
  std::size_t number = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream tokens(line);
    std::string first;
    std::string second;
    double value = 0;
    ++number;
    if (!(tokens >> first)) continue;
    if (number >= 61) {
      certified.target.push_back(std::stod(first));
      certified.rows.emplace_back(std::istream_iterator<double>(tokens), std::istream_iterator<double>());
    } else if (first[0] == 'B' && tokens >> value) {
      certified.coefficients.push_back(value);
    } else if (first == "Standard" && tokens >> second >> value) {
      certified.residual_deviation = value;
    }
  }
  return certified;
}

void expect_certified_values(const Certified& certified, const std::string& spec, Scaling scaling,
                             double coefficient_tolerance) {
  const Dataset data = make_numeric_dataset(certified.rows, certified.target);
  const auto model = fit_all(spec, data, scaling);
  const double deviation =
      std::sqrt(compute_squared_error(*model, data) / (data.get_row_count() - certified.coefficients.size()));
  EXPECT_NEAR(deviation, certified.residual_deviation,
              certified.residual_deviation > 0 ? 1e-7 * certified.residual_deviation : 1e-8);
  const std::vector<double> coefficients = get_coefficients(*model, data);
  ASSERT_EQ(coefficients.size(), certified.coefficients.size());
  for (std::size_t i = 0; i < coefficients.size(); ++i)
    EXPECT_NEAR(coefficients[i] / certified.coefficients[i], 1, coefficient_tolerance) << i;
}

TEST(PublishedLinear, NistCertifiedValuesToSevenDigits) {
  SKIP_WITHOUT_SHARED("nist");
  for (const std::string name :
       {"filip", "longley", "pontius", "wampler1", "wampler2", "wampler3", "wampler4", "wampler5"}) {
    SCOPED_TRACE(name);
    const Certified certified = read_certified_values(name);
    const std::string spec = name == "longley"
                                 ? "linear"
                                 : "polynomial:degree=" + std::to_string(certified.coefficients.size() - 1);
    for (const Scaling scaling : {Scaling::standard, Scaling::none})
      expect_certified_values(certified, spec, scaling, 1e-7);
  }
}

// Rounding the powers to doubles already moves the coefficients in their eighth digit.
TEST(PublishedLinear, FilipAsTenRawColumnsKeepsEveryOne) {
  SKIP_WITHOUT_SHARED("nist");
  Certified certified = read_certified_values("filip");
  for (std::vector<double>& row : certified.rows) {
    for (int power = 2; power <= 10; ++power) row.push_back(std::pow(row[0], power));
  }
  for (const Scaling scaling : {Scaling::standard, Scaling::none})
    expect_certified_values(certified, "linear", scaling, 1e-6);
}

}  // namespace
}  // namespace foldwise::testing
