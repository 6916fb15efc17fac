#include "learners/linear/columns.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "foldwise/error.h"

namespace foldwise::linear {

EncodedColumns::EncodedColumns(Design source_design, const FeatureSummary& summary, Scaling scaling)
    : design(std::move(source_design)), weight(summary.weight), means(compute_slot_means(summary)) {
  means.erase(means.begin() + design.get_numeric_count(), means.begin() + summary.numeric_features.size());
  for (std::size_t slot = 0; slot < design.get_numeric_count(); ++slot) {
    const NumericSummary& number = summary.numeric_features[slot];
    if (!std::isfinite(number.scatter))
      throw FitError("a column's values are too large to square; rescale it");
    if (number.is_constant() || number.scatter <= 0) continue;
    slots.push_back(slot);
    factors.push_back(scaling == Scaling::standard ? std::sqrt(weight / number.scatter) : 1);
  }
  numeric_count = get_count();
  std::size_t slot = design.get_numeric_count();
  for (const std::vector<double>& weights : summary.level_weights) {
    const std::size_t first = get_count();
    for (const double level_weight : weights) {
      if (level_weight > 0) slots.push_back(slot);
      ++slot;
    }
    if (get_count() - first > 1) {
      groups.push_back({first, get_count() - first});
    } else {
      slots.resize(first);
    }
  }
  factors.resize(get_count(), 1.0);
}

void EncodedColumns::encode_rows(const Inputs& inputs, Rows rows, MatrixView values) const {
  const bool with_levels = values.get_column_count() > numeric_count;
  const bool in_place = numeric_count == design.get_numeric_count();
  std::vector<double> levels(with_levels ? design.get_slot_count() : 0, 0.0);
  const std::size_t size = std::min(rows.size(), get_cache_block_rows(design.get_numeric_count()));
  Matrix buffer(in_place ? 0 : size, design.get_numeric_count());
  for_each_block(rows, size, [&](std::size_t first, Rows block) {
    const MatrixView centred =
        in_place ? values.slice_rows(first, block.size()) : buffer.as_view().slice_rows(0, block.size());
    design.write_centred(inputs, block, means, centred);
    for (std::size_t i = 0; i < block.size(); ++i) {
      const std::span<double> row = values.get_row(first + i);
      if (in_place) {
        for (std::size_t j = 0; j < numeric_count; ++j) row[j] *= factors[j];
      } else {
        for (std::size_t j = 0; j < numeric_count; ++j) row[j] = centred(i, slots[j]) * factors[j];
      }
      if (!with_levels) continue;
      for (std::size_t category = 0; category < design.get_categorical_count(); ++category)
        levels[design.get_slot(inputs, block[i], category)] = 1;
      for (std::size_t j = numeric_count; j < get_count(); ++j)
        row[j] = std::exchange(levels[slots[j]], 0) - means[slots[j]];
    }
  });
}

BasicMatrix<std::uint32_t> EncodedColumns::get_one_hot_indices(const Inputs& inputs, Rows rows) const {
  // Zero stands for a categorical feature with one level, which has no column.
  std::vector<std::uint32_t> column_after(design.get_slot_count(), 0);
  for (std::size_t j = numeric_count; j < get_count(); ++j) column_after[slots[j]] = j + 1;
  BasicMatrix<std::uint32_t> one_hot_indices(rows.size(), groups.size());
  std::uint32_t* next = one_hot_indices.data();
  for (const Row row : rows) {
    for (std::size_t category = 0; category < design.get_categorical_count(); ++category) {
      if (const std::uint32_t after = column_after[design.get_slot(inputs, row, category)]; after > 0)
        *next++ = after - 1;
    }
  }
  return one_hot_indices;
}

Coefficients EncodedColumns::make_coefficients(ConstMatrixView solutions, double mean) const {
  const std::size_t functions = solutions.get_row_count();
  Coefficients result{.design = design,
                      .centre = {means.begin(), means.begin() + design.get_numeric_count()},
                      .intercepts = std::vector(functions, mean),
                      .slopes = {functions, design.get_numeric_count(), 0.0},
                      .effects = {functions, design.get_level_count(), 0.0}};
  for (std::size_t function = 0; function < functions; ++function) {
    for (std::size_t j = 0; j < numeric_count; ++j)
      result.slopes(function, slots[j]) = solutions(function, j) * factors[j];
    for (std::size_t j = numeric_count; j < get_count(); ++j) {
      result.effects(function, slots[j] - design.get_numeric_count()) = solutions(function, j);
      result.intercepts[function] -= solutions(function, j) * means[slots[j]];
    }
  }
  return result;
}

NormalEquations::NormalEquations(const Design& design, const Moments& moments, Scaling scaling)
    : columns(design, moments.summary, scaling),
      gram(columns.get_count(), columns.get_count()),
      right_sides(moments.response_means.size(), columns.get_count()),
      target_mean(moments.response_means[0]),
      target_scatter(
          std::max(0.0, moments.scatter(moments.get_response_offset(), moments.get_response_offset()))) {
  if (!std::isfinite(target_scatter))
    throw FitError("the target's values are too large to square; rescale it");
  std::vector<std::size_t> sources = columns.slots;
  for (std::size_t j = columns.numeric_count; j < sources.size(); ++j)
    sources[j] += moments.summary.numeric_features.size() - design.get_numeric_count();
  const auto copy_row = [&](std::size_t source, double factor, std::span<double> row) {
    for (std::size_t j = 0; j < row.size(); ++j)
      row[j] = moments.scatter(source, sources[j]) * factor * columns.factors[j];
  };
  for (std::size_t i = 0; i < sources.size(); ++i) copy_row(sources[i], columns.factors[i], gram.get_row(i));
  for (std::size_t i = 0; i < right_sides.get_row_count(); ++i)
    copy_row(moments.get_response_offset() + i, 1, right_sides.get_row(i));
}

WeightedRows::WeightedRows(const Dataset& data, const EncodedColumns& encoding, Rows rows, double target_mean)
    : columns(rows.size(), encoding.get_count()), target(compute_weighted_target(data, rows, target_mean)) {
  encoding.encode_rows(data.inputs, rows, columns);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double root = std::sqrt(data.get_weight(rows[i]));
    if (root == 1) continue;
    for (double& value : columns.get_row(i)) value *= root;
  }
}

std::vector<double> compute_weighted_target(const Dataset& data, Rows rows, double target_mean) {
  std::vector<double> target(rows.size());
  std::ranges::transform(rows, target.begin(), [&](Row row) {
    return (data.target[row] - target_mean) * std::sqrt(data.get_weight(row));
  });
  return target;
}

bool is_wide(const Design& design, std::size_t rows) {
  return design.get_numeric_count() >= std::max<std::size_t>(rows, 64);
}

bool has_many_levels(const Design& design, std::size_t rows) {
  return design.get_level_count() > max_dense_levels && !is_wide(design, rows);
}

}  // namespace foldwise::linear
