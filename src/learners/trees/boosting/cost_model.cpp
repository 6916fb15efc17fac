#include "learners/trees/boosting/cost_model.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "learners/trees/boosting/histogram_splitter.h"
#include "learners/trees/boosting/symmetric_splitter.h"
#include "learners/trees/size_parameters.h"

namespace foldwise::trees {
namespace {

// A training set after target encoding.
struct BinnedShape {
  double row_count = 0;
  double output_count = 0;
  double numeric_count = 0;
  // The numeric features that target encoding adds, which `numeric_count` includes.
  double encoded_count = 0;
  // The mean bin count of a numeric feature.
  double bin_count = 0;
  double categorical_column_count = 0;
  double level_count = 0;

  [[nodiscard]] double get_column_count() const { return numeric_count + categorical_column_count; }
};

BinnedShape estimate_shape(const Dataset& data, double row_count, const BinningOptions& options) {
  BinnedShape shape{.row_count = row_count,
                    .output_count = static_cast<double>(data.schema.get_output_count()),
                    .bin_count = std::min(row_count, static_cast<double>(options.max_bins))};
  double table_count = 0;
  for (const CategoricalFeature& category : data.schema.categorical_features) {
    if (options.target_encoding && category.levels.size() >= options.target_encoding->min_levels) {
      ++table_count;
      continue;
    }
    const double binned = std::min({1.0 * category.get_code_count(), row_count / categorical_smoothing,
                                    1.0 * max_boosting_bins * max_categorical_columns});
    shape.categorical_column_count += 1 + std::floor(binned / max_boosting_bins);
    shape.level_count += binned;
  }
  if (options.target_encoding) {
    const double pair_count = table_count * (data.schema.categorical_features.size() - (table_count + 1) / 2);
    table_count += std::min<double>(pair_count, options.target_encoding->max_pairs);
  }
  shape.encoded_count = table_count * get_target_encoding_width(data.schema);
  shape.numeric_count = data.schema.numeric_features.size() + shape.encoded_count;
  return shape;
}

// The slowdown of reading a subset of the rows, as `row_count` rows exceed the caches.
double estimate_sampling_penalty(double row_count) { return std::min(1 + row_count / 6e5, 3.0); }

// Both return the time of one round, and the scratch memory of one fit.
CostEstimate estimate_leafwise_cost(const BinnedShape& shape, const TreeOptions& options,
                                    const Params& params) {
  const double sample_size = shape.row_count * options.row_fraction;
  const double leaf_count = estimate_leaf_count(sample_size, params, options.max_leaves);
  // Sorting one level costs as much as scanning many numeric bins.
  const double bin_count = shape.numeric_count * shape.bin_count + 8 * shape.level_count;
  // Below the root, histograms are built from about a third of the rows at each depth.
  const double pass_count = 1 + estimate_depth(leaf_count) / 3;
  const double built_fraction = std::min(1.0, 5 * options.feature_fraction);
  const double penalty = options.row_fraction < 1 ? estimate_sampling_penalty(shape.row_count) : 1;
  const double row_seconds = 7e-10 * penalty * pass_count *
                             (sample_size * shape.get_column_count() * built_fraction + 8 * shape.row_count);
  const double bin_seconds =
      0.8e-9 * built_fraction + (options.has_random_thresholds ? 1.2e-9 : 1.6e-9) * options.feature_fraction;
  return {.seconds = shape.output_count * (row_seconds + leaf_count * (2e-6 + bin_seconds * bin_count)),
          .bytes = shape.row_count * (shape.get_column_count() + 42) +
                   std::min(16 * bin_count * leaf_count, 5e7 + 32 * bin_count)};
}

CostEstimate estimate_symmetric_cost(const BinnedShape& shape, const TreeOptions& options) {
  const auto depth = static_cast<double>(options.get_symmetric_depth());
  const double slots_per_column =
      options.has_random_thresholds
          ? std::min<double>(shape.bin_count, get_random_slot_count(shape.row_count))
          : shape.bin_count;
  const double column_count = options.feature_fraction * shape.get_column_count();
  const double slot_count =
      options.feature_fraction * (shape.numeric_count * slots_per_column + shape.level_count +
                                  slot_padding * shape.categorical_column_count);
  const double group_count =
      std::ceil(std::max(column_count / max_group_columns, slot_count / max_group_slots));
  const double read_count = shape.row_count * options.row_fraction * (1 + 0.3 * (depth - 1));
  const double histogram_seconds = 9e-10 * read_count * (column_count + 3 * group_count);
  const double row_seconds =
      1e-9 * shape.row_count * (0.7 * depth + 2 * group_count + 6 * shape.output_count);
  const double sum_count = slot_count * std::exp2(depth);
  return {.seconds = 1e-5 + estimate_sampling_penalty(shape.row_count) * (histogram_seconds + row_seconds) +
                     2.5e-9 * sum_count,
          .bytes = shape.row_count * (8 * group_count + (shape.output_count > 1 ? 46 : 30)) + 4 * sum_count};
}

CostEstimate estimate_round_cost(const BinnedShape& shape, const BoostingOptions& options,
                                 const Params& params) {
  CostEstimate cost = options.is_symmetric ? estimate_symmetric_cost(shape, options.tree)
                                           : estimate_leafwise_cost(shape, options.tree, params);
  // A line search selects a quantile in every leaf.
  if (options.loss == "absolute_error" || options.loss == "quantile")
    cost.seconds += 1.5e-8 * shape.row_count;
  return cost;
}

}  // namespace

double estimate_round_seconds(const Dataset& data, double row_count, const Params& params) {
  const BoostingOptions options = parse_boosting_options(params, data.schema);
  return estimate_round_cost(estimate_shape(data, row_count, options.binning), options, params).seconds;
}

CostEstimate estimate_boosting_cost(const Dataset& data, const SplitPlan& plan,
                                    std::span<const Params> candidates) {
  const double row_count = plan.get_mean_training_size();
  double seconds =
      5e-9 * candidates.size() * (data.get_row_count() - row_count) * data.schema.get_output_count();
  double bytes = 0;
  std::set<BinningOptions> binnings;
  for (const auto& group : group_candidates_ignoring(candidates, {"max_iter"})) {
    double round_count = 0;
    for (const std::size_t index : group)
      round_count = std::max(round_count, candidates[index].get_number("max_iter"));
    const BoostingOptions options = parse_boosting_options(candidates[group.front()], data.schema);
    const BinnedShape shape = estimate_shape(data, row_count, options.binning);
    const CostEstimate round = estimate_round_cost(shape, options, candidates[group.front()]);
    seconds += round_count * round.seconds;
    const bool is_encoded = options.binning.target_encoding.has_value();
    if (binnings.insert(options.binning).second)
      seconds += (is_encoded ? 6e-8 : 4e-9) * data.get_row_count() * shape.get_column_count();
    const double row_bytes = (is_encoded ? 13 : 1) * shape.get_column_count() + 18 + 16 * shape.output_count;
    bytes = std::max(bytes, round.bytes + row_count * row_bytes);
  }
  return {.seconds = estimate_sorting_seconds(data) + seconds * plan.get_split_count(),
          .bytes = 4.0 * data.get_row_count() * data.schema.numeric_features.size() + 2 * bytes};
}

}  // namespace foldwise::trees
