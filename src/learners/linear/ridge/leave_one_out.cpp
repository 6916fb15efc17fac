#include "learners/linear/ridge/leave_one_out.h"

#include <algorithm>
#include <cmath>

#include "core/eigen.h"
#include "core/products.h"

namespace foldwise::linear {
namespace {

// Below this value, cancellation makes 1 - leverage too inaccurate.
constexpr double min_leverage_complement = 1e-3;

// Removes the `rows` whose `is_accurate` is 0, and their columns of `values`.
MatrixView keep_accurate_rows(std::span<const char> is_accurate, std::vector<Row>& rows, MatrixView values) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < is_accurate.size(); ++i) {
    if (!is_accurate[i]) continue;
    rows[kept] = rows[i];
    for (std::size_t k = 0; kept < i && k < values.get_row_count(); ++k) values(k, kept) = values(k, i);
    ++kept;
  }
  rows.resize(kept);
  return values.slice_columns(0, kept);
}

}  // namespace

// The factors that map a row's spectral coordinates to its fitted value, and their squares to its leverage.
// Row k is the part multiplied by alphas[k]; the last row is the value at alpha = 0.
struct LeaveOneOut::SpectralFilters {
  Matrix fitted;
  Matrix leverage;

  SpectralFilters(const Spectrum& spectrum, std::span<const double> alphas)
      : fitted(alphas.size() + 1, spectrum.values.size()),
        leverage(fitted.get_row_count(), fitted.get_column_count()) {
    for (std::size_t k = 0; k <= alphas.size(); ++k) {
      for (std::size_t j = 0; j < spectrum.values.size(); ++j) {
        leverage(k, j) = 1 / spectrum.values[j] / (k < alphas.size() ? spectrum.values[j] + alphas[k] : 1);
        fitted(k, j) = leverage(k, j) * spectrum.projected[j];
      }
    }
  }
};

bool LeaveOneOut::supports_request(const SweepInputs& sweep_inputs, const Design& design,
                                   const SweepRequest& request) {
  if (!sweep_inputs.plan.is_leave_one_out() || request.training_sink != nullptr) return false;
  const Rows rows = sweep_inputs.plan.get_partitions()[0].rows;
  if (!is_wide(design, rows.size())) return design.get_level_count() <= max_levels;
  // Correcting a wide table's rows one by one costs as much as their dual problems.
  return sweep_inputs.context.scaling == Scaling::none &&
         !has_missing_numeric(sweep_inputs.data.inputs, rows);
}

LeaveOneOut::LeaveOneOut(const SweepInputs& sweep_inputs, const Design& design, const Moments& moments)
    : sweep_inputs_(sweep_inputs) {
  decompose_moments(design, moments);
}

LeaveOneOut::LeaveOneOut(const SweepInputs& sweep_inputs, const Design& design)
    : sweep_inputs_(sweep_inputs) {
  const Dataset& data = sweep_inputs.data;
  const Rows rows = sweep_inputs.plan.get_partitions()[0].rows;
  if (!is_wide(design, rows.size())) {
    decompose_moments(design, compute_moments(data, design, rows));
    return;
  }
  columns_.emplace(design, design.summarize_rows(data, rows), sweep_inputs.context.scaling);
  target_mean_ = compute_target_moments(data, rows).mean;
  spectrum_ = compute_wide_spectrum(data, rows, *columns_, WeightedRows(data, *columns_, rows, target_mean_));
}

void LeaveOneOut::decompose_moments(const Design& design, const Moments& moments) {
  const Rows rows = sweep_inputs_.plan.get_partitions()[0].rows;
  const NormalEquations equations(design, moments, sweep_inputs_.context.scaling);
  columns_ = equations.columns;
  target_mean_ = equations.target_mean;
  spectrum_ = compute_spectrum(sweep_inputs_.data, rows, equations);
  if (columns_->numeric_count > 0 &&
      (moments.has_missing_values() || sweep_inputs_.context.scaling == Scaling::standard))
    correction_.emplace(equations, moments, spectrum_, sweep_inputs_.context.scaling);
  level_counts_.assign(design.get_slot_count(), 0);
  for (std::size_t category = 0; category < design.get_categorical_count(); ++category) {
    for (const Row row : rows) ++level_counts_[design.get_slot(sweep_inputs_.data.inputs, row, category)];
  }
}

bool LeaveOneOut::needs_correction(double alpha) const {
  return correction_ && (alpha > 0 || correction_->has_missing_values());
}

// Uses only the table's structure, because an outlier's computed leverage also rounds to one. The
// minimum-norm solution must not depend on the split's scaling. The formula divides by each eigenvalue twice,
// so the spectrum must be well conditioned.
bool LeaveOneOut::has_leverage_one(Row row) const {
  if (!spectrum_.is_well_conditioned()) return false;
  const Design& design = columns_->design;
  const bool norm_is_fixed = !correction_ && design.get_terms() == nullptr;
  if (norm_is_fixed && spectrum_.rank + 1 == sweep_inputs_.plan.get_split_count()) return true;
  if (level_counts_.empty() ||
      (!norm_is_fixed && spectrum_.rank + columns_->groups.size() < columns_->get_count()))
    return false;
  for (std::size_t category = 0; category < design.get_categorical_count(); ++category) {
    if (level_counts_[design.get_slot(sweep_inputs_.data.inputs, row, category)] == 1) return true;
  }
  return false;
}

void LeaveOneOut::predict(Rows rows, std::span<const double> alphas, const SpectralFilters& filters,
                          MatrixView values, std::span<char> is_accurate) const {
  const Dataset& data = sweep_inputs_.data;
  const std::size_t count = rows.size();
  Matrix encoded(count, columns_->get_count());
  columns_->encode_rows(data.inputs, rows, encoded);
  Matrix coordinates(spectrum_.values.size(), count);
  Matrix fitted(alphas.size() + 1, count);
  Matrix leverage(alphas.size() + 1, count);
  multiply_matrices(spectrum_.vectors, encoded, coordinates, Transpose::right);
  multiply_matrices(filters.fitted, coordinates, fitted);
  for (double& coordinate : coordinates.get_values()) coordinate *= coordinate;
  multiply_matrices(filters.leverage, coordinates, leverage);

  const LeftOutRows left_out(data, rows, columns_->weight, target_mean_);
  const auto kappa = as_eigen_vector(left_out.kappa).array();
  const auto rho = as_eigen_vector(left_out.rho).array();
  const Eigen::ArrayXd target = as_eigen_vector(left_out.target).array() + target_mean_;
  const Eigen::ArrayXd error =
      as_eigen_vector(left_out.target) - as_eigen_vector(fitted.get_row(alphas.size()));
  const Eigen::ArrayXd denominator = 1 - rho * as_eigen_vector(leverage.get_row(alphas.size())).array();
  std::vector<std::size_t> high_leverage_rows;
  for (std::size_t i = 0; i < count; ++i) {
    if (!(denominator[i] >= min_leverage_complement)) high_leverage_rows.push_back(i);
    // Downdating a row that holds almost all of the total weight would cause catastrophic cancellation.
    if (kappa[i] < 0 || kappa[i] > 1e3) is_accurate[i] = 0;
  }
  std::vector<std::size_t> corrected;
  for (std::size_t k = 0; k < alphas.size(); ++k) {
    const double alpha = alphas[k];
    if (needs_correction(alpha)) {
      corrected.push_back(k);
      continue;
    }
    as_eigen_vector(values.get_row(k)) =
        target - kappa * (error + alpha * as_eigen_vector(fitted.get_row(k)).array()) /
                     (denominator + alpha * rho * as_eigen_vector(leverage.get_row(k)).array());
    for (const std::size_t i : high_leverage_rows) {
      if (has_leverage_one(rows[i])) {
        values(k, i) = target[i] - kappa[i] * fitted(k, i) / (rho[i] * leverage(k, i));
      } else if (!(denominator[i] + alpha * rho[i] * leverage(k, i) >= min_leverage_complement)) {
        is_accurate[i] = 0;
      }
    }
  }
  if (!corrected.empty()) correction_->predict(encoded, left_out, alphas, corrected, values, is_accurate);
}

std::vector<std::size_t> LeaveOneOut::predict_splits(const SweepRequest& request,
                                                     std::span<const std::size_t> candidate_indices,
                                                     std::span<const double> alphas) const {
  const SpectralFilters filters(spectrum_, alphas);
  const Rows order = sweep_inputs_.plan.get_partitions()[0].rows;
  std::vector<char> is_accurate(request.splits.size(), 1);
  // A correction iterates until the slowest row of its block is done.
  const bool corrects = std::ranges::any_of(alphas, [&](double alpha) { return needs_correction(alpha); });
  const std::size_t size = corrects ? 64 : get_cache_block_rows(columns_->get_count());
  parallel_for_blocks(request.splits.size(), size, [&](std::size_t begin, std::size_t end) {
    sweep_inputs_.context.check_interrupt();
    std::vector<Row> rows(end - begin);
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = order[request.splits[begin + i]];
    Matrix values(alphas.size(), rows.size());
    const std::span<char> block_is_accurate = std::span(is_accurate).subspan(begin, end - begin);
    predict(rows, alphas, filters, values, block_is_accurate);
    const MatrixView kept = keep_accurate_rows(block_is_accurate, rows, values);
    if (!rows.empty())
      request.held_out_sink->consume({PredictionBlock::per_row_splits, candidate_indices, rows, kept});
  });
  std::vector<std::size_t> remaining_splits;
  for (std::size_t i = 0; i < is_accurate.size(); ++i) {
    if (!is_accurate[i]) remaining_splits.push_back(request.splits[i]);
  }
  return remaining_splits;
}

}  // namespace foldwise::linear
