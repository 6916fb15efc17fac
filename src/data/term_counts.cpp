#include "data/term_counts.h"

#include <algorithm>

#include "core/parallel.h"
#include "data/key_index.h"
#include "data/tokenizer.h"

namespace foldwise {
namespace {

// Consecutive rows, with their terms numbered in order of first occurrence.
struct TokenizedChunk {
  TermDictionary terms;
  // Every occurrence of a term, and where each row's end.
  std::vector<std::uint32_t> occurrences;
  std::vector<std::size_t> row_ends;
  // Each term's column in the whole block.
  std::vector<std::uint32_t> columns;
};

void append_term(TermDictionary& terms, std::uint64_t key, std::string_view text) {
  terms.keys.push_back(key);
  terms.characters += text;
  terms.starts.push_back(terms.characters.size());
}

TokenizedChunk tokenize_chunk(const Column& column, Rows rows) {
  TokenizedChunk chunk;
  KeyIndex index;
  const auto add_occurrence = [&](std::string_view term) {
    const std::uint64_t key = compute_term_key(term);
    chunk.occurrences.push_back(index.insert(key));
    if (index.size() > chunk.terms.keys.size()) append_term(chunk.terms, key, term);
  };
  for (const Row row : rows) {
    if (column.codes[row] != missing_code) visit_terms(column.levels[column.codes[row]], add_occurrence);
    chunk.row_ends.push_back(chunk.occurrences.size());
  }
  chunk.columns.resize(index.size());
  return chunk;
}

// Sets each chunk's `columns`. The keys are sorted in buckets of their highest bits, which run in parallel.
TermDictionary merge_dictionaries(std::span<TokenizedChunk> chunks) {
  struct Entry {
    std::uint64_t key;
    std::uint32_t chunk;
    std::uint32_t term;
  };
  constexpr int bucket_bits = 8;
  std::vector<std::vector<Entry>> buckets(1 << bucket_bits);
  for (std::uint32_t chunk = 0; chunk < chunks.size(); ++chunk) {
    const std::vector<std::uint64_t>& keys = chunks[chunk].terms.keys;
    for (std::uint32_t term = 0; term < keys.size(); ++term)
      buckets[keys[term] >> (64 - bucket_bits)].push_back({keys[term], chunk, term});
  }
  parallel_for(buckets.size(),
               [&](std::size_t bucket) { std::ranges::sort(buckets[bucket], {}, &Entry::key); });
  TermDictionary merged;
  for (const std::vector<Entry>& bucket : buckets) {
    for (const auto& [key, chunk, term] : bucket) {
      if (merged.keys.empty() || merged.keys.back() != key)
        append_term(merged, key, chunks[chunk].terms.get_term(term));
      chunks[chunk].columns[term] = merged.keys.size() - 1;
    }
  }
  return merged;
}

SparseMatrix count_occurrences(TokenizedChunk chunk) {
  for (std::uint32_t& term : chunk.occurrences) term = chunk.columns[term];
  SparseMatrix counts;
  std::size_t start = 0;
  for (const std::size_t end : chunk.row_ends) {
    std::ranges::sort(std::span(chunk.occurrences).subspan(start, end - start));
    for (std::size_t i = start; i < end; ++i) {
      if (i == start || chunk.occurrences[i] != chunk.occurrences[i - 1]) {
        counts.column_indices.push_back(chunk.occurrences[i]);
        counts.values.push_back(0);
      }
      ++counts.values.back();
    }
    counts.row_starts.push_back(counts.values.size());
    start = end;
  }
  return counts;
}

}  // namespace

SparseBlock count_terms(const Column& column, Rows rows) {
  if (column.kind != ColumnKind::category) return count_terms(column.as_category(), rows);
  constexpr std::size_t chunk_rows = 1024;
  std::vector<TokenizedChunk> chunks(divide_round_up(rows.size(), chunk_rows));
  parallel_for_blocks(rows.size(), chunk_rows, [&](std::size_t begin, std::size_t end) {
    chunks[begin / chunk_rows] = tokenize_chunk(column, rows.subspan(begin, end - begin));
  });
  const auto terms = std::make_shared<const TermDictionary>(merge_dictionaries(chunks));
  std::vector<SparseMatrix> parts(chunks.size());
  parallel_for(chunks.size(),
               [&](std::size_t index) { parts[index] = count_occurrences(std::move(chunks[index])); });

  SparseMatrix counts{.column_count = terms->keys.size()};
  for (const SparseMatrix& part : parts) {
    const std::size_t offset = counts.row_starts.back();
    for (const std::size_t end : std::span(part.row_starts).subspan(1))
      counts.row_starts.push_back(offset + end);
  }
  counts.column_indices.reserve(counts.row_starts.back());
  counts.values.reserve(counts.row_starts.back());
  for (SparseMatrix& part : parts) {
    counts.column_indices.append_range(part.column_indices);
    counts.values.append_range(part.values);
    part = {};
  }
  return {std::make_shared<const SparseMatrix>(std::move(counts)), terms};
}

}  // namespace foldwise
