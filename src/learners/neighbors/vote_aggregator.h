// Turns one list of neighbours into every candidate's prediction.
//
// Neighbours join in groups of equal distance. If t rows tie at the k-th distance and j rows are nearer, each
// of the t casts (k - j) / t of its vote, so no order of rows is preferred. Probabilities are rounded to
// twelve decimals: votes that tie then tie exactly, in whatever order they were added.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "learners/neighbors/search.h"
#include "learners/neighbors/unique_points.h"

namespace foldwise::neighbors {

// Which effects of choosing among the rows tied at the k-th distance to detect.
enum class TieDetection { none, changed_class, changed_value };

struct KnnParameters {
  std::size_t neighbor_count = 0;
  // Votes are divided by the distance. If some neighbours are at distance zero, only those vote.
  bool is_distance_weighted = false;
  TieDetection tie_detection = TieDetection::none;
};

[[nodiscard]] std::size_t get_max_neighbors(std::span<const KnnParameters> parameter_sets);

// A training row whose vote is excluded, for leave-one-out.
struct ExcludedRow {
  std::size_t point_index = 0;
  WeightedVote vote;
};

class VoteAggregator {
 public:
  VoteAggregator(const VoteTable& votes, std::span<const KnnParameters> parameter_sets, Task task,
                 std::size_t outputs);

  // Writes the outputs for index `query` in each parameter set's row of `values`. `nearest` must contain
  // enough rows for the largest `neighbor_count`.
  void predict(std::span<const Neighbor> nearest, TieTolerance ties, std::size_t query, MatrixView values,
               const ExcludedRow* excluded_row = nullptr);
  // The indices of the parameter sets whose `tie_detection` has found a tie, for any query so far.
  [[nodiscard]] std::vector<std::size_t> list_detected_ties() const;

 private:
  const VoteTable& votes_;
  std::span<const KnnParameters> parameter_sets_;
  // Indices of `parameter_sets_`: uniform weighting first, then by `neighbor_count`.
  std::vector<std::size_t> order_;
  Task task_;
  std::vector<bool> has_detected_tie_;
  // Scratch space for two sums of each output.
  Matrix weighted_sums_;
};

}  // namespace foldwise::neighbors
