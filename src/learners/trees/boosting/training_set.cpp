#include "learners/trees/boosting/training_set.h"

#include <algorithm>

namespace foldwise::trees {

std::size_t TrainingSet::get_size_in_bytes() const {
  const std::size_t size = columns.get_size_in_bytes() + Rows(rows).size_bytes() +
                           (targets.size() + weights.size()) * sizeof(double);
  if (transformer == nullptr) return size;
  return size + transformer->get_size_in_bytes() +
         rows.size() * (inputs.numeric_values.get_column_count() * sizeof(double) +
                        inputs.codes.get_column_count() * sizeof(std::int32_t));
}

TrainingSet make_training_set(const Dataset& data, const SortedColumns* sorted, std::vector<Row> rows,
                              const BinningOptions& options, const FitContext& context) {
  if (options.target_encoding) {
    const auto [transformer, encoded] =
        fit_target_encoder(data, rows, *options.target_encoding, context.seed, context.progress);
    TrainingSet training = make_training_set(encoded, nullptr, make_indices(rows.size()),
                                             {options.max_bins, options.min_level_rows}, context);
    training.transformer = transformer;
    return training;
  }
  std::optional<SortedColumns> local_sorted;
  if (sorted == nullptr) sorted = &local_sorted.emplace(data.inputs, rows, context);
  const BinLimits limits{.max_numeric_bins = options.max_bins,
                         .max_categorical_bins = max_boosting_bins,
                         .min_level_rows = options.min_level_rows,
                         .max_categorical_columns = max_categorical_columns};
  return {.inputs = data.inputs,
          .rows = rows,
          .columns = {data, *sorted, rows, limits, context},
          .targets = gather_elements(data.target, rows),
          .weights = gather_elements(data.weights, data.weights.empty() ? Rows() : Rows(rows))};
}

std::vector<std::uint32_t> list_feature_columns(const BinnedColumns& columns) {
  std::vector<std::uint32_t> first_columns;
  for (std::uint32_t column = 0; column < columns.get_column_count(); ++column) {
    if (column == 0 || columns.get_bins(column).feature_index != columns.get_bins(column - 1).feature_index)
      first_columns.push_back(column);
  }
  first_columns.push_back(columns.get_column_count());
  return first_columns;
}

// Floyd's method, as in Random::sample_indices, but on flags: this runs for every node.
std::vector<std::uint32_t> sample_features(std::size_t feature_count, std::size_t sample_size,
                                           Random& random) {
  if (sample_size >= feature_count) return make_indices(feature_count);
  std::vector<std::uint32_t> features(feature_count, 0);
  for (std::size_t last = feature_count - sample_size; last < feature_count; ++last) {
    const std::size_t drawn = random.draw_below(last + 1);
    features[features[drawn] == 0 ? drawn : last] = 1;
  }
  std::size_t count = 0;
  for (std::uint32_t feature = 0; feature < feature_count; ++feature) {
    const std::uint32_t flag = features[feature];
    features[count] = feature;
    count += flag;
  }
  features.resize(count);
  return features;
}

}  // namespace foldwise::trees
