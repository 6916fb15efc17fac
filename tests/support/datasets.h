// Seeded random datasets and plans of every shape, built without the code that makes them for users.
#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "split/split_plan.h"

namespace foldwise::testing {

struct DatasetShape {
  std::size_t row_count = 60;
  std::size_t numeric_count = 4;
  // The number of levels of each categorical feature. The last level of each is rare.
  std::vector<std::size_t> level_counts;
  // Zero for regression.
  std::size_t class_count = 0;
  double missing_fraction = 0;
  bool has_weights = false;
  // Numeric features take few values, so that distances and thresholds tie.
  bool has_ties = false;
  // The first numeric feature is constant, and the second is constant except for one row.
  bool has_constant_columns = false;
  // The last class has one row, so that some training sets lack it.
  bool has_rare_class = false;
  std::uint64_t seed = 1;
};

[[nodiscard]] Dataset make_random_dataset(const DatasetShape& shape);

// A dataset with only numeric features. If class_count > 0, the targets are class indices.
[[nodiscard]] Dataset make_numeric_dataset(const std::vector<std::vector<double>>& feature_rows,
                                           std::vector<double> target, std::size_t class_count = 0);

// Row i is in fold i % fold_count.
[[nodiscard]] SplitPlan make_modulo_folds_plan(std::size_t row_count, std::size_t fold_count);
[[nodiscard]] SplitPlan make_loo_test_plan(std::size_t row_count);

struct NamedPlan {
  std::string name;
  SplitPlan plan;
};

// Folds, repeats, leave-one-out, repeated holdout, time, a learning curve, and plans within some of the rows.
[[nodiscard]] std::vector<NamedPlan> make_all_plan_kinds(std::size_t row_count);

}  // namespace foldwise::testing
