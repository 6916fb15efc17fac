#include "diagnostics/groups.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/sorting.h"
#include "diagnostics/identifiers.h"

namespace foldwise {
namespace {

constexpr std::size_t min_levels = 8;
constexpr std::size_t min_clear_levels = 20;
constexpr double clear_correlation = 0.5;
constexpr double weak_correlation = 0.1;
constexpr double min_significance = 4;
constexpr double max_smoothness = 0.5;

// Counts of the features that distinguish levels.
struct GroupFeatureCounts {
  std::size_t constant = 0;
  // Includes the constant ones.
  std::size_t clustered = 0;
};

// One column per feature: its numeric values, or an indicator of the first row's level.
std::vector<std::vector<double>> extract_feature_columns(const Dataset& data) {
  const std::vector<Row> rows = make_indices(data.get_row_count());
  std::vector<std::vector<double>> features;
  features.reserve(data.schema.get_feature_count());
  for (std::size_t feature = 0; feature < data.schema.numeric_features.size(); ++feature)
    features.push_back(get_numeric_values(data, feature, rows));
  for (std::size_t feature = 0; feature < data.schema.categorical_features.size(); ++feature) {
    std::vector<double>& values = features.emplace_back();
    for (const Row row : rows)
      values.push_back(data.inputs.codes(row, feature) == data.inputs.codes(0, feature) ? 1 : 0);
  }
  return features;
}

GroupFeatureCounts count_group_features(const Dataset& data, const Labels& levels, bool is_number) {
  GroupFeatureCounts feature_counts;
  for (std::vector<double>& values : extract_feature_columns(data)) {
    standardize_values(values);
    const IntraclassStatistics clustering = compute_icc(values, levels);
    // A feature that varies smoothly with a numeric column is no evidence of groups.
    if (clustering.significance < min_significance || (is_number && clustering.smoothness > max_smoothness))
      continue;
    feature_counts.constant += clustering.correlation > 0.999 ? 1 : 0;
    feature_counts.clustered += clustering.correlation >= clear_correlation ? 1 : 0;
  }
  return feature_counts;
}

IntraclassStatistics compute_residual_icc(const Dataset& data, const Labels& levels,
                                          const FitContext& context) {
  const Matrix residuals = compute_winsorized_residuals(
      data, make_diagnostic_splits(data.get_row_count(), context, levels), context);
  IntraclassStatistics strongest;
  for (std::size_t response = 0; response < residuals.get_row_count(); ++response) {
    const IntraclassStatistics clustering = compute_icc(residuals.get_row(response), levels);
    if (clustering.significance > strongest.significance) strongest = clustering;
  }
  return strongest;
}

// Whether the level means of `values` correlate with the order of the levels, by `min_z_score` or more.
bool has_trend(std::vector<double> values, const Labels& levels, double min_z_score) {
  constexpr double min_correlation = 0.3;
  standardize_values(values);
  const std::vector<double> sizes = count_rows_per_label(levels);
  std::vector<double> means(levels.count, 0.0);
  for (std::size_t row = 0; row < values.size(); ++row)
    means[levels.by_row[row]] += values[row] / sizes[levels.by_row[row]];
  std::vector<double> ranks = make_indices<double>(levels.count);
  standardize_values(means);
  standardize_values(ranks);
  const double correlation = std::abs(compute_dot_product(means, ranks)) / levels.count;
  return correlation > min_correlation && correlation * std::sqrt(levels.count - 1.0) > min_z_score;
}

bool has_any_trend(const Dataset& data, const Labels& levels) {
  return has_trend(data.target, levels, 3) ||
         std::ranges::any_of(extract_feature_columns(data),
                             [&](const std::vector<double>& values) { return has_trend(values, levels, 4); });
}

bool is_named_like_quantity(const Column& column) {
  constexpr auto quantity_words = std::to_array<std::string_view>(
      {"age",        "amount",      "area",         "capacity", "cc",     "cost",     "count",
       "depth",      "diameter",    "displacement", "distance", "dose",   "duration", "height",
       "horsepower", "hp",          "income",       "length",   "mass",   "mileage",  "power",
       "pressure",   "price",       "quantity",     "rate",     "salary", "score",    "size",
       "speed",      "temperature", "tenure",       "volume",   "weight", "width",    "years"});
  const std::vector<std::string> words = split_name(column.name);
  return !is_named_like_identifier(column) && !std::ranges::contains(words, "code") &&
         std::ranges::find_first_of(words, quantity_words) != words.end();
}

// The strongest evidence of groups that the values of an integer column allow: none for a quantity, clear for
// a code, and weak if they could be either. `is_trending` says that other columns follow its order.
Evidence get_max_evidence(const Column& column, bool is_trending, bool has_adjacent_rows) {
  std::vector<double> values = gather_elements(column.numbers, make_indices(column.size()));
  std::erase_if(values, [](double value) { return std::isnan(value); });
  values = gather_elements(values, argsort(values));
  values.erase(std::unique(values.begin(), values.end()), values.end());
  double min_step = INFINITY;
  for (std::size_t index = 1; index < values.size(); ++index)
    min_step = std::min(min_step, values[index] - values[index - 1]);
  const double first = values.front();
  const bool is_evenly_spaced = values.size() >= 0.6 * ((values.back() - first) / min_step + 1);

  // Serial numbers start at 0, 1, 101 and so on. They are often assigned class by class, which is a trend.
  const bool is_year = first >= 1900 && values.back() <= 2100;
  const bool has_serial_start = first >= 0 && std::fmod(first, 100) <= 1 && !is_year;
  if (is_evenly_spaced && min_step == 1 && (has_serial_start || has_adjacent_rows)) return Evidence::clear;
  if (is_trending) return Evidence::none;
  constexpr double min_long_code = 1000;
  return is_evenly_spaced || has_adjacent_rows || values[values.size() / 2] >= min_long_code ? Evidence::clear
                                                                                             : Evidence::weak;
}

}  // namespace

bool is_named_like_group(const Column& column) {
  return (!column.is_unnamed && is_named_like_identifier(column)) ||
         is_named_with(column, {"id", "subject", "patient", "participant", "person", "user", "customer",
                                "client", "device", "session", "speaker", "household", "account"});
}

bool is_contiguous(const Labels& levels) {
  double changes = 0;
  for (std::size_t row = 1; row < levels.by_row.size(); ++row)
    changes += levels.by_row[row] != levels.by_row[row - 1] ? 1 : 0;
  const double rows = levels.by_row.size();
  const double min_changes = levels.count - 1.0;
  const double expected_changes = rows - 1 - 2 * count_same_label_pairs(levels) / rows;
  return changes - min_changes < 0.1 * (expected_changes - min_changes);
}

GroupEvidence assess_grouping(const Column& column, const LevelSample& sample,
                              const DiagnosticModel& diagnostic_model) {
  const Labels& levels = sample.levels;
  if (levels.count < min_levels || sample.non_singleton_fraction < 0.25) return {};
  if (column.kind == ColumnKind::number && is_named_like_quantity(column)) return {};
  const Dataset data = diagnostic_model.extract_dataset(sample.rows, column.name);
  const bool is_number = column.kind != ColumnKind::category;
  const bool is_named = is_named_like_group(column);
  const bool has_adjacent_rows = is_contiguous(levels);
  const GroupFeatureCounts feature_counts = count_group_features(data, levels, is_number);
  if (!is_named && !has_adjacent_rows && feature_counts.clustered == 0) return {};

  const IntraclassStatistics errors = compute_residual_icc(data, levels, diagnostic_model.get_context());
  if (errors.significance < min_significance || errors.correlation < weak_correlation) return {};
  // Codes are often assigned class by class, so smooth residuals alone do not imply a quantity.
  if (is_number && errors.smoothness > max_smoothness && !is_named && feature_counts.clustered < 2) return {};

  const Evidence max_evidence =
      column.kind == ColumnKind::number && !is_named
          ? get_max_evidence(column, errors.smoothness > max_smoothness || has_any_trend(data, levels),
                             has_adjacent_rows)
          : Evidence::clear;
  if (max_evidence == Evidence::none) return {};

  const bool has_group_features =
      feature_counts.constant > 0 || feature_counts.clustered >= (is_named ? 1 : 2);
  const bool has_two_signs =
      std::ranges::count(std::array{is_named, has_adjacent_rows, has_group_features}, true) >= 2;
  // Two indicators of grouping halve the required correlation, which is always lower in classification.
  const bool is_convincing = errors.correlation >= clear_correlation / (has_two_signs ? 2 : 1);
  if (levels.count < min_clear_levels) {
    // So few levels are more often an ordinary category, in a file that is sorted by it.
    const bool is_likely = max_evidence == Evidence::clear && (is_named || has_group_features) &&
                           errors.correlation >= clear_correlation / 2;
    return {is_likely ? Evidence::weak : Evidence::none, errors.correlation};
  }
  const bool is_clear =
      is_convincing && (has_adjacent_rows || has_group_features) && sample.non_singleton_fraction >= 0.5;
  return {is_clear ? max_evidence : Evidence::weak, errors.correlation};
}

}  // namespace foldwise
