// A 16-bit integer scan of all points that gives each query a candidate list containing all its neighbours.
//
// Points and queries are centred, and each is quantized to integer multiples of its own step size, so that
// one instruction multiplies twice as many columns as it would floats. The *score* of point r for query q is
//   (1 - e) |r|^2 - 2 q.r + m * (categories that differ),
// where q.r is exact in integers and the rest is in single precision. But for rounding and e, it is the
// squared distance D of the rounded pair less a constant of the query, `offset`. Single precision moves it by
// less than e (|r|^2 + s), where e = 1.1 (categories + 8) 2^-23 and s = |q|^2 + m * categories. As |r|^2 <= 2
// |q|^2 + 2 D,
//   score + offset - e s  <=  D  <=  (score + offset + 5 e s) / (1 - 4 e).
// Quantization moves no point by more than a fraction c of its length, which is at most |q| + sqrt(d) at a
// true squared distance d. With b = c |q| + (how far it moves the query),
//   (1 - c) sqrt(d) - b  <=  sqrt(D)  <=  (1 + c) sqrt(d) + b.
// These turn the k-th lowest score into a limit on distance, and that into a limit on scores. None mentions
// |r|, so an outlier loosens no other point's bound.
//
// Most of the work beyond the arithmetic goes on points that are listed and later dropped. So the filter
// estimates the k-th lowest score early, from the fraction of the points scanned. The estimate is valid if k
// points end at or below it; the rare query for which they do not is filtered again without it.
#pragma once

#include <cstdint>
#include <vector>

#include "learners/neighbors/search.h"

namespace foldwise::neighbors {

struct QuantizedPoints {
  static constexpr std::size_t panel_size = 64;

  // Each has a row for each panel, which holds one column after another.
  // (1 - e) |r|^2, infinite for padding, and then the step size.
  BasicMatrix<float> norms_and_steps;
  // Each element packs two quantized columns. There is at least one pair.
  BasicMatrix<std::int32_t> pairs;
  BasicMatrix<std::int32_t> one_hot_indices;
  // The index of each point. Any prefix of the panels is a representative sample, even of a sorted table.
  BasicMatrix<std::int32_t> indices;
  // m.
  float mismatch_penalty = 0;
  // e.
  double error = 0;
  // c.
  double quantization_error = 0;
  // The factor applied to squared distances.
  double squared_scale = 1;
};

// A query, and the points that may still be among its nearest.
struct CandidateList {
  // -2 q is `factor` times these.
  std::span<const std::int32_t> pairs;
  float factor = 0;
  std::span<const std::int32_t> one_hot_indices;
  double offset = 0;
  // e s. Infinite for a query beyond float's range, which then keeps every point.
  double rounding_slack = 0;
  // b.
  double distance_error = 0;

  // The assumed upper bound on the k-th lowest score.
  float kth_score_bound = 0;
  // The resulting upper bound on any neighbour's score.
  float limit = 0;
  std::size_t size = 0;
  // The size at which the limit is next lowered.
  std::size_t prune_size = 0;
  Buffer<float> scores;
  Buffer<std::int32_t> indices;
};

// The filter processes this many candidate lists at once, and requires a multiple of it.
inline constexpr std::size_t query_tile_size = 4;

// Fills each of `candidate_lists` with the candidates for its query.
void filter_candidates(const QuantizedPoints& points, NeighborOptions options,
                       std::span<CandidateList> candidate_lists);

}  // namespace foldwise::neighbors
