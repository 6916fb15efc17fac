// The hyperparameters of `boosting`: their declarations, and their values as plain fields.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/target_encoder.h"
#include "learners/parameters.h"

namespace foldwise::trees {

inline constexpr std::size_t max_boosting_bins = 255;
// The maximum number of columns that one categorical feature spans.
inline constexpr std::size_t max_categorical_columns = 32;
inline constexpr std::size_t max_symmetric_depth = 12;

// Everything that a training set's bins depend on.
struct BinningOptions {
  std::size_t max_bins = max_boosting_bins;
  std::size_t min_level_rows = 1;
  // Absent if no feature can be encoded.
  std::optional<TargetEncodingOptions> target_encoding;

  friend auto operator<=>(const BinningOptions&, const BinningOptions&) = default;
};

struct TreeOptions {
  std::size_t max_leaves = no_limit;
  std::size_t max_depth = no_limit;
  std::size_t min_leaf_rows = 1;
  double l2 = 0;
  double learning_rate = 1;
  double row_fraction = 1;
  double feature_fraction = 1;
  bool has_random_thresholds = false;
  // Scales the minimum hessian, so that the scale of the weights does not decide which splits are valid.
  double mean_row_weight = 1;
  // The total size of the histograms cached for queued leaves. Histograms beyond it are rebuilt.
  std::size_t max_histogram_bytes = std::size_t{48} << 20;

  // A Newton step divides by the leaf's hessian sum. scikit-learn and LightGBM use the same minimum.
  [[nodiscard]] double get_min_hessian() const { return 1e-3 * mean_row_weight; }
  // The depth of the largest symmetric tree within both size limits.
  [[nodiscard]] std::size_t get_symmetric_depth() const;
  // `feature_fraction` of `feature_count`, rounded up.
  [[nodiscard]] std::size_t count_sampled_features(std::size_t feature_count) const;
};

struct BoostingOptions {
  BinningOptions binning;
  TreeOptions tree;
  bool is_symmetric = false;
  std::string loss;
  double quantile = 0.5;
  bool balances_classes = false;
};

[[nodiscard]] std::vector<Parameter> make_boosting_parameters();
[[nodiscard]] BoostingOptions parse_boosting_options(const Params& params, const Schema& schema);

// 1 if `weights` is empty.
[[nodiscard]] double compute_mean_weight(std::span<const double> weights);

}  // namespace foldwise::trees
