#include "data/sparse_block.h"

#include <xxhash.h>

#include <array>
#include <bit>
#include <mutex>

namespace foldwise {

SparseMatrix gather_sparse_rows(const SparseMatrix& matrix, Rows rows) {
  SparseMatrix gathered{.column_count = matrix.column_count};
  gathered.row_starts.reserve(rows.size() + 1);
  for (const Row row : rows)
    gathered.row_starts.push_back(gathered.row_starts.back() + get_sparse_row(matrix, row).size());
  gathered.column_indices.reserve(gathered.row_starts.back());
  gathered.values.reserve(gathered.row_starts.back());
  for (const Row row : rows) {
    const SparseRow entries = get_sparse_row(matrix, row);
    gathered.column_indices.append_range(entries.columns);
    gathered.values.append_range(entries.values);
  }
  return gathered;
}

SparseBlocks select_sparse_rows(std::span<const std::shared_ptr<const SparseBlock>> blocks, Rows rows) {
  SparseBlocks selected;
  for (const auto& block : blocks) {
    selected.push_back(std::make_shared<const SparseBlock>(
        std::make_shared<const SparseMatrix>(gather_sparse_rows(*block->matrix, rows)), block->terms));
  }
  return selected;
}

std::uint64_t hash_sparse_row(const SparseBlock& block, std::size_t row) {
  const SparseRow entries = get_sparse_row(*block.matrix, row);
  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::array words = {block.get_column_key(entries.columns[i]),
                              std::bit_cast<std::uint64_t>(entries.values[i])};
    hash += XXH3_64bits(words.data(), sizeof words);
  }
  return hash;
}

std::span<const double> get_row_keys(const SparseBlock& block) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  for (std::size_t row = block.row_keys.size(); row < block.matrix->get_row_count(); ++row)
    block.row_keys.push_back(static_cast<double>(hash_sparse_row(block, row) >> 11));
  return block.row_keys;
}

void add_sparse_blocks(Fingerprint& fingerprint, const Inputs& inputs) {
  for (const auto& block : inputs.sparse_blocks) {
    const SparseMatrix& matrix = *block->matrix;
    fingerprint.add(matrix.column_count)
        .add_values(matrix.row_starts)
        .add_values(matrix.column_indices)
        .add_values(matrix.values);
    if (block->terms) fingerprint.add_values(block->terms->keys);
  }
}

std::size_t count_sparse_values(const Inputs& inputs) {
  std::size_t count = 0;
  for (const auto& block : inputs.sparse_blocks) count += block->matrix->values.size();
  return count;
}

}  // namespace foldwise
