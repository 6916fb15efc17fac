#include "learners/neighbors/knn_index.h"

namespace foldwise::neighbors {

KnnIndex::KnnIndex(const Dataset& data, Rows rows, Scaling scaling, std::size_t max_neighbors,
                   PairwiseMetric metric)
    : metric_(metric),
      task_(data.schema.task),
      output_count_(data.schema.get_output_count()),
      encoder_(Encoder::fit(data, rows, scaling)) {
  UniquePoints unique_points = find_unique_points(data, rows);
  points_ = encoder_.encode(data.inputs, unique_points.rows);
  votes_ = std::move(unique_points.votes);
  // Every unique point has a row, so the k nearest points contain the k nearest rows.
  search_ = make_search(points_, {max_neighbors, TieTolerance(encoder_), metric_});
}

KnnIndex::KnnIndex(const Record& record, const Schema& schema, std::size_t max_neighbors)
    : metric_(record.has_field("manhattan") ? PairwiseMetric::manhattan_distance
                                            : PairwiseMetric::squared_distance),
      task_(schema.task),
      output_count_(schema.get_output_count()),
      encoder_(Encoder::load(record.get_child("encoder"), schema)),
      points_(load_points(record.get_child("points"), encoder_)),
      votes_(VoteTable::load(record.get_child("ballots"), get_point_count(points_), output_count_)) {
  Record::require_valid_field(max_neighbors >= 1 && max_neighbors <= get_row_count(), "n_neighbors");
  search_ = make_search(points_,
                        {std::min(max_neighbors, get_point_count(points_)), TieTolerance(encoder_), metric_});
}

std::vector<std::size_t> KnnIndex::predict(const Inputs& inputs, Rows rows,
                                           std::span<const KnnParameters> parameter_sets,
                                           MatrixView values) const {
  VoteAggregator aggregator(votes_, parameter_sets, task_, output_count_);
  const TieTolerance ties(encoder_);
  search_->find_neighbors(encoder_.encode(inputs, rows),
                          [&](std::size_t query, std::span<const Neighbor> nearest) {
                            aggregator.predict(nearest, ties, query, values);
                          });
  return aggregator.list_detected_ties();
}

Record KnnIndex::to_record() const {
  Record record;
  if (metric_ == PairwiseMetric::manhattan_distance) record.set("manhattan", 1.0);
  return record.set("encoder", encoder_.to_record())
      .set("points", store_points(points_))
      .set("ballots", votes_.to_record());
}

}  // namespace foldwise::neighbors
