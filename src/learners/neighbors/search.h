// Exact search for the nearest points, ties included.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "learners/neighbors/points.h"

namespace foldwise::neighbors {

struct Neighbor {
  // Squared, under either metric.
  double distance = 0;
  std::uint32_t point = 0;
};

// Decides which squared distances are equal up to rounding, as those from 0.2 to 0.1 and to 0.3 are.
class TieTolerance {
 public:
  explicit TieTolerance(const Encoder& encoder);

  // The largest squared distance that ties with `distance`.
  [[nodiscard]] double get_tie_limit(double distance) const {
    return distance * (1 + 1e-10) + absolute_tolerance_;
  }

 private:
  // The largest rounding error between an imputed value and a value that equals the mean, as a squared
  // distance.
  double absolute_tolerance_ = 0;
};

struct NeighborOptions {
  std::size_t neighbor_count;
  TieTolerance ties;
  // Not the product.
  PairwiseMetric metric = PairwiseMetric::squared_distance;
};

class NeighborSearch {
 public:
  using ResultCallback = FunctionRef<void(std::size_t query, std::span<const Neighbor> nearest)>;

  virtual ~NeighborSearch() = default;
  // Calls `on_result` for each query with its `neighbor_count` nearest points (or all, if fewer) and those
  // tied with the last, nearest first. Thread-safe.
  virtual void find_neighbors(const EncodedFeatures& queries, ResultCallback on_result) const = 0;
};

// `points` must outlive the search. `make_search` selects one of the others by the shape of `points` and
// the metric. Only the k-d tree supports both metrics.
[[nodiscard]] std::unique_ptr<NeighborSearch> make_search(const EncodedFeatures& points,
                                                          NeighborOptions options);
// The 8-bit scan where it is the faster, and otherwise the 16-bit one.
[[nodiscard]] std::unique_ptr<NeighborSearch> make_quantized_scan(const EncodedFeatures& points,
                                                                  NeighborOptions options);
[[nodiscard]] std::unique_ptr<NeighborSearch> make_byte_scan(const EncodedFeatures& points,
                                                             NeighborOptions options);
[[nodiscard]] std::unique_ptr<NeighborSearch> make_filtered_scan(const EncodedFeatures& points,
                                                                 NeighborOptions options);
[[nodiscard]] std::unique_ptr<NeighborSearch> make_product_scan(const EncodedFeatures& points,
                                                                NeighborOptions options);
[[nodiscard]] std::unique_ptr<NeighborSearch> make_manhattan_scan(const EncodedFeatures& points,
                                                                  NeighborOptions options);
[[nodiscard]] std::unique_ptr<NeighborSearch> make_kd_tree(const EncodedFeatures& points,
                                                           NeighborOptions options);

[[nodiscard]] bool should_use_kd_tree(std::size_t points, std::size_t dimensions, std::size_t neighbor_count);

// Sorts `neighbors`, and keeps the nearest `options.neighbor_count` and their ties.
void keep_nearest(std::vector<Neighbor>& neighbors, NeighborOptions options);
// Sets the squared Euclidean distance from `query` to each of `candidates`.
void compute_exact_distances(Point query, const EncodedFeatures& points, std::span<Neighbor> candidates);
// Calls `compute_exact_distances`, then `keep_nearest`.
void rerank_candidates(Point query, const EncodedFeatures& points, NeighborOptions options,
                       std::vector<Neighbor>& candidates);

}  // namespace foldwise::neighbors
