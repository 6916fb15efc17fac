// The columns of one sparse feature that a model reads, and their weights, learned from training rows alone.
//
// A text becomes TF-IDF: (1 + ln count) * (1 + ln((1 + rows) / (1 + rows with the term))), with each row then
// scaled to unit length. A sparse matrix keeps the columns that have a training value. Scaling::standard
// divides each by its largest training magnitude: centring would fill in the zeros.
#pragma once

#include <string>
#include <vector>

#include "core/record.h"
#include "data/key_index.h"
#include "data/sparse_block.h"

namespace foldwise {

// A vocabulary has the terms that occur in the most training rows, within these limits.
inline constexpr std::size_t min_rows_per_term = 2;
inline constexpr std::size_t max_vocabulary_size = 100'000;

class SparseEncoder {
 public:
  [[nodiscard]] static SparseEncoder fit(const SparseBlock& block, Rows training, Scaling scaling);

  [[nodiscard]] std::size_t get_width() const { return factors_.size(); }
  // Appends the entries of `row` to the unfinished last row of `encoded`, in the columns from `first_column`.
  // Returns the sum of a sparse matrix's values in the columns that no training row has.
  double append_entries(const SparseBlock& block, Row row, std::size_t first_column,
                        SparseMatrix& encoded) const;
  [[nodiscard]] SparseMatrix encode(const SparseBlock& block, Rows rows) const;

  // The term, or the column's index in the sparse matrix.
  [[nodiscard]] std::string get_label(std::size_t column) const;
  // "review: not good", "X[17]".
  [[nodiscard]] std::string get_column_name(const SparseFeature& feature, std::size_t column) const;
  // What a coefficient is multiplied by to apply to the table's value. A text's apply to its TF-IDF value.
  [[nodiscard]] double get_unit_factor(std::size_t column) const { return is_text_ ? 1 : factors_[column]; }
  [[nodiscard]] std::size_t get_size_in_bytes() const;

  [[nodiscard]] Record to_record() const;
  // Throws InputError if `record` is corrupt.
  [[nodiscard]] static SparseEncoder load(const Record& record, const SparseFeature& feature);

 private:
  bool is_text_ = false;
  // Numbers the keys of SparseBlock::get_column_key.
  KeyIndex columns_;
  std::vector<std::string> terms_;
  std::vector<double> factors_;
};

}  // namespace foldwise
