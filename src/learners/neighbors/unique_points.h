// Training rows with equal features are deduplicated into one *unique point* for the search. They always tie,
// so they always vote together: a million duplicates of a row cost no more than one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"

namespace foldwise::neighbors {

// The contribution of `row_count` rows to one output of a prediction.
struct WeightedVote {
  std::uint32_t row_count = 0;
  std::uint32_t output = 0;
  double weight = 0;
  // With one output, the weighted sum of the targets; with one for each class, the weight again.
  double weighted_sum = 0;

  [[nodiscard]] static WeightedVote make_for_row(const Dataset& data, Row row);
};

struct VoteTable {
  // Grouped by unique point, with at most one vote for each output.
  std::vector<WeightedVote> entries;
  // The offset of each unique point in `entries`, and then entries.size().
  std::vector<std::uint32_t> offsets;
  // For each unique point, whether its rows have different targets. It is not stored with a model.
  std::vector<bool> has_mixed_targets;

  [[nodiscard]] std::span<const WeightedVote> get_votes(std::size_t point_index) const {
    // If every point has one vote, reading `offsets` would only add a cache miss.
    if (entries.size() + 1 == offsets.size()) return {&entries[point_index], 1};
    return std::span(entries).subspan(offsets[point_index], offsets[point_index + 1] - offsets[point_index]);
  }
  [[nodiscard]] std::size_t get_row_count() const;

  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static VoteTable load(const Record& record, std::size_t unique_count, std::size_t outputs);
};

struct UniquePoints {
  // The unique point of each input row, in input order.
  std::vector<std::uint32_t> point_indices;
  // A representative row of each unique point.
  std::vector<Row> rows;
  VoteTable votes;
};

[[nodiscard]] UniquePoints find_unique_points(const Dataset& data, Rows rows);

}  // namespace foldwise::neighbors
