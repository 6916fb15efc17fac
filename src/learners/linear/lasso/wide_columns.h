// The encoded, weighted columns of a wide table's training rows. All are held in 16 bits, which bounds their
// dot products. The few that a lasso path needs exactly are copied from the table on first use.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/linear/lasso/quadratic.h"

namespace foldwise::linear {

class WideColumns {
 public:
  // The first three arguments must outlive this. Writes each column's norm and its product with `target`.
  WideColumns(const Dataset& data, Rows rows, const EncodedColumns& encoding, std::span<const double> target,
              std::span<double> norms, std::span<double> target_products);

  // Vectors over the rows are padded with zeros to this length.
  [[nodiscard]] std::size_t get_padded_length() const { return sqrt_weights_.size(); }

  // result(k, i) is an upper bound on |vectors.row(k) . column i of `columns`| / that column's norm.
  [[nodiscard]] Matrix compute_product_bounds(ColumnList columns, ConstMatrixView vectors) const;
  // products(k, i) = vectors.row(k) . column i of `columns`.
  void compute_products(ColumnList columns, ConstMatrixView vectors, MatrixView products);
  // sum += multipliers[i] * column i of `columns`, for each i.
  void add_columns(ColumnList columns, std::span<const double> multipliers, std::span<double> sum);
  [[nodiscard]] Matrix copy_columns(ColumnList columns);

 private:
  struct Level {
    std::size_t category = 0;
    std::int32_t code = 0;
  };

  // Writes the slot's value minus its mean, for each training row, to the first column of `values`.
  void write_centred_slot(std::size_t slot, MatrixView values) const;
  // The same for `count` consecutive slots.
  void write_centred_slots(std::size_t first, std::size_t count, MatrixView values) const;
  // Returns the row of `exact_` for each of `columns`, and fills those that are new.
  [[nodiscard]] std::vector<std::uint32_t> load_columns(ColumnList columns);

  const Inputs& inputs_;
  Rows rows_;
  const EncodedColumns& encoding_;
  // One for each slot after the numeric ones.
  std::vector<Level> levels_;
  std::vector<double> sqrt_weights_;
  // A row for each slot.
  BasicMatrix<std::int16_t> quantized_;
  // A row for each loaded column, in order of first use. The memory of later rows is never touched.
  Matrix exact_;
  std::uint32_t loaded_count_ = 0;
  std::vector<std::uint32_t> exact_row_indices_;
};

}  // namespace foldwise::linear
