#include "diagnostics/outliers.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/sorting.h"

namespace foldwise {
namespace {

constexpr std::size_t min_outlier_rows = 30;
constexpr std::size_t random_sample_size = 3000;
constexpr std::size_t extreme_row_count = 1000;

}  // namespace

std::optional<Outliers> find_outliers(const Dataset& data, const DiagnosticModel& diagnostic_model) {
  if (data.get_row_count() < min_outlier_rows) return std::nullopt;
  // A random sample would miss the outliers, so the most extreme targets are added to it.
  std::vector<Row> all = make_indices(data.get_row_count());
  const TargetMoments spread = compute_target_moments(data, all);
  const std::size_t extremes = std::min(extreme_row_count, all.size());
  std::ranges::partial_sort(all, all.begin() + extremes, std::greater(), [&](Row row) {
    return std::pair(std::abs(data.target[row] - spread.mean), row);
  });
  std::vector<Row> others(all.begin() + extremes, all.end());
  std::vector<Row> rows = sample_rows(others, random_sample_size, diagnostic_model.get_context());
  const std::size_t sampled = rows.size();
  rows.insert(rows.end(), all.begin(), all.begin() + extremes);

  const Matrix residuals = compute_cv_residuals(
      diagnostic_model.extract_dataset(rows),
      make_diagnostic_splits(rows.size(), diagnostic_model.get_context()), diagnostic_model.get_context());
  std::vector<double> losses(rows.size());
  double total = 0;
  double weight = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const double sampling_weight = index < sampled ? static_cast<double>(others.size()) / sampled : 1;
    losses[index] = data.get_weight(rows[index]) * residuals(0, index) * residuals(0, index);
    total += sampling_weight * losses[index];
    weight += sampling_weight * data.get_weight(rows[index]);
  }
  if (total <= 1e-6 * weight * spread.standard_deviation * spread.standard_deviation) return std::nullopt;

  Outliers outliers;
  const std::vector<Row> order = argsort(losses);
  for (const Row index :
       order | std::views::reverse | std::views::take(divide_round_up(data.get_row_count(), 100))) {
    outliers.rows.push_back(rows[index]);
    outliers.fraction += losses[index] / total;
    if (outliers.fraction > 0.5) return outliers;
  }
  return std::nullopt;
}

}  // namespace foldwise
