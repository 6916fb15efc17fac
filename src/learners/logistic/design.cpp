#include "learners/logistic/design.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.h"
#include "core/products.h"
#include "learners/logistic/link.h"

namespace foldwise::logistic {

Design::Design(const Dataset& data, const Partition& partition, const FeatureSummary& partition_summary)
    : inputs_(data.inputs),
      table_rows_(partition.rows),
      shared_encoder_(Encoder::fit(partition_summary, Scaling::standard)),
      dense_(partition.rows.size(), 1 + partition_summary.numeric_features.size()),
      labels_(round_up_to_vector(get_row_count()), 0.0),
      weights_(round_up_to_vector(get_row_count()), 0.0) {
  for (std::size_t number = 0; number < partition_summary.numeric_features.size(); ++number) {
    if (partition_summary.numeric_features[number].has_missing) incomplete_.push_back(number);
  }
  width_ = 1 + shared_encoder_.width + incomplete_.size();
  for (std::size_t position = 0; position < get_row_count(); ++position) {
    labels_[position] = data.target[partition.rows[position]];
    weights_[position] = data.get_weight(partition.rows[position]);
  }
  copy_numeric_features(data.inputs.numeric_values, partition.rows);
  build_indicators(data.inputs, partition.rows);
}

void Design::copy_numeric_features(ConstMatrixView numbers, Rows rows) {
  constexpr std::size_t values_per_task = 1 << 19;
  parallel_for_blocks(
      rows.size(), divide_round_up(values_per_task, get_dense_width()),
      [&](std::size_t begin, std::size_t end) {
        for (std::size_t position = begin; position < end; ++position) {
          dense_(position, 0) = 1;
          std::ranges::transform(
              numbers.get_row(rows[position]), shared_encoder_.centre, dense_.get_row(position).begin() + 1,
              [](double value, double centre) { return (std::isnan(value) ? centre : value) - centre; });
        }
      });
}

void Design::build_indicators(const Inputs& inputs, Rows rows) {
  if (width_ == get_dense_width()) return;
  indicators_.reserve(rows.size() * inputs.codes.get_column_count());
  indicator_offsets_.push_back(0);
  for (Row position = 0; position < rows.size(); ++position) {
    const auto add_indicator = [&](std::size_t column) {
      indicators_.push_back({position, static_cast<std::uint32_t>(column)});
    };
    for (std::size_t category = 0; category < inputs.codes.get_column_count(); ++category) {
      add_indicator(get_level_column(category, inputs.codes(rows[position], category)));
    }
    for (std::size_t i = 0; i < incomplete_.size(); ++i) {
      if (std::isnan(inputs.numeric_values(rows[position], incomplete_[i])))
        add_indicator(1 + shared_encoder_.width + i);
    }
    indicator_offsets_.push_back(indicators_.size());
  }
}

std::span<const Indicator> Design::get_indicators(std::size_t first, std::size_t count) const {
  if (indicators_.empty()) return {};
  return std::span(indicators_)
      .subspan(indicator_offsets_[first], indicator_offsets_[first + count] - indicator_offsets_[first]);
}

std::optional<SparseIndicators> Design::get_simd_indicators(std::size_t first, std::size_t count) const {
  if (get_indicators(first, count).size() <= 3 * (count + width_ - get_dense_width())) return std::nullopt;
  return SparseIndicators{indicators_, std::span(indicator_offsets_).subspan(first, count + 1),
                          get_dense_width()};
}

void Design::compute_scores(ConstMatrixView coefficients, std::size_t first, MatrixView scores) const {
  multiply_matrices(coefficients.slice_columns(0, get_dense_width()),
                    dense_.as_view().slice_rows(first, scores.get_column_count()), scores, Transpose::right);
  if (const auto simd_rows = get_simd_indicators(first, scores.get_column_count()))
    return add_indicator_scores(*simd_rows, coefficients, scores);
  const std::span<const Indicator> indicators = get_indicators(first, scores.get_column_count());
  for (std::size_t output = 0; output < scores.get_row_count(); ++output) {
    for (const Indicator indicator : indicators)
      scores(output, indicator.row - first) += coefficients(output, indicator.column);
  }
}

void Design::add_to_indicators(ConstMatrixView values, std::size_t first, MatrixView sums) const {
  if (const auto simd_rows = get_simd_indicators(first, values.get_column_count()))
    return add_indicator_sums(*simd_rows, values, sums);
  const std::span<const Indicator> indicators = get_indicators(first, values.get_column_count());
  for (std::size_t output = 0; output < values.get_row_count(); ++output) {
    for (const Indicator indicator : indicators)
      sums(output, indicator.column) += values(output, indicator.row - first);
  }
}

void Design::add_products(ConstMatrixView values, std::size_t first, MatrixView sums) const {
  multiply_matrices(values, dense_.as_view().slice_rows(first, values.get_column_count()),
                    sums.slice_columns(0, get_dense_width()), Transpose::neither, WriteMode::add);
  add_to_indicators(values, first, sums);
}

void Design::add_indicator_products(ConstMatrixView values, std::size_t first, MatrixView sums) const {
  for (std::size_t output = 0; output < values.get_row_count(); ++output) {
    sums(output, 0) += std::reduce(values.get_row(output).begin(), values.get_row(output).end());
  }
  add_to_indicators(values, first, sums);
}

void Design::expand_row(std::size_t row, double factor, std::span<double> expanded) const {
  std::ranges::transform(dense_.get_row(row), expanded.begin(),
                         [factor](double value) { return factor * value; });
  std::ranges::fill(expanded.subspan(get_dense_width()), 0.0);
  for (const Indicator indicator : get_indicators(row, 1)) expanded[indicator.column] = factor;
}

}  // namespace foldwise::logistic
