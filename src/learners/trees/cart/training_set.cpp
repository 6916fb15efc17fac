#include "learners/trees/cart/training_set.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foldwise::trees {
namespace {

// A counting sort.
std::vector<Row> group_rows_by_class(const Dataset& data, Rows rows) {
  std::vector<std::size_t> offsets(data.schema.classes.size() + 1, 0);
  for (const Row row : rows) ++offsets[data.get_class(row) + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<Row> grouped(rows.size());
  for (const Row row : rows) grouped[offsets[data.get_class(row)]++] = row;
  return grouped;
}

std::vector<std::int32_t> pool_rare_levels(const Dataset& data, std::size_t category, Rows rows,
                                           std::size_t min_level_rows) {
  const CategoricalFeature& feature = data.schema.categorical_features[category];
  std::vector<std::uint32_t> counts(feature.get_code_count(), 0);
  for (const Row row : rows) ++counts[data.inputs.codes(row, category)];
  std::vector<std::int32_t> levels = make_indices<std::int32_t>(counts.size());
  for (std::int32_t& level : levels) {
    if (counts[level] < min_level_rows) level = feature.get_unknown_level();
  }
  return levels;
}

void validate_poisson_targets(const Dataset& data, Rows rows) {
  const auto [lowest, highest] = std::ranges::minmax(gather_elements(data.target, rows));
  if (lowest < 0 || highest <= 0)
    throw FitError("criterion=poisson requires a target with no negative value and a positive sum");
}

}  // namespace

TreeTrainingSet::TreeTrainingSet(const Dataset& dataset, const FeatureColumns& ranked_columns,
                                 Rows training_rows, const SplitSettings& split_settings,
                                 const FitContext& fit_context)
    : data(dataset),
      columns(ranked_columns),
      settings(split_settings),
      context(fit_context),
      rows(is_class_criterion(settings.criterion) ? group_rows_by_class(data, training_rows)
                                                  : std::vector(training_rows.begin(), training_rows.end())),
      weights(data.weights.empty() ? std::vector(data.get_row_count(), 1.0) : data.weights),
      weight_kind(data.weights.empty() ? WeightKind::row_counts : WeightKind::reals) {
  if (settings.criterion == Criterion::poisson) validate_poisson_targets(data, rows);
  for (std::size_t category = 0; category < data.schema.categorical_features.size(); ++category)
    pooled_levels.push_back(pool_rare_levels(data, category, rows, settings.min_level_rows));
  if (settings.criterion != Criterion::entropy) return;
  entropy_terms.resize(rows.size() + 1);
  for (std::size_t count = 1; count <= rows.size(); ++count) entropy_terms[count] = count * std::log(count);
}

void TreeTrainingSet::scale_class_weights(std::span<const double> factors) {
  for (const Row row : rows) weights[row] *= factors[data.get_class(row)];
  weight_kind = WeightKind::reals;
}

std::size_t TreeTrainingSet::get_size_in_bytes() const {
  return rows.size() * sizeof(Row) + (weights.size() + entropy_terms.size()) * sizeof(double);
}

std::vector<double> compute_balancing_factors(const Dataset& data, Rows rows,
                                              std::span<const double> weights) {
  std::vector<double> factors(data.schema.classes.size(), 0.0);
  for (const Row row : rows) factors[data.get_class(row)] += weights.empty() ? 1 : weights[row];
  const double mean_total = std::accumulate(factors.begin(), factors.end(), 0.0) /
                            static_cast<double>(factors.size() - std::ranges::count(factors, 0.0));
  for (double& factor : factors) factor = factor > 0 ? mean_total / factor : 0;
  return factors;
}

}  // namespace foldwise::trees
