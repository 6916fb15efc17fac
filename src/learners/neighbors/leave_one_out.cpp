#include "learners/neighbors/leave_one_out.h"

#include <algorithm>
#include <cmath>

namespace foldwise::neighbors {

LeaveOneOutKnn::LeaveOneOutKnn(const Dataset& data, Rows rows, Scaling scaling, std::size_t max_neighbors)
    : data_(data),
      rows_(rows),
      scaling_(scaling),
      max_neighbors_(max_neighbors),
      summary_(summarize_features(data, rows)),
      encoder_(Encoder::fit(summary_, scaling)),
      unique_points_(find_unique_points(data, rows)),
      points_(encoder_.encode(data.inputs, unique_points_.rows)),
      level_row_counts_(encoder_.width, 0),
      search_(make_search(points_, {max_neighbors + max_neighbors / 8 + 8, TieTolerance(encoder_)})) {
  for (const std::uint32_t point_index : unique_points_.point_indices) {
    for (const std::int32_t one_hot_index : points_.one_hot_indices.get_row(point_index))
      ++level_row_counts_[one_hot_index];
  }
}

NumericSummary LeaveOneOutKnn::summarize_column_without(Row row, std::size_t column) const {
  const NumericSummary& all = summary_.numeric_features[column];
  const double removed_value = data_.inputs.numeric_values(row, column);
  if (std::isnan(removed_value)) return all;
  const double weight = data_.get_weight(row);
  NumericSummary rest = all;
  rest.weight -= weight;
  rest.mean -= weight / rest.weight * (removed_value - all.mean);
  rest.scatter -= weight * (removed_value - all.mean) * (removed_value - rest.mean);
  // Downdating is stable while half the weight and scatter remain, which fails for only a few rows of a
  // column. A column that becomes constant is among those, so elsewhere the minimum and maximum need no
  // update.
  if (rest.weight >= all.weight / 2 && rest.scatter >= all.scatter / 2) return rest;
  rest = {};
  for (const Row other : rows_) {
    const double value = data_.inputs.numeric_values(other, column);
    if (other != row && !std::isnan(value))
      rest.merge({.weight = data_.get_weight(other), .mean = value, .min_value = value, .max_value = value});
  }
  return rest;
}

Encoder LeaveOneOutKnn::fit_encoder_without(Row row) const {
  FeatureSummary rest{Schema()};
  rest.weight = summary_.weight - data_.get_weight(row);
  if (rest.weight < summary_.weight / 2) {
    rest.weight = 0;
    for (const Row other : rows_) rest.weight += other != row ? data_.get_weight(other) : 0;
  }
  rest.numeric_features.resize(summary_.numeric_features.size());
  for (std::size_t column = 0; column < rest.numeric_features.size(); ++column)
    rest.numeric_features[column] = summarize_column_without(row, column);
  return Encoder::fit(rest, scaling_);
}

EncodedFeatures LeaveOneOutKnn::encode_queries(Rows rows) const {
  EncodedFeatures queries = encoder_.encode(data_.inputs, rows);
  for (std::int32_t& one_hot_index : queries.one_hot_indices.get_values()) {
    if (level_row_counts_[one_hot_index] == 1) one_hot_index = unseen_level;
  }
  return queries;
}

double LeaveOneOutKnn::compute_distance_bound(const Encoder& split_encoder, double distance) const {
  double ratio = 1;
  double shift = 0;
  for (std::size_t column = 0; column < split_encoder.scale_factors.size(); ++column) {
    const double factor = encoder_.scale_factors[column];
    if (factor > 0) ratio = std::min(ratio, split_encoder.scale_factors[column] / factor);
    const double moved = (split_encoder.fill_values[column] - encoder_.fill_values[column]) * factor;
    if (summary_.numeric_features[column].has_missing) shift += moved * moved;
  }
  const double min_distance = ratio * std::max(0.0, std::sqrt(distance) - std::sqrt(shift));
  return min_distance * min_distance;
}

void LeaveOneOutKnn::rank_candidates(std::size_t index, Point query, const Encoder& split_encoder,
                                     std::span<const Neighbor> candidates,
                                     std::vector<Neighbor>& nearest) const {
  const auto query_values = data_.inputs.numeric_values.get_row(rows_[index]);
  const auto impute_value = [&](double value, std::size_t column) {
    return std::isnan(value) ? split_encoder.fill_values[column] : value;
  };
  nearest.clear();
  for (const Neighbor& candidate : candidates) {
    const std::uint32_t point_index = candidate.point;
    if (point_index == unique_points_.point_indices[index]) {
      const auto votes = unique_points_.votes.get_votes(point_index);
      if (votes.size() == 1 && votes[0].row_count == 1) continue;
    }
    const auto values = data_.inputs.numeric_values.get_row(unique_points_.rows[point_index]);
    double distance = 0;
    for (std::size_t column = 0; column < values.size(); ++column) {
      const double gap = (impute_value(query_values[column], column) - impute_value(values[column], column)) *
                         split_encoder.scale_factors[column];
      distance += gap * gap;
    }
    for (std::size_t category = 0; category < query.one_hot_indices.size(); ++category)
      distance += compute_level_distance(query.one_hot_indices[category],
                                         points_.one_hot_indices(point_index, category));
    nearest.push_back({distance, point_index});
  }
  keep_nearest(nearest, {max_neighbors_, TieTolerance(split_encoder)});
}

std::vector<std::size_t> LeaveOneOutKnn::predict(Rows row_indices,
                                                 std::span<const KnnParameters> parameter_sets,
                                                 MatrixView values) const {
  const std::vector<Row> rows = gather_elements(rows_, row_indices);
  const EncodedFeatures queries = encode_queries(rows);
  VoteAggregator aggregator(unique_points_.votes, parameter_sets, data_.schema.task,
                            data_.schema.get_output_count());
  std::vector<Neighbor> nearest;
  std::vector<Neighbor> all_points;
  search_->find_neighbors(queries, [&](std::size_t query, std::span<const Neighbor> candidates) {
    const Encoder split_encoder = fit_encoder_without(rows[query]);
    const TieTolerance ties(split_encoder);
    rank_candidates(row_indices[query], get_point(queries, query), split_encoder, candidates, nearest);
    if (candidates.size() < get_point_count(points_) &&
        ties.get_tie_limit(nearest.back().distance) >=
            compute_distance_bound(split_encoder, candidates.back().distance)) {
      for (std::uint32_t point_index = all_points.size(); point_index < get_point_count(points_);
           ++point_index)
        all_points.push_back({.point = point_index});
      rank_candidates(row_indices[query], get_point(queries, query), split_encoder, all_points, nearest);
    }
    const ExcludedRow excluded_row{unique_points_.point_indices[row_indices[query]],
                                   WeightedVote::make_for_row(data_, rows[query])};
    aggregator.predict(nearest, ties, query, values, &excluded_row);
  });
  return aggregator.list_detected_ties();
}

}  // namespace foldwise::neighbors
