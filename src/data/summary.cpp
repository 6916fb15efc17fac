#include "data/summary.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "data/number_summaries.h"

namespace foldwise {
namespace {

void add_rows(const Dataset& data, Rows rows, FeatureSummary& summary) {
  add_numeric_summaries(data, rows, summary.numeric_features);
  for (const Row row : rows) {
    summary.weight += data.get_weight(row);
    for (std::size_t column = 0; column < summary.level_weights.size(); ++column) {
      summary.level_weights[column][data.inputs.codes(row, column)] += data.get_weight(row);
    }
  }
}

double compute_max_z_score(const NumericSummary& summary) {
  if (summary.is_constant()) return 0;
  return std::max(summary.max_value - summary.mean, summary.mean - summary.min_value) /
         std::sqrt(summary.scatter / summary.weight);
}

}  // namespace

void NumericSummary::merge(const NumericSummary& other) {
  has_missing = has_missing || other.has_missing;
  if (other.weight == 0) return;
  const double distance = other.mean - mean;
  const double fraction = other.weight / (weight + other.weight);
  scatter += other.scatter + weight * fraction * distance * distance;
  mean += fraction * distance;
  weight += other.weight;
  min_value = std::min(min_value, other.min_value);
  max_value = std::max(max_value, other.max_value);
}

FeatureSummary::FeatureSummary(const Schema& schema) : numeric_features(schema.numeric_features.size()) {
  for (const CategoricalFeature& category : schema.categorical_features)
    level_weights.emplace_back(category.get_code_count(), 0.0);
}

void FeatureSummary::merge(const FeatureSummary& other) {
  weight += other.weight;
  for (std::size_t column = 0; column < numeric_features.size(); ++column)
    numeric_features[column].merge(other.numeric_features[column]);
  for (std::size_t column = 0; column < level_weights.size(); ++column) {
    std::ranges::transform(level_weights[column], other.level_weights[column], level_weights[column].begin(),
                           std::plus());
  }
}

FeatureSummary summarize_features(const Dataset& data, Rows rows) {
  constexpr std::size_t max_parts = 16;
  const std::size_t block_size = std::max<std::size_t>(4096, divide_round_up(rows.size(), max_parts));
  std::vector<FeatureSummary> parts;
  while (parts.empty() || parts.size() * block_size < rows.size()) parts.emplace_back(data.schema);
  parallel_for_blocks(rows.size(), block_size, [&](std::size_t begin, std::size_t end) {
    add_rows(data, rows.subspan(begin, end - begin), parts[begin / block_size]);
  });
  for (std::size_t part = 1; part < parts.size(); ++part) parts[0].merge(parts[part]);
  return std::move(parts[0]);
}

std::optional<HeavyTail> find_heaviest_tail(const Dataset& data) {
  if (data.schema.numeric_features.empty()) return std::nullopt;
  const std::vector<NumericSummary> summaries =
      summarize_features(data, make_indices(data.get_row_count())).numeric_features;
  const auto heaviest = std::ranges::max_element(summaries, {}, compute_max_z_score);
  const double max_z_score = compute_max_z_score(*heaviest);
  // The furthest of n normal values lies a little under sqrt(2 log n) deviations out.
  if (max_z_score <= 0.5 + std::sqrt(2 * std::log(data.get_row_count() * summaries.size())))
    return std::nullopt;
  return HeavyTail{static_cast<std::size_t>(heaviest - summaries.begin()), max_z_score};
}

}  // namespace foldwise
