#include "api/explanation/segmentation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/sorting.h"
#include "core/string_format.h"
#include "io/dates.h"
#include "split/time_plan.h"

namespace foldwise {
namespace {

constexpr std::string_view missing_value_name = "(missing)";

// Ascending, without NaN.
std::vector<double> sort_present_values(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return gather_elements(values, argsort(values));
}

std::vector<double> remove_repeats(std::vector<double> sorted) {
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return sorted;
}

// Whole numbers that each have many rows are codes, such as those of stores.
bool is_continuous(const std::vector<double>& sorted) {
  constexpr std::size_t max_discrete_count = 100;
  constexpr std::size_t min_rows_per_code = 20;
  const std::vector<double> distinct = remove_repeats(sorted);
  if (distinct.size() <= max_discrete_count) return false;
  return distinct.size() * min_rows_per_code > sorted.size() ||
         std::ranges::any_of(distinct, [](double value) { return value != std::floor(value); });
}

// Each value is labelled with the first of `upper_bounds` that is not below it, and NaN with their count.
Labels label_by_upper_bound(std::span<const double> values, std::span<const double> upper_bounds) {
  Labels labels{.count = upper_bounds.size() + 1};
  labels.by_row.reserve(values.size());
  for (const double value : values) {
    labels.by_row.push_back(std::isnan(value)
                                ? upper_bounds.size()
                                : std::ranges::lower_bound(upper_bounds, value) - upper_bounds.begin());
  }
  return labels;
}

Segmentation segment_by_quintile(const Column& column, std::span<const double> values,
                                 const std::vector<double>& sorted) {
  constexpr std::size_t range_count = 5;
  const auto format_value = [&](double value) {
    if (column.kind == ColumnKind::date) return format_date(value);
    return std::abs(value) < 1e5 ? fmt::format("{:.6g}", value) : format_significant(value, 6);
  };
  Segmentation segmentation{.column = column.name};
  std::vector<double> upper_bounds;
  for (std::size_t range = 1, first = 0; range <= range_count; ++range) {
    const std::size_t last = sorted.size() * range / range_count - 1;
    if (last < first) continue;
    upper_bounds.push_back(sorted[last]);
    segmentation.values.push_back(
        sorted[first] == sorted[last]
            ? format_value(sorted[last])
            : fmt::format("{} to {}", format_value(sorted[first]), format_value(sorted[last])));
    first = std::ranges::upper_bound(sorted, sorted[last]) - sorted.begin();
  }
  segmentation.values.emplace_back(missing_value_name);
  segmentation.labels = label_by_upper_bound(values, upper_bounds);
  return segmentation;
}

// Codes outside `levels` are missing values.
Segmentation segment_by_codes(std::string column, std::vector<std::string> levels,
                              std::span<const std::int32_t> codes) {
  Labels labels{.count = levels.size() + 1};
  labels.by_row.reserve(codes.size());
  for (const std::size_t code : codes) labels.by_row.push_back(std::min(code, levels.size()));
  levels.emplace_back(missing_value_name);
  return {std::move(column), std::move(labels), std::move(levels)};
}

// A level that only a later table has is not a missing value.
Segmentation segment_by_feature_codes(const CategoricalFeature& feature,
                                      std::span<const std::int32_t> codes) {
  Segmentation segmentation{
      feature.name, {{codes.begin(), codes.end()}, feature.get_code_count()}, feature.levels};
  segmentation.values.emplace_back(missing_value_name);
  segmentation.values.emplace_back("(unseen)");
  return segmentation;
}

// Ascending. Empty if there are more than `max_count`.
std::vector<double> find_few_distinct_values(ConstMatrixView values, std::size_t column,
                                             std::size_t max_count) {
  std::vector<double> distinct;
  for (std::size_t row = 0; row < values.get_row_count(); ++row) {
    const double value = values(row, column);
    if (std::isnan(value) || std::ranges::contains(distinct, value)) continue;
    if (distinct.size() == max_count) return {};
    distinct.push_back(value);
  }
  std::ranges::sort(distinct);
  return distinct;
}

}  // namespace

Segmentation segment_by_column(const Column& column, Rows table_rows) {
  if (column.kind != ColumnKind::category) {
    const std::vector<double> values = gather_elements(column.get_local_times(), table_rows);
    const std::vector<double> sorted = sort_present_values(values);
    if (is_continuous(sorted)) return segment_by_quintile(column, values, sorted);
  }
  Column category = column.as_category();
  return segment_by_codes(column.name, std::move(category.levels),
                          gather_elements(category.codes, table_rows));
}

std::vector<DiscreteFeature> find_discrete_features(const Dataset& data) {
  constexpr std::size_t max_distinct_count = 12;
  constexpr std::size_t max_feature_count = 200;
  const Schema& schema = data.schema;
  std::vector<DiscreteFeature> features;
  for (std::size_t index = 0; index < std::min(schema.categorical_features.size(), max_feature_count);
       ++index)
    features.push_back({.is_categorical = true, .index = index});
  for (std::size_t index = 0; index < schema.numeric_features.size() && features.size() < max_feature_count;
       ++index) {
    if (schema.numeric_features[index].derivation != Derivation::value) continue;
    std::vector<double> distinct =
        find_few_distinct_values(data.inputs.numeric_values, index, max_distinct_count);
    if (distinct.size() > 1) features.push_back({.index = index, .distinct_values = std::move(distinct)});
  }
  return features;
}

Segmentation segment_by_feature(const Dataset& data, const DiscreteFeature& feature, Rows rows) {
  if (feature.is_categorical) {
    std::vector<std::int32_t> codes(rows.size());
    std::ranges::transform(rows, codes.begin(),
                           [&](Row row) { return data.inputs.codes(row, feature.index); });
    return segment_by_feature_codes(data.schema.categorical_features[feature.index], codes);
  }
  std::vector<double> values(rows.size());
  std::ranges::transform(rows, values.begin(),
                         [&](Row row) { return data.inputs.numeric_values(row, feature.index); });
  Segmentation segmentation{data.schema.numeric_features[feature.index].column,
                            label_by_upper_bound(values, feature.distinct_values)};
  for (const double value : feature.distinct_values) segmentation.values.push_back(format_shortest(value));
  segmentation.values.emplace_back(missing_value_name);
  return segmentation;
}

Segmentation segment_by_series(const Dataset& data) {
  return segment_by_feature_codes(data.schema.series, data.inputs.series);
}

Segmentation segment_by_steps_ahead(const CrossValidationProblem& problem) {
  constexpr std::size_t max_single_steps = 31;
  constexpr std::size_t range_count = 10;
  const SplitPlan& plan = problem.plan;
  const std::span<const double> times = problem.dataset.data.inputs.times;
  const std::vector<double> timestamps = remove_repeats(sort_present_values({times.begin(), times.end()}));
  const auto find_timestamp = [&](double time) {
    return std::ranges::lower_bound(timestamps, time) - timestamps.begin();
  };

  std::vector<std::uint32_t> steps(times.size(), no_block);
  std::uint32_t first_step = no_block;
  std::uint32_t last_step = 0;
  for (std::size_t index = 0; index < plan.get_split_count(); ++index) {
    const Split split = plan.get_split(index);
    const Rows last_block =
        plan.get_partitions()[split.partition].get_block_rows(split.training.back().last - 1);
    const auto origin = find_timestamp(std::ranges::max(gather_elements(times, last_block)));
    for (const Row row : plan.get_held_out_rows(index)) {
      steps[row] = find_timestamp(times[row]) - origin;
      first_step = std::min(first_step, steps[row]);
      last_step = std::max(last_step, steps[row]);
    }
  }
  const std::size_t step_count = last_step - first_step + 1;
  const std::size_t width = step_count <= max_single_steps ? 1 : divide_round_up(step_count, range_count);
  Segmentation segmentation{.column = "steps ahead"};
  for (std::size_t first = first_step; first <= last_step; first += width) {
    const std::size_t last = std::min<std::size_t>(first + width - 1, last_step);
    segmentation.values.push_back(first == last ? std::to_string(first)
                                                : fmt::format("{} to {}", first, last));
  }
  for (std::uint32_t& step : steps) {
    if (step != no_block) step = (step - first_step) / width;
  }
  segmentation.labels = {std::move(steps), segmentation.values.size()};
  return segmentation;
}

Labels assign_periods(const CrossValidationProblem& problem, Rows rows) {
  constexpr std::size_t min_period_count = 5;
  constexpr std::size_t max_period_count = 10;
  const SplitPlan& plan = problem.plan;
  Labels spans;
  std::size_t period_count = min_period_count;
  if (plan.get_kind() == PlanKind::time && plan.get_split_count() >= min_period_count) {
    std::vector<std::uint32_t> split_by_row(problem.dataset.get_row_count(), 0);
    for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
      for (const Row row : plan.get_held_out_rows(split)) split_by_row[row] = split;
    }
    spans = {gather_elements(split_by_row, rows), plan.get_split_count()};
    period_count = max_period_count;
  } else {
    spans = make_time_clusters(gather_elements(problem.dataset.data.inputs.times, rows));
  }
  period_count = std::min(period_count, spans.count);
  for (std::uint32_t& span : spans.by_row) span = span * period_count / spans.count;
  return {std::move(spans.by_row), period_count};
}

}  // namespace foldwise
