// What the trees of one fit have in common, and the sample of one tree.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/cart/feature_columns.h"

namespace foldwise::trees {

enum class Criterion { squared_error, poisson, gini, entropy };

[[nodiscard]] constexpr bool is_class_criterion(Criterion criterion) {
  return criterion == Criterion::gini || criterion == Criterion::entropy;
}

// The hyperparameters that affect which split a node gets.
struct SplitSettings {
  Criterion criterion = Criterion::squared_error;
  // Whether each feature is tried at one random threshold, as opposed to all of them.
  bool has_random_thresholds = false;
  // Whether a tie between features is broken at random, as opposed to by the lowest index.
  bool has_random_ties = true;
  std::size_t max_features = no_limit;
  std::size_t min_leaf_rows = 1;
  double min_leaf_weight_fraction = 0;
  // The levels of a category with fewer training rows are never separated from each other.
  std::size_t min_level_rows = 1;
};

// What a sample's weights are known to be. Each allows a faster search than the next.
enum class WeightKind {
  // A row counts as that many rows towards min_samples_leaf and min_samples_split.
  row_counts,
  integers,
  reals
};

struct TreeSample {
  // A subsequence of TreeTrainingSet::rows.
  Rows rows;
  // Both are indexed by dataset row. The weights of `rows` are positive.
  std::span<const double> targets;
  std::span<const double> weights;
  WeightKind weight_kind = WeightKind::reals;
};

struct TreeTrainingSet {
  // `dataset` and `ranked_columns`, which covers `training_rows`, must outlive this. Throws FitError if the
  // targets are invalid for the criterion.
  TreeTrainingSet(const Dataset& dataset, const FeatureColumns& ranked_columns, Rows training_rows,
                  const SplitSettings& split_settings, const FitContext& fit_context);

  // Multiplies each row's weight by the factor of its class.
  void scale_class_weights(std::span<const double> factors);
  [[nodiscard]] TreeSample get_full_sample() const { return {rows, data.target, weights, weight_kind}; }
  [[nodiscard]] std::size_t get_size_in_bytes() const;

  const Dataset& data;
  const FeatureColumns& columns;
  SplitSettings settings;
  FitContext context;
  // Ascending. Under a class criterion they are grouped by class first.
  std::vector<Row> rows;
  // Indexed by dataset row.
  std::vector<double> weights;
  WeightKind weight_kind;
  // For each categorical feature, maps a rare level to the unknown level, and any other to itself.
  std::vector<std::vector<std::int32_t>> pooled_levels;
  // x log x for each integer x up to the row count. Only under the entropy criterion.
  std::vector<double> entropy_terms;
};

// The factors that give all classes among `rows` the same total weight, and keep the overall total. `weights`
// is indexed by dataset row, or empty to count rows.
[[nodiscard]] std::vector<double> compute_balancing_factors(const Dataset& data, Rows rows,
                                                            std::span<const double> weights);

}  // namespace foldwise::trees
