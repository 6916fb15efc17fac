// One training set's design matrix, stored by column: the intercept's constant, then the encoded columns.
// A column that is mostly zero is stored sparse. Vectors over the rows are padded to whole SIMD vectors.
#pragma once

#include <span>
#include <vector>

#include "data/encoder.h"
#include "foldwise/table.h"
#include "learners/linear/intercept.h"

namespace foldwise::linear {

class ColumnMatrix {
 public:
  ColumnMatrix(const Dataset& data, Rows rows, const Encoder& encoder, Intercept intercept);
  // From rows that are encoded already.
  ColumnMatrix(const SparseMatrix& encoded, Intercept intercept);

  [[nodiscard]] std::size_t get_row_count() const { return row_count_; }
  [[nodiscard]] std::size_t get_padded_row_count() const { return ones_.size(); }
  [[nodiscard]] std::size_t get_column_count() const { return columns_.size(); }
  [[nodiscard]] std::size_t get_entry_count(std::size_t column) const {
    return columns_[column].values.size();
  }
  [[nodiscard]] double get_squared_norm(std::size_t column) const { return columns_[column].squared_norm; }
  [[nodiscard]] bool is_penalized(std::size_t column) const { return column > 0 || intercept_.is_penalized; }
  [[nodiscard]] bool is_one_hot(std::size_t column) const { return column > numeric_count_; }

  // In the next three, x is the column, and empty `weights` are all 1.
  // The sum of x * values * weights.
  [[nodiscard]] double compute_dot(std::size_t column, std::span<const double> values,
                                   std::span<const double> weights = {}) const;
  // The sum of x * x * weights.
  [[nodiscard]] double compute_squared_norm(std::size_t column, std::span<const double> weights) const;
  // sums += factor * x * weights.
  void add_column(std::size_t column, double factor, std::span<double> sums,
                  std::span<const double> weights = {}) const;
  // Writes x * weights for products.size() rows from `first_row`, which is a whole number of SIMD vectors.
  void write_products(std::size_t column, std::size_t first_row, std::span<const double> weights,
                      std::span<double> products) const;

  // For each row of `coefficients`: the intercept, then the coefficients of the encoder's own columns.
  [[nodiscard]] Matrix to_encoded_coefficients(Matrix coefficients) const;

 private:
  struct Column {
    bool is_dense = false;
    // The ascending rows of `values`, if the column is sparse.
    std::vector<Row> rows;
    Buffer<double> values;
    // Subtracted from a dense column. That changes only an unpenalised intercept, and conditions the problem.
    double mean = 0;
    double squared_norm = 0;
  };

  void choose_storage(const Dataset& data, Rows rows, const Encoder& encoder);
  void append_rows(const EncodedFeatures& encoded, std::size_t first_row);

  std::size_t row_count_;
  std::size_t numeric_count_;
  Intercept intercept_;
  Buffer<double> ones_;
  std::vector<Column> columns_;
};

}  // namespace foldwise::linear
