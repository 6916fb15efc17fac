#include "data/sparse_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/tokenizer.h"

namespace foldwise {
namespace {

struct SparseColumnSummary {
  std::uint32_t column = 0;
  std::uint32_t row_count = 0;
  double max_magnitude = 0;
};

// The columns that have a value in `rows`, ascending.
std::vector<SparseColumnSummary> summarize_sparse_columns(const SparseMatrix& matrix, Rows rows) {
  // A matrix of hashed features may have far more columns than values.
  const bool is_hashed = matrix.column_count > matrix.values.size();
  std::vector<SparseColumnSummary> summaries(is_hashed ? 0 : matrix.column_count);
  KeyIndex index;
  for (const Row row : rows) {
    const SparseRow entries = get_sparse_row(matrix, row);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const std::uint32_t slot = is_hashed ? index.insert(entries.columns[i]) : entries.columns[i];
      SparseColumnSummary& summary = slot < summaries.size() ? summaries[slot] : summaries.emplace_back();
      summary = {entries.columns[i], summary.row_count + 1,
                 std::max(summary.max_magnitude, std::abs(entries.values[i]))};
    }
  }
  std::erase_if(summaries,
                [](const SparseColumnSummary& summary) { return !std::isnormal(summary.max_magnitude); });
  if (is_hashed) std::ranges::sort(summaries, {}, &SparseColumnSummary::column);
  return summaries;
}

// Among terms of equal frequency, the order of their keys decides.
void limit_vocabulary(std::vector<SparseColumnSummary>& terms) {
  std::erase_if(terms, [](const SparseColumnSummary& term) { return term.row_count < min_rows_per_term; });
  if (terms.size() <= max_vocabulary_size) return;
  std::ranges::stable_sort(terms, std::greater(), &SparseColumnSummary::row_count);
  terms.resize(max_vocabulary_size);
  std::ranges::sort(terms, {}, &SparseColumnSummary::column);
}

}  // namespace

SparseEncoder SparseEncoder::fit(const SparseBlock& block, Rows training, Scaling scaling) {
  SparseEncoder encoder;
  encoder.is_text_ = block.terms != nullptr;
  std::vector<SparseColumnSummary> summaries = summarize_sparse_columns(*block.matrix, training);
  if (encoder.is_text_) limit_vocabulary(summaries);
  for (const auto& [column, row_count, max_magnitude] : summaries) {
    encoder.columns_.insert(block.get_column_key(column));
    if (encoder.is_text_) {
      encoder.terms_.emplace_back(block.terms->get_term(column));
      encoder.factors_.push_back(1 + std::log((1.0 + training.size()) / (1.0 + row_count)));
    } else {
      encoder.factors_.push_back(scaling == Scaling::none ? 1 : 1 / max_magnitude);
    }
  }
  return encoder;
}

double SparseEncoder::append_entries(const SparseBlock& block, Row row, std::size_t first_column,
                                     SparseMatrix& encoded) const {
  const SparseRow entries = get_sparse_row(*block.matrix, row);
  const std::size_t start = encoded.values.size();
  double unseen_sum = 0;
  double squared_norm = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::uint32_t column = columns_.find(block.get_column_key(entries.columns[i]));
    const double raw = entries.values[i];
    if (column == get_width()) {
      unseen_sum += raw;
      continue;
    }
    const double value = (is_text_ && raw > 1 ? 1 + std::log(raw) : raw) * factors_[column];
    encoded.column_indices.push_back(first_column + column);
    encoded.values.push_back(value);
    squared_norm += value * value;
  }
  if (!is_text_) return unseen_sum;
  const double inverse_norm = 1 / std::sqrt(squared_norm);
  for (double& value : std::span(encoded.values).subspan(start)) value *= inverse_norm;
  return 0;
}

SparseMatrix SparseEncoder::encode(const SparseBlock& block, Rows rows) const {
  SparseMatrix encoded{.column_count = get_width()};
  for (const Row row : rows) {
    append_entries(block, row, 0, encoded);
    encoded.row_starts.push_back(encoded.values.size());
  }
  return encoded;
}

std::string SparseEncoder::get_label(std::size_t column) const {
  return is_text_ ? terms_[column] : std::to_string(columns_.get_keys()[column]);
}

std::string SparseEncoder::get_column_name(const SparseFeature& feature, std::size_t column) const {
  return is_text_ ? fmt::format("{}: {}", feature.name, get_label(column))
                  : fmt::format("{}[{}]", feature.name, get_label(column));
}

std::size_t SparseEncoder::get_size_in_bytes() const {
  return columns_.get_size_in_bytes() + terms_.size() * sizeof(std::string) +
         factors_.size() * sizeof(double);
}

Record SparseEncoder::to_record() const {
  Record record;
  record.set("factors", factors_);
  return is_text_ ? record.set("terms", terms_) : record.set_numbers("columns", columns_.get_keys());
}

SparseEncoder SparseEncoder::load(const Record& record, const SparseFeature& feature) {
  SparseEncoder encoder;
  encoder.is_text_ = feature.is_text;
  if (feature.is_text) {
    encoder.terms_ = record.get_texts("terms");
    for (const std::string& term : encoder.terms_) encoder.columns_.insert(compute_term_key(term));
    Record::require_valid_field(encoder.columns_.size() == encoder.terms_.size(), "terms");
  } else {
    for (const double column : record.get_numbers("columns")) {
      Record::require_valid_field(column >= 0 && column < feature.column_count, "columns");
      encoder.columns_.insert(static_cast<std::uint64_t>(column));
    }
  }
  encoder.factors_ = record.get_numbers("factors", encoder.columns_.size());
  return encoder;
}

}  // namespace foldwise
