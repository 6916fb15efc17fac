// Leave-one-out from one search over all rows, with the same predictions as refitting.
//
// Each split scales and imputes in its own way, but only slightly so. If leaving a row out multiplies no
// column's scale by less than r <= 1, and moves the imputed values by a distance s, then for any other row
//   the split's distance  >=  r * (the distance under the scaling of all rows - s).
// So the search finds a few more rows than are needed, the split ranks them by its own distances, and the
// bound shows that no row beyond them could be nearer. Where it does not, the split scans every row.
#pragma once

#include <memory>
#include <span>

#include "learners/neighbors/vote_aggregator.h"

namespace foldwise::neighbors {

class LeaveOneOutKnn {
 public:
  // `data` and `rows` must outlive it. Requires rows.size() > `max_neighbors`.
  LeaveOneOutKnn(const Dataset& data, Rows rows, Scaling scaling, std::size_t max_neighbors);
  LeaveOneOutKnn(const LeaveOneOutKnn&) = delete;
  LeaveOneOutKnn& operator=(const LeaveOneOutKnn&) = delete;

  // Predicts rows[i] from all other rows, for each i in `row_indices`. `values` has a row per parameter set.
  // Returns VoteAggregator::list_detected_ties.
  std::vector<std::size_t> predict(Rows row_indices, std::span<const KnnParameters> parameter_sets,
                                   MatrixView values) const;

 private:
  [[nodiscard]] NumericSummary summarize_column_without(Row row, std::size_t column) const;
  // Encodes only the numeric features.
  [[nodiscard]] Encoder fit_encoder_without(Row row) const;
  [[nodiscard]] EncodedFeatures encode_queries(Rows rows) const;
  // A lower bound under `split_encoder` for any point at `distance` or more under the scaling of all rows.
  [[nodiscard]] double compute_distance_bound(const Encoder& split_encoder, double distance) const;
  // Sets `nearest` to the nearest of `candidates` by the split's own distances.
  void rank_candidates(std::size_t index, Point query, const Encoder& split_encoder,
                       std::span<const Neighbor> candidates, std::vector<Neighbor>& nearest) const;

  const Dataset& data_;
  Rows rows_;
  Scaling scaling_;
  std::size_t max_neighbors_;
  FeatureSummary summary_;
  Encoder encoder_;
  UniquePoints unique_points_;
  EncodedFeatures points_;
  // The number of rows with a 1 in each one-hot column.
  std::vector<std::uint32_t> level_row_counts_;
  std::unique_ptr<NeighborSearch> search_;
};

}  // namespace foldwise::neighbors
