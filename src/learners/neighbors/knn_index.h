// A search index over a training set. One search at the largest k predicts for every candidate.
#pragma once

#include <memory>
#include <span>

#include "learners/neighbors/vote_aggregator.h"

namespace foldwise::neighbors {

class KnnIndex {
 public:
  // `max_neighbors` bounds the `neighbor_count` of every prediction, and must not exceed the row count.
  KnnIndex(const Dataset& data, Rows rows, Scaling scaling, std::size_t max_neighbors, PairwiseMetric metric);
  KnnIndex(const Record& record, const Schema& schema, std::size_t max_neighbors);
  KnnIndex(const KnnIndex&) = delete;
  KnnIndex& operator=(const KnnIndex&) = delete;

  // Fills a row of `values` for each of `parameter_sets`. Returns VoteAggregator::list_detected_ties.
  std::vector<std::size_t> predict(const Inputs& inputs, Rows rows,
                                   std::span<const KnnParameters> parameter_sets, MatrixView values) const;

  [[nodiscard]] std::size_t get_row_count() const { return votes_.get_row_count(); }
  [[nodiscard]] Record to_record() const;

 private:
  PairwiseMetric metric_;
  Task task_;
  std::size_t output_count_;
  Encoder encoder_;
  // One for each unique point.
  EncodedFeatures points_;
  VoteTable votes_;
  std::unique_ptr<NeighborSearch> search_;
};

}  // namespace foldwise::neighbors
