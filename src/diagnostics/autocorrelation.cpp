#include "diagnostics/autocorrelation.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace foldwise {
namespace {

constexpr std::size_t min_autocorrelation_rows = 20;
constexpr std::size_t max_autocorrelation_rows = 8000;
constexpr std::size_t sampled_series_count = 200;

// A label for each pair of labels that occurs, ascending by `outer` and then by `inner`.
Labels cross_labels(const Labels& outer, const Labels& inner) {
  std::vector<double> keys(outer.by_row.size());
  for (std::size_t row = 0; row < keys.size(); ++row)
    keys[row] = static_cast<double>(outer.by_row[row]) * inner.count + inner.by_row[row];
  return label_by_value(std::move(keys));
}

Labels make_constant_labels(std::size_t rows) { return {std::vector<std::uint32_t>(rows, 0), 1}; }

ResidualAutocorrelation compute_lag1_autocorrelation(std::span<const double> errors, const Labels& series,
                                                     const Labels& time_labels) {
  const Labels periods = cross_labels(series, time_labels);
  const std::vector<double> sizes = count_rows_per_label(periods);
  std::vector<double> means(periods.count, 0.0);
  std::vector<std::uint32_t> period_series(periods.count);
  for (std::size_t row = 0; row < errors.size(); ++row) {
    means[periods.by_row[row]] += errors[row] / sizes[periods.by_row[row]];
    period_series[periods.by_row[row]] = series.by_row[row];
  }
  std::vector<double> products;
  for (std::size_t period = 1; period < periods.count; ++period) {
    if (period_series[period] == period_series[period - 1])
      products.push_back(means[period] * means[period - 1]);
  }
  const double sum = std::accumulate(products.begin(), products.end(), 0.0);
  if (sum <= 0) return {};
  const double significance = sum / std::sqrt(compute_dot_product(products, products));
  const double correlation =
      std::min(1.0, sum / products.size() / (compute_dot_product(errors, errors) / errors.size()));
  if (significance >= 3.5 && correlation >= 0.2) return {Evidence::clear, correlation};
  return {significance >= 3 && correlation >= 0.05 ? Evidence::weak : Evidence::none, correlation};
}

ResidualAutocorrelation select_stronger_autocorrelation(const ResidualAutocorrelation& a,
                                                        const ResidualAutocorrelation& b) {
  return std::tie(a.evidence, a.correlation) < std::tie(b.evidence, b.correlation) ? b : a;
}

ResidualAutocorrelation measure_on_rows(Rows rows, const TimeStructure& time_structure,
                                        const DiagnosticModel& diagnostic_model) {
  if (rows.size() < min_autocorrelation_rows) return {};
  const FitContext& context = diagnostic_model.get_context();
  const Dataset data = diagnostic_model.extract_dataset(rows);
  const Labels series = time_structure.get_series_labels(rows);
  // If nearly every series has a constant target, a split by time would leak it.
  if (cross_labels(series, label_by_value(data.target)).count <= 1.2 * series.count) return {};
  Matrix residuals =
      compute_winsorized_residuals(data, make_diagnostic_splits(rows.size(), context), context);
  const Labels time_labels = label_by_value(gather_elements(time_structure.times, rows));
  ResidualAutocorrelation found;
  for (std::size_t response = 0; response < residuals.get_row_count(); ++response) {
    const std::span<double> errors = residuals.get_row(response);
    for (const ColumnView& effect : time_structure.fixed_effects)
      subtract_label_means(errors, label_by_value(gather_elements(effect, rows)));
    subtract_label_means(errors, series);
    found = select_stronger_autocorrelation(found, compute_lag1_autocorrelation(errors, series, time_labels));
    if (series.count > 1)
      found = select_stronger_autocorrelation(
          found, compute_lag1_autocorrelation(errors, make_constant_labels(rows.size()), time_labels));
  }
  return found;
}

// The latest consecutive rows of a sample of the series.
std::vector<Row> select_latest_window(std::vector<Row> rows, const TimeStructure& time_structure,
                                      const FitContext& context) {
  if (time_structure.series)
    rows = find_matching_rows(sample_rows(rows, sampled_series_count, context), rows, *time_structure.series);
  if (rows.size() <= max_autocorrelation_rows) return rows;
  std::ranges::nth_element(rows, rows.begin() + max_autocorrelation_rows, std::greater(),
                           [&](Row row) { return std::pair(time_structure.times[row], row); });
  rows.resize(max_autocorrelation_rows);
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

std::vector<Row> TimeStructure::select_rows_with_time(Rows pool) const {
  std::vector<Row> rows(pool.begin(), pool.end());
  std::erase_if(rows, [&](Row row) { return std::isnan(times[row]); });
  return rows;
}

Labels TimeStructure::get_series_labels(Rows rows) const {
  return series ? label_by_value(gather_elements(*series, rows)) : make_constant_labels(rows.size());
}

ResidualAutocorrelation measure_autocorrelation(const TimeStructure& time_structure, Rows pool,
                                                const DiagnosticModel& diagnostic_model) {
  std::vector<Row> rows = time_structure.select_rows_with_time(pool);
  // A random sample detects slow variation, and a contiguous window fast variation.
  const ResidualAutocorrelation slow =
      measure_on_rows(sample_rows(rows, max_autocorrelation_rows, diagnostic_model.get_context()),
                      time_structure, diagnostic_model);
  if (rows.size() <= max_autocorrelation_rows || slow.evidence == Evidence::clear) return slow;
  return select_stronger_autocorrelation(
      slow,
      measure_on_rows(select_latest_window(std::move(rows), time_structure, diagnostic_model.get_context()),
                      time_structure, diagnostic_model));
}

double score_series_column(const LevelSample& sample, const ColumnView& times) {
  if (sample.levels.count < 2 || sample.non_singleton_fraction < 0.9) return 0;
  const Labels time_labels = label_by_value(gather_elements(times, sample.rows));
  const double rows = sample.rows.size();
  const double expected =
      count_same_label_pairs(sample.levels) * count_same_label_pairs(time_labels) / (rows * (rows - 1) / 2);
  return expected >= 10 && count_same_label_pairs(cross_labels(sample.levels, time_labels)) <= 0.03 * expected
             ? expected
             : 0;
}

}  // namespace foldwise
