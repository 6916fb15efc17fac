// Document frequencies of a tokenized text, for the leak and drift checks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "data/sparse_block.h"
#include "data/tokenizer.h"

namespace foldwise {

// By term: how many of `rows` have it.
[[nodiscard]] inline std::vector<std::uint32_t> count_rows_per_term(const SparseBlock& text, Rows rows) {
  std::vector<std::uint32_t> counts(text.terms->keys.size(), 0);
  for (const Row row : rows) {
    for (const std::uint32_t term : get_sparse_row(*text.matrix, row).columns) ++counts[term];
  }
  return counts;
}

[[nodiscard]] inline std::optional<std::uint32_t> find_term_index(const SparseBlock& text,
                                                                  std::string_view term) {
  const std::vector<std::uint64_t>& keys = text.terms->keys;
  const std::uint64_t key = compute_term_key(term);
  const auto found = std::ranges::lower_bound(keys, key);
  if (found == keys.end() || *found != key) return std::nullopt;
  return static_cast<std::uint32_t>(found - keys.begin());
}

}  // namespace foldwise
