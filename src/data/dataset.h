// The input of learners: raw feature values, before any imputation, scaling or encoding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/matrix.h"
#include "core/rows.h"
#include "data/schema.h"

namespace foldwise {

// Defined in sparse_block.h.
struct SparseBlock;
using SparseBlocks = std::vector<std::shared_ptr<const SparseBlock>>;

// Row i of each result is row rows[i] of its block. Rows may repeat.
[[nodiscard]] SparseBlocks select_sparse_rows(std::span<const std::shared_ptr<const SparseBlock>> blocks,
                                              Rows rows);

// Cheap to copy: the values are shared.
struct Inputs {
  // Rows by Schema::numeric_features. NaN is missing; no value is infinite.
  ConstMatrixView numeric_values;
  // Rows by Schema::categorical_features.
  View<const std::int32_t> codes;
  // Under a time plan, each row's time and series; otherwise empty.
  std::span<const double> times;
  std::span<const std::int32_t> series;
  std::shared_ptr<const void> owner;
  // One for each of Schema::sparse_features.
  SparseBlocks sparse_blocks;

  [[nodiscard]] static Inputs from_matrices(Matrix numeric_values, BasicMatrix<std::int32_t> codes,
                                            std::vector<double> times = {},
                                            std::vector<std::int32_t> series = {},
                                            SparseBlocks sparse_blocks = {});
  // A copy of just these rows.
  [[nodiscard]] Inputs select_rows(Rows selected_rows) const;
  [[nodiscard]] std::size_t get_row_count() const { return numeric_values.get_row_count(); }
};

struct Dataset {
  Schema schema;
  Inputs inputs;
  // A number, or an index into Schema::classes. Never missing.
  std::vector<double> target;
  // Positive sample weights. Empty when every weight is 1.
  std::vector<double> weights;

  [[nodiscard]] std::size_t get_row_count() const { return target.size(); }
  [[nodiscard]] bool is_classification() const { return schema.task == Task::classification; }
  [[nodiscard]] std::size_t get_class(Row row) const { return static_cast<std::size_t>(target[row]); }
  [[nodiscard]] double get_weight(Row row) const { return weights.empty() ? 1.0 : weights[row]; }
  // A copy of just these rows.
  [[nodiscard]] Dataset select_rows(Rows selected_rows) const;
};

// The weight of each class among `rows`.
[[nodiscard]] std::vector<double> sum_class_weights(const Dataset& data, Rows rows);

struct TargetMoments {
  double mean = 0;
  double standard_deviation = 0;
};

// The weighted mean and population standard deviation of the target among `rows`.
[[nodiscard]] TargetMoments compute_target_moments(const Dataset& data, Rows rows);

// One for each of `rows`, even if the dataset has no weights.
[[nodiscard]] inline std::vector<double> gather_weights(const Dataset& data, Rows rows) {
  return data.weights.empty() ? std::vector(rows.size(), 1.0) : gather_elements(data.weights, rows);
}

}  // namespace foldwise
