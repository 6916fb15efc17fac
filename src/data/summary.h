// The statistics of a set of rows that imputation, scaling and encoding need.
//
// Two summaries merge without their rows: with d = mean_b - mean_a,
//   scatter = scatter_a + scatter_b + (w_a * w_b / w) * d * d.
// So a training set's summary is a merge of its blocks' summaries, and no digits cancel.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <vector>

#include "data/dataset.h"

namespace foldwise {

// Statistics of the non-missing values of one numeric feature.
struct NumericSummary {
  double weight = 0;
  double mean = 0;
  double scatter = 0;
  // Rounding leaves a constant column a small variance; only its extremes say that it is constant.
  double min_value = std::numeric_limits<double>::infinity();
  double max_value = -std::numeric_limits<double>::infinity();
  bool has_missing = false;

  void merge(const NumericSummary& other);
  [[nodiscard]] bool is_constant() const { return !(min_value < max_value); }
};

struct FeatureSummary {
  double weight = 0;
  std::vector<NumericSummary> numeric_features;
  // For each categorical feature, the weight of each code.
  std::vector<std::vector<double>> level_weights;

  // An empty summary.
  explicit FeatureSummary(const Schema& schema);
  void merge(const FeatureSummary& other);
};

[[nodiscard]] FeatureSummary summarize_features(const Dataset& data, Rows rows);

// A heavy-tailed numeric feature: new rows may lie far outside its training range.
struct HeavyTail {
  // Index into Schema::numeric_features.
  std::size_t feature_index = 0;
  // The largest absolute z-score of its values.
  double max_z_score = 0;
};

// The feature with the largest absolute z-score, if that exceeds what a normal distribution would give.
[[nodiscard]] std::optional<HeavyTail> find_heaviest_tail(const Dataset& data);

}  // namespace foldwise
