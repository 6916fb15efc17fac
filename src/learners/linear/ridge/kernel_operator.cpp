#include "learners/linear/ridge/kernel_operator.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.h"
#include "core/parallel.h"
#include "core/products.h"
#include "data/row_products.h"
#include "learners/linear/centring.h"
#include "learners/linear/ridge/slice_kernels.h"

namespace foldwise::linear {
namespace {

std::size_t round_up_to_tile(std::size_t count, std::size_t tile) {
  return divide_round_up(count, tile) * tile;
}

// The cache holds a slice and the next one.
std::size_t get_slice_width(std::size_t row_count) {
  constexpr std::size_t cached_values = 24'000;
  constexpr std::size_t tile_columns = tile_bytes / sizeof(double);
  return std::clamp(round_up_to_tile(cached_values / row_count, tile_columns), 2 * tile_columns,
                    max_slice_columns<double>);
}

auto get_segment(const std::vector<double>& values, std::size_t first, std::size_t count) {
  return as_eigen_vector(std::span(values).subspan(first, count)).array();
}

}  // namespace

// What one task reads and writes. Weights and sums have shape (rows, padded splits).
struct KernelOperator::Workspace {
  ConstMatrixView weights;
  View<const float> float_weights;
  Matrix sums{weights.get_row_count(), weights.get_column_count(), 0.0};
  Matrix slopes{weights.get_column_count(), max_slice_columns<double>};
  Matrix mask_slopes{weights.get_column_count(), max_slice_columns<double>};
  BasicMatrix<float> float_slopes{weights.get_column_count(), max_slice_columns<float>};
  Matrix centred;
  Matrix missing_mask;
};

KernelOperator::KernelOperator(const Inputs& inputs, std::span<const Encoder* const> encoders,
                               double variance)
    : inputs_(inputs),
      encoders_(encoders),
      variance_(variance),
      rows_(make_indices(inputs.get_row_count())),
      slice_width_(get_slice_width(rows_.size())),
      panels_(divide_round_up(inputs.numeric_values.get_column_count(), 2 * slice_width_)) {
  panels_.back().needs_copy = inputs.numeric_values.get_column_count() % (2 * slice_width_) != 0;
  if (inputs.codes.get_column_count() > 0) level_products_ = compute_row_products(Encoder(), inputs, rows_);
}

Matrix KernelOperator::apply_kernel(ConstMatrixView vectors, Precision precision) {
  const std::size_t split_count = vectors.get_row_count();
  if (precision == Precision::float32 && rounded_values_.get_row_count() == 0) {
    rounded_values_ = BasicMatrix<float>(panels_.size() * rows_.size(), 2 * slice_width_);
    rounded_factors_ = BasicMatrix<float>(panels_.size() * split_count, 2 * slice_width_);
  }
  // Each vector is divided by a power of two, so that sample weights of any size fit single precision.
  std::vector<double> scales(split_count);
  Matrix weights(rows_.size(), round_up_to_tile(split_count, tile_splits), 0.0);
  for (std::size_t split = 0; split < split_count; ++split) {
    int exponent = 0;
    std::frexp(as_eigen_vector(vectors.get_row(split)).cwiseAbs().maxCoeff(), &exponent);
    scales[split] = std::ldexp(1.0, exponent);
    for (const Row row : rows_) weights(row, split) = vectors(split, row) / scales[split];
  }
  BasicMatrix<float> float_weights(weights.get_row_count(), weights.get_column_count());
  std::ranges::copy(weights.get_values(), float_weights.data());

  constexpr std::size_t max_parts = 16;
  const std::size_t part_count = std::clamp<std::size_t>(panels_.size() * slice_width_ / 256, 1, max_parts);
  std::vector<Matrix> parts(part_count);
  // The columns that the last pass ended with may still be in the cache.
  backwards_ = !backwards_;
  parallel_for(part_count, [&](std::size_t task) {
    const std::size_t part = backwards_ ? part_count - 1 - task : task;
    Workspace workspace{.weights = weights, .float_weights = float_weights};
    const std::size_t end = (part + 1) * panels_.size() / part_count;
    for (std::size_t panel = part * panels_.size() / part_count; panel < end; ++panel)
      apply_panel(panel, precision, workspace);
    parts[part] = std::move(workspace.sums);
  });
  for (std::size_t part = 1; part < part_count; ++part)
    as_eigen_vector(parts[0].get_values()) += as_eigen_vector(parts[part].get_values());

  Matrix products(split_count, rows_.size());
  for (std::size_t split = 0; split < split_count; ++split) {
    for (const Row row : rows_) products(split, row) = parts[0](row, split) * scales[split];
  }
  if (level_products_.get_row_count() > 0)
    multiply_matrices(vectors, level_products_, products, Transpose::neither, WriteMode::add);
  return products;
}

void KernelOperator::apply_panel(std::size_t panel, Precision precision, Workspace& workspace) {
  Panel& state = panels_[panel];
  if (precision == Precision::float32 && !state.needs_copy) {
    if (!state.is_rounded) round_panel(panel);
    if (state.has_usable_floats) return apply_floats(panel, workspace);
  }
  const std::size_t end = std::min(inputs_.numeric_values.get_column_count(), 2 * (panel + 1) * slice_width_);
  for (std::size_t first = 2 * panel * slice_width_; first < end; first += slice_width_) {
    state.needs_copy = state.needs_copy || !try_apply_in_place(first, workspace);
    if (state.needs_copy) apply_copy(first, workspace);
  }
}

void KernelOperator::round_panel(std::size_t panel) {
  const std::size_t width = 2 * slice_width_;
  const std::size_t first = panel * width;
  std::vector<double> factors(width, 0.0);
  auto common = as_eigen_vector(factors).array();
  for (const Encoder* encoder : encoders_)
    common = common.max(get_segment(encoder->scale_factors, first, width));
  for (std::size_t split = 0; split < encoders_.size(); ++split) {
    for (std::size_t j = 0; j < width; ++j) {
      const double ratio = encoders_[split]->scale_factors[first + j] / std::max(factors[j], 1e-300);
      rounded_factors_(panel * encoders_.size() + split, j) = static_cast<float>(ratio * ratio);
    }
  }
  // A whole row then has about unit length, whatever the table's units.
  common /= std::sqrt(variance_);
  const double squared_norm =
      round_to_float(inputs_.numeric_values.slice_columns(first, width), &encoders_[0]->centre[first],
                     factors, rounded_values_.as_view().slice_rows(panel * rows_.size(), rows_.size()));
  panels_[panel].is_rounded = true;
  panels_[panel].has_usable_floats = squared_norm <= 10 * static_cast<double>(rows_.size());
}

void KernelOperator::apply_floats(std::size_t panel, Workspace& workspace) const {
  const auto get_panel = [&](std::size_t index) {
    return rounded_values_.as_view().slice_rows(std::min(index, panels_.size() - 1) * rows_.size(),
                                                rows_.size());
  };
  const TableSlice<float> slice{.values = get_panel(panel), .next = get_panel(panel + 1)};
  sum_weighted_rows(workspace.float_weights, slice, workspace.float_slopes);
  for (std::size_t split = 0; split < encoders_.size(); ++split) {
    const std::span<float> slopes = workspace.float_slopes.get_row(split);
    const std::span<const float> factors = rounded_factors_.get_row(panel * encoders_.size() + split);
    for (std::size_t j = 0; j < factors.size(); ++j) slopes[j] *= factors[j];
  }
  add_scores(workspace.float_slopes, slice, variance_, workspace.sums);
}

ConstMatrixView KernelOperator::get_next_slice(std::size_t first) const {
  const bool is_complete = first + 2 * slice_width_ <= inputs_.numeric_values.get_column_count();
  return inputs_.numeric_values.slice_columns(is_complete ? first + slice_width_ : first, slice_width_);
}

bool KernelOperator::try_apply_in_place(std::size_t first, Workspace& workspace) const {
  const TableSlice<double> slice{inputs_.numeric_values.slice_columns(first, slice_width_),
                                 &encoders_[0]->centre[first], get_next_slice(first)};
  sum_weighted_rows(workspace.weights, slice, workspace.slopes);
  // A missing value propagates to its column's slopes, even from a row of weight zero.
  if (std::isnan(as_eigen_vector(workspace.slopes.get_row(0).first(slice_width_)).sum())) return false;
  for (std::size_t split = 0; split < encoders_.size(); ++split) {
    as_eigen_vector(workspace.slopes.get_row(split).first(slice_width_)).array() *=
        get_segment(encoders_[split]->scale_factors, first, slice_width_).square();
  }
  add_scores(workspace.slopes, slice, 1, workspace.sums);
  return true;
}

void KernelOperator::apply_copy(std::size_t first, Workspace& workspace) const {
  static constexpr std::array<double, max_slice_columns<double>> zeros{};
  const std::size_t width = std::min(slice_width_, inputs_.numeric_values.get_column_count() - first);
  const ConstMatrixView values = inputs_.numeric_values.slice_columns(first, width);
  if (workspace.centred.get_row_count() == 0 || width < slice_width_) {
    workspace.centred = Matrix(rows_.size(), slice_width_ + 8, 0.0);
    workspace.missing_mask = workspace.centred;
  }
  const bool has_missing = centre_rows(values, rows_, std::span(encoders_[0]->centre).subspan(first, width),
                                       workspace.centred, {});
  const TableSlice<double> slice{workspace.centred.as_view().slice_columns(0, slice_width_), zeros.data(),
                                 get_next_slice(first)};
  const TableSlice<double> mask{workspace.missing_mask.as_view().slice_columns(0, slice_width_), zeros.data(),
                                slice.values};
  sum_weighted_rows(workspace.weights, slice, workspace.slopes);
  if (has_missing) {
    for (const Row row : rows_)
      std::ranges::transform(values.get_row(row), &workspace.missing_mask(row, 0),
                             [](double value) { return std::isnan(value) ? 1.0 : 0.0; });
    sum_weighted_rows(workspace.weights, mask, workspace.mask_slopes);
  }
  for (std::size_t split = 0; split < encoders_.size(); ++split) {
    auto slopes = as_eigen_vector(workspace.slopes.get_row(split).first(width)).array();
    auto mask_slopes = as_eigen_vector(workspace.mask_slopes.get_row(split).first(width)).array();
    const auto centre = get_segment(encoders_[split]->centre, first, width);
    const auto common_centre = get_segment(encoders_[0]->centre, first, width);
    if (has_missing) slopes += (centre - common_centre) * mask_slopes;
    slopes *= get_segment(encoders_[split]->scale_factors, first, width).square();
    if (has_missing) mask_slopes = (centre - common_centre) * slopes;
  }
  add_scores(workspace.slopes, slice, 1, workspace.sums);
  if (has_missing) add_scores(workspace.mask_slopes, mask, 1, workspace.sums);
}

}  // namespace foldwise::linear
