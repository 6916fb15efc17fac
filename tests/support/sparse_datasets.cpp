#include "support/sparse_datasets.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/random.h"
#include "data/term_counts.h"

namespace foldwise::testing {
namespace {

std::shared_ptr<const SparseBlock> make_text_block(std::span<const std::string> texts) {
  return std::make_shared<const SparseBlock>(
      count_terms(Column::from_texts("text", texts), make_indices(texts.size())));
}

// From 0 to 3, by the row's target.
std::size_t get_target_bucket(const Dataset& data, Row row) {
  return static_cast<std::size_t>(std::abs(data.target[row])) % 4;
}

std::string make_random_text(const Dataset& data, Row row) {
  Random random(5, "text", {row});
  if (row % 13 == 0) return "";
  std::string text = "only" + std::to_string(row);
  for (int word = 0; word < 5; ++word)
    text += " w" + std::to_string(random.draw_below(1 + random.draw_below(25)));
  return text + " topic" +
         std::to_string(random.draw_below(3) == 0 ? random.draw_below(4) : get_target_bucket(data, row));
}

std::shared_ptr<const SparseBlock> make_matrix_block(const Dataset& data, std::size_t column_count) {
  Random random(6, "matrix", {column_count});
  SparseMatrix matrix{.column_count = column_count};
  for (Row row = 0; row < data.get_row_count(); ++row) {
    for (std::uint32_t column = 0; column < column_count; ++column) {
      if (random.draw_below(column == get_target_bucket(data, row) ? 2 : column_count / 2) != 0) continue;
      matrix.column_indices.push_back(column);
      matrix.values.push_back(0.5 + 3 * random.draw_uniform());
    }
    matrix.row_starts.push_back(matrix.values.size());
  }
  return std::make_shared<const SparseBlock>(std::make_shared<const SparseMatrix>(std::move(matrix)));
}

// The block's rows, with each of `rows` replaced by a value in every column.
SparseMatrix fill_sparse_rows(const SparseMatrix& matrix, Rows rows) {
  SparseMatrix filled{.column_count = matrix.column_count};
  for (Row row = 0; row < matrix.get_row_count(); ++row) {
    if (std::ranges::contains(rows, row)) {
      filled.column_indices.append_range(make_indices(matrix.column_count));
      filled.values.resize(filled.column_indices.size(), 7);
    } else {
      filled.column_indices.append_range(get_sparse_row(matrix, row).columns);
      filled.values.append_range(get_sparse_row(matrix, row).values);
    }
    filled.row_starts.push_back(filled.values.size());
  }
  return filled;
}

std::vector<std::string> list_row_texts(const Dataset& data) {
  std::vector<std::string> texts(data.get_row_count());
  for (Row row = 0; row < texts.size(); ++row) texts[row] = make_random_text(data, row);
  return texts;
}

}  // namespace

Dataset add_sparse_features(Dataset data) {
  data.schema.sparse_features = {{"text", true}, {"wide", false, 120}, {"narrow", false, 6}};
  data.inputs.sparse_blocks = {make_text_block(list_row_texts(data)), make_matrix_block(data, 120),
                               make_matrix_block(data, 6)};
  return data;
}

void perturb_sparse_rows(Dataset& data, Rows rows) {
  for (auto& block : data.inputs.sparse_blocks) {
    if (!block->terms) {
      block = std::make_shared<const SparseBlock>(
          std::make_shared<const SparseMatrix>(fill_sparse_rows(*block->matrix, rows)));
      continue;
    }
    std::vector<std::string> texts = list_row_texts(data);
    for (const Row row : rows)
      texts[row] = "new words w0 w1 " + texts[row / 2] + " " + texts[texts.size() - 1 - row];
    block = make_text_block(texts);
  }
}

}  // namespace foldwise::testing
