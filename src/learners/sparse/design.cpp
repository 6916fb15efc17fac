#include "learners/sparse/design.h"

#include "core/interruption.h"

namespace foldwise::sparse {

SparseDesign SparseDesign::fit(const Dataset& data, Rows training, Scaling scaling) {
  SparseDesign design{Encoder::fit(data, training, scaling)};
  for (const auto& block : data.inputs.sparse_blocks)
    design.blocks.push_back(SparseEncoder::fit(*block, training, scaling));
  return design;
}

std::size_t SparseDesign::get_width() const {
  std::size_t width = dense.width;
  for (const SparseEncoder& block : blocks) width += block.get_width();
  return width;
}

SparseMatrix SparseDesign::encode(const Inputs& inputs, Rows rows, double constant) const {
  constexpr std::size_t block_rows = 256;
  SparseMatrix encoded{.column_count = get_width() + 1};
  std::size_t max_entry_count = rows.size() * (1 + dense.fill_values.size() + dense.level_columns.size());
  for (const auto& block : inputs.sparse_blocks) {
    for (const Row row : rows) max_entry_count += get_sparse_row(*block->matrix, row).size();
  }
  encoded.column_indices.reserve(max_entry_count);
  encoded.values.reserve(max_entry_count);
  const auto append_entry = [&](std::size_t column, double value) {
    if (value == 0) return;
    encoded.column_indices.push_back(column);
    encoded.values.push_back(value);
  };
  for (std::size_t first = 0; first < rows.size(); first += block_rows) {
    check_interruption();
    const Rows part = rows.subspan(first, std::min(block_rows, rows.size() - first));
    const EncodedFeatures features = dense.encode(inputs, part);
    for (std::size_t i = 0; i < part.size(); ++i) {
      for (std::size_t column = 0; column < dense.fill_values.size(); ++column)
        append_entry(column, features.numeric_values(i, column));
      for (const std::int32_t column : features.one_hot_indices.get_row(i)) {
        if (column != unseen_level) append_entry(column, 1);
      }
      std::size_t first_column = dense.width;
      for (std::size_t block = 0; block < blocks.size(); ++block) {
        blocks[block].append_entries(*inputs.sparse_blocks[block], part[i], first_column, encoded);
        first_column += blocks[block].get_width();
      }
      append_entry(first_column, constant);
      encoded.row_starts.push_back(encoded.values.size());
    }
  }
  return encoded;
}

Record SparseDesign::to_record() const {
  std::vector<Record> records;
  records.reserve(blocks.size());
  for (const SparseEncoder& block : blocks) records.push_back(block.to_record());
  return Record().set("dense", dense.to_record()).set("blocks", std::move(records));
}

SparseDesign SparseDesign::load(const Record& record, const Schema& schema) {
  SparseDesign design{Encoder::load(record.get_child("dense"), schema)};
  const std::vector<Record>& records = record.get_children("blocks");
  Record::require_valid_field(records.size() == schema.sparse_features.size(), "blocks");
  for (std::size_t index = 0; index < records.size(); ++index)
    design.blocks.push_back(SparseEncoder::load(records[index], schema.sparse_features[index]));
  return design;
}

}  // namespace foldwise::sparse
