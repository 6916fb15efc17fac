// A cheap ridge regression on a sample of rows. The checks look for structure in its residuals.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "learners/learner.h"

namespace foldwise {

// `clear` changes the split strategy; `weak` is only reported.
enum class Evidence { none, weak, clear };

// At most `count` of `pool`, in its order.
[[nodiscard]] std::vector<Row> sample_rows(Rows pool, std::size_t count, const FitContext& context);

// A sample size at which every feature can be read cheaply: `max_rows`, or fewer for a wide table.
[[nodiscard]] std::size_t choose_sample_size(const Dataset& data, std::size_t max_rows);
[[nodiscard]] std::size_t choose_sample_size(std::size_t column_count, std::size_t max_rows);

// Indices into a schema's numeric and categorical features.
struct FeatureSubset {
  std::vector<Row> numeric_features;
  std::vector<Row> categorical_features;

  // The features that do not come from these columns.
  [[nodiscard]] static FeatureSubset make_excluding(const Schema& schema,
                                                    std::span<const std::string> columns);
};

// A copy of these rows and features.
[[nodiscard]] Dataset extract_subset(const Dataset& data, Rows rows, const FeatureSubset& features);

// Extracts the diagnostic model's datasets. They have no calendar features, which would hide temporal
// dependence, and no high-cardinality features. Of many numeric features, those most correlated with the
// target are kept.
class DiagnosticModel {
 public:
  DiagnosticModel(const Dataset& data, std::span<const std::string> excluded, const FitContext& context);

  [[nodiscard]] Dataset extract_dataset(Rows rows, std::string_view without_column = {}) const;
  [[nodiscard]] const FitContext& get_context() const { return context_; }

 private:
  const Dataset& data_;
  FitContext context_;
  FeatureSubset features_;
};

// Five shuffled folds, which keep any `groups` whole. Requires at least two rows or groups.
[[nodiscard]] SplitPlan make_diagnostic_splits(std::size_t rows, const FitContext& context,
                                               const Labels& groups = {});

// Ridge regression's errors on held-out rows, and zero for rows that the plan never holds out. The matrix has
// a row for each response: the target, or the indicator of each of the commonest classes.
[[nodiscard]] Matrix compute_cv_residuals(const Dataset& data, const SplitPlan& plan,
                                          const FitContext& context);

// The same residuals, standardized and, for regression, winsorized, so that a few rows cannot create a
// pattern.
[[nodiscard]] Matrix compute_winsorized_residuals(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context);

void subtract_label_means(std::span<double> values, const Labels& labels);

// Subtracts the mean and divides by the deviation. Missing values, and all of a constant, become zero.
void standardize_values(std::span<double> values);

[[nodiscard]] std::vector<double> get_numeric_values(const Dataset& data, std::size_t feature, Rows rows);

[[nodiscard]] double compute_dot_product(std::span<const double> a, std::span<const double> b);

}  // namespace foldwise
