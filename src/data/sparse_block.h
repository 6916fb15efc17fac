// The values of one sparse feature, in memory that follows the number of non-zeros.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/fingerprint.h"
#include "data/dataset.h"
#include "foldwise/table.h"

namespace foldwise {

class CompactionCache;

// The distinct terms of some texts, in ascending order of their keys. That order does not depend on which
// other terms there are, so neither does anything that is computed from some of the rows.
struct TermDictionary {
  // See compute_term_key.
  std::vector<std::uint64_t> keys;
  // The terms' texts, one after another, and where each starts.
  std::string characters;
  std::vector<std::size_t> starts = {0};

  [[nodiscard]] std::string_view get_term(std::size_t index) const {
    return std::string_view(characters).substr(starts[index], starts[index + 1] - starts[index]);
  }
};

struct SparseBlock {
  std::shared_ptr<const SparseMatrix> matrix;
  // For a text, the term that each column counts; otherwise null. It only numbers the terms of these texts,
  // held-out ones included: a model learns its vocabulary from the training rows.
  std::shared_ptr<const TermDictionary> terms;
  // The compact forms that learners have fitted to this block, so that others need not fit them again.
  mutable std::shared_ptr<CompactionCache> compaction_cache;
  // Empty until get_row_keys is called.
  mutable std::vector<double> row_keys;

  // Identifies a column in every block of the same feature.
  [[nodiscard]] std::uint64_t get_column_key(std::uint32_t column) const {
    return terms ? terms->keys[column] : column;
  }
};

struct SparseRow {
  std::span<const std::uint32_t> columns;
  std::span<const double> values;

  [[nodiscard]] std::size_t size() const { return columns.size(); }
};

[[nodiscard]] inline SparseRow get_sparse_row(const SparseMatrix& matrix, std::size_t row) {
  const std::size_t start = matrix.row_starts[row];
  const std::size_t count = matrix.row_starts[row + 1] - start;
  return {{matrix.column_indices.data() + start, count}, {matrix.values.data() + start, count}};
}

// Row i of the result is row rows[i] of `matrix`.
[[nodiscard]] SparseMatrix gather_sparse_rows(const SparseMatrix& matrix, Rows rows);

// Equal for equal rows of any blocks of the same feature.
[[nodiscard]] std::uint64_t hash_sparse_row(const SparseBlock& block, std::size_t row);

// 53 bits of each row's hash, as doubles. They are computed once, and live as long as the block.
[[nodiscard]] std::span<const double> get_row_keys(const SparseBlock& block);

// Adds nothing for inputs without sparse blocks.
void add_sparse_blocks(Fingerprint& fingerprint, const Inputs& inputs);

// The non-zeros of all the sparse blocks.
[[nodiscard]] std::size_t count_sparse_values(const Inputs& inputs);

}  // namespace foldwise
