#include "diagnostics/change_point.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/random.h"
#include "core/sorting.h"
#include "inference/distributions.h"

namespace foldwise {
namespace {

constexpr std::size_t max_change_point_rows = 6000;
constexpr std::size_t min_blocks = 15;
constexpr std::size_t max_blocks = 60;
constexpr std::size_t rows_per_block = 4;
constexpr double change_point_false_alarm_rate = 0.005;
// In standard deviations of one row's value.
constexpr double min_concept_shift = 0.25;
constexpr double min_feature_shift = 0.5;

struct MeanShift {
  // The first row after the shift.
  std::size_t index = 0;
  double size = 0;
  double significance = 0;
};

// The best single mean shift in `values`, which have mean zero, at least a tenth from either end.
MeanShift find_best_shift(std::span<const double> values) {
  const double count = values.size();
  MeanShift best;
  double best_gain = 0;
  double sum = 0;
  for (std::size_t index = 1; index < values.size(); ++index) {
    sum += values[index - 1];
    const double balance = index * (count - index) / count;
    if (index < count / 10 || index > count * 9 / 10 || sum * sum / balance <= best_gain) continue;
    best_gain = sum * sum / balance;
    best = {index, std::abs(sum) / balance};
  }
  return best;
}

MeanShift test_mean_shift(std::vector<double> values, std::size_t blocks) {
  standardize_values(values);
  std::vector<double> means(blocks, 0.0);
  for (std::size_t row = 0; row < values.size(); ++row) means[row * blocks / values.size()] += values[row];
  const MeanShift among_blocks = find_best_shift(means);
  if (among_blocks.index == 0) return {};

  Labels sides{std::vector<std::uint32_t>(blocks, 1), 2};
  std::fill_n(sides.by_row.begin(), among_blocks.index, 0);
  subtract_label_means(means, sides);
  const double scatter = std::max(compute_dot_product(means, means), 1e-12);
  const double lagged =
      std::clamp(compute_dot_product(std::span(means).subspan(1), means) / scatter, 0.0, 0.95);
  const double variance = scatter / (blocks - 2.0) * (1 + lagged) / (1 - lagged);
  const double balance = among_blocks.index * (1 - static_cast<double>(among_blocks.index) / blocks);
  MeanShift step = find_best_shift(values);
  step.significance = among_blocks.size * std::sqrt(balance / variance);
  return step;
}

// Rows of equal time are shuffled, so that a file sorted within each day shows no false shift.
std::vector<Row> sample_in_time_order(const TimeStructure& time_structure, Rows pool,
                                      const FitContext& context) {
  std::vector<Row> rows =
      sample_rows(time_structure.select_rows_with_time(pool), max_change_point_rows, context);
  Random(context.seed, "order of ties").shuffle(rows);
  return gather_elements(rows, argsort(gather_elements(time_structure.times, rows)));
}

// Predicts the latest third of the rows from `index` on twice: trained with and without the rows before
// `index`.
void evaluate_recent_window(const Dataset& data, std::size_t index, const FitContext& context,
                            ChangePoint& change) {
  constexpr std::size_t min_held_out = 8;
  const std::size_t held_out = (data.get_row_count() - index) / 3;
  if (held_out < min_held_out) return;
  Labels periods{std::vector<std::uint32_t>(data.get_row_count(), 2), 3};
  std::fill_n(periods.by_row.begin(), data.get_row_count() - held_out, 1);
  std::fill_n(periods.by_row.begin(), index, 0);
  const auto compute_losses = [&](std::uint32_t first) {
    SplitPlan plan(PlanKind::time, periods);
    plan.add_partition(periods);
    plan.add_split(std::array{BlockRange{first, 2}}, {2, 3});
    const Matrix residuals = compute_cv_residuals(data, plan, context);
    std::vector<double> losses(held_out, 0.0);
    for (std::size_t response = 0; response < residuals.get_row_count(); ++response) {
      const std::span<const double> errors = residuals.get_row(response).last(held_out);
      for (std::size_t row = 0; row < held_out; ++row) losses[row] += errors[row] * errors[row];
    }
    return losses;
  };
  std::vector<double> loss_reductions = compute_losses(0);
  const double full_history_loss = std::accumulate(loss_reductions.begin(), loss_reductions.end(), 0.0);
  std::ranges::transform(loss_reductions, compute_losses(1), loss_reductions.begin(), std::minus());
  const double total_reduction = std::accumulate(loss_reductions.begin(), loss_reductions.end(), 0.0);
  change.error_ratio = std::sqrt(std::max(0.0, 1 - total_reduction / full_history_loss));
  change.is_recent_window_better =
      change.error_ratio < 0.97 &&
      total_reduction > 2 * std::sqrt(compute_dot_product(loss_reductions, loss_reductions));
}

}  // namespace

std::optional<ChangePoint> find_change_point(const TimeStructure& time_structure, Rows pool,
                                             const DiagnosticModel& diagnostic_model) {
  const FitContext& context = diagnostic_model.get_context();
  const std::vector<Row> rows = sample_in_time_order(time_structure, pool, context);
  const std::size_t blocks = std::min(max_blocks, rows.size() / rows_per_block);
  if (blocks < min_blocks) return std::nullopt;
  const Dataset data = diagnostic_model.extract_dataset(rows, time_structure.times.column->name);
  const Labels series = time_structure.get_series_labels(rows);
  Matrix residuals =
      compute_winsorized_residuals(data, make_diagnostic_splits(rows.size(), context), context);
  for (std::size_t response = 0; response < residuals.get_row_count(); ++response)
    subtract_label_means(residuals.get_row(response), series);

  const std::size_t features = data.schema.numeric_features.size();
  const double tests = blocks * (residuals.get_row_count() + 1.0) * (features + 1);
  const double threshold =
      compute_student_quantile(1 - change_point_false_alarm_rate / (2 * tests), blocks - 2.0);
  MeanShift concept_shift{.significance = threshold};
  MeanShift feature_shift = concept_shift;
  const auto update_best_shift = [&](MeanShift& best, std::span<const double> values, double min_size) {
    const MeanShift step = test_mean_shift({values.begin(), values.end()}, blocks);
    const bool is_better = step.size >= min_size && step.significance > best.significance;
    if (is_better) best = step;
    return is_better;
  };
  ChangePoint change;
  for (std::size_t response = 0; response < residuals.get_row_count(); ++response)
    update_best_shift(concept_shift, residuals.get_row(response), min_concept_shift);
  for (std::size_t feature = 0; feature < features; ++feature) {
    std::vector<double> feature_values = get_numeric_values(data, feature, make_indices(rows.size()));
    standardize_values(feature_values);
    const NumericFeature& number = data.schema.numeric_features[feature];
    // A monotonically increasing feature, such as the year, is a proxy for time.
    const bool is_time_proxy =
        number.derivation != Derivation::value || std::ranges::is_sorted(feature_values);
    if (!is_time_proxy && update_best_shift(feature_shift, feature_values, min_feature_shift))
      change.feature = number.name;
    std::vector<double> products(feature_values.size());
    for (std::size_t response = 0; response < residuals.get_row_count(); ++response) {
      std::ranges::transform(feature_values, residuals.get_row(response), products.begin(),
                             std::multiplies());
      update_best_shift(concept_shift, products, min_concept_shift);
    }
  }

  if (concept_shift.index > 0) change.feature.clear();
  const std::size_t index = concept_shift.index > 0 ? concept_shift.index : feature_shift.index;
  if (index == 0) return std::nullopt;
  change.time = time_structure.times[rows[index]];
  evaluate_recent_window(data, index, context, change);
  return change;
}

}  // namespace foldwise
