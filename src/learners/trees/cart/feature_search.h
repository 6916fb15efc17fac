// Finds the split of each of a node's drawn features, by whichever method is fastest for the node's size and
// the feature's storage. All methods give the same split.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/cart/coarse_search.h"
#include "learners/trees/cart/level_search.h"
#include "learners/trees/cart/sorted_search.h"

namespace foldwise::trees {

struct FeatureSplit {
  // Less `penalty`.
  double score = invalid_score;
  double penalty = 0;
  // A value goes left if it is at most this. Unless thresholds are random, it is the left child's maximum.
  double threshold = 0;
  bool missing_left = false;
  // If `next_rank` is not zero, the ranks below it go left. Unless thresholds are random, it is then the
  // right child's lowest rank, `last_rank` is the left child's highest, and `threshold` is not set.
  std::uint32_t last_rank = 0;
  std::uint32_t next_rank = 0;
};

// One node's search.
struct SearchRequest {
  const NodeSample& node;
  std::uint64_t node_key;
  std::span<const std::uint32_t> features;
  // Output: one for each of `features`. A split's threshold is valid only if its score ties with the best.
  std::span<FeatureSplit> splits;
  // Output, by categorical feature: the levels that go left. Not written if thresholds are random.
  std::span<std::vector<std::int32_t>> left_levels;
};

class FeatureSearch {
 public:
  // `training` must outlive this.
  explicit FeatureSearch(const TreeTrainingSet& training)
      : training_(training), level_search_(training), coarse_search_(training) {}

  void search_features(const SearchRequest& request);
  // Whether the node's rows all have the same value, where missing is a value.
  [[nodiscard]] bool is_constant(const NodeSample& node, std::size_t feature);
  // Writes the levels that a random `threshold` on a categorical feature sends left.
  void list_random_levels(const NodeSample& node, std::uint64_t node_key, std::size_t feature,
                          double threshold, std::vector<std::int32_t>& left_levels);
  [[nodiscard]] CoarseSearch& get_coarse_search() { return coarse_search_; }

 private:
  struct Nonzero {
    std::uint32_t position;
    std::uint32_t rank;
  };

  [[nodiscard]] bool prefers_nonzeros(const NodeSample& node, std::size_t feature) const;
  // The node's nonzero values in a sparse column, by ascending rank.
  [[nodiscard]] std::span<const Nonzero> list_nonzeros(const NodeSample& node, std::size_t feature);
  [[nodiscard]] FeatureSplit search_nonzeros(const NodeSample& node, std::uint64_t node_key,
                                             std::size_t feature);

  // The row at position i has the rank ranks[indices[i]]. Raises `max_score` to the split's score.
  [[nodiscard]] FeatureSplit search_column(const NodeSample& node, std::size_t feature,
                                           const std::uint32_t* ranks, const Row* indices, double& max_score);
  // 0, 1, 2 ... for each row of `node`.
  [[nodiscard]] const Row* get_positions(const NodeSample& node);
  // As search_ranks does, for any rank count and class count.
  [[nodiscard]] BinSplit search_any_ranks(const NodeSample& node, const std::uint32_t* ranks,
                                          const Row* indices, std::size_t rank_count, double min_score);

  // `indices` are those of up to block_width of the request's features.
  [[nodiscard]] FeatureBlock gather_block(const SearchRequest& request,
                                          std::span<const std::uint32_t> indices);
  void search_gathered_ranks(const SearchRequest& request, std::span<const std::uint32_t> indices,
                             double& max_score);
  // `indices` are those of up to sort_width features.
  void search_by_sorting(const SearchRequest& request, std::span<const std::uint32_t> indices,
                         double& max_score);
  void search_all_thresholds(const SearchRequest& request, std::span<const std::uint32_t> indices);
  [[nodiscard]] FeatureSplit search_random_rank(const NodeSample& node, std::uint64_t node_key,
                                                std::size_t feature);
  void search_random_thresholds(const SearchRequest& request, std::span<const std::uint32_t> indices);
  // Makes the missing values of one lane of the gathered block go left. Returns whether there are any.
  bool send_missing_left(const NodeSample& node, std::size_t feature, std::size_t lane);

  const TreeTrainingSet& training_;
  SplitWorkspace workspace_;
  LevelSearch level_search_;
  CoarseSearch coarse_search_;
  Buffer<double> block_values_;
  Buffer<Nonzero> nonzeros_;
  Buffer<std::uint32_t> rotated_ranks_;
  Buffer<std::uint32_t> node_ranks_;
  Buffer<std::uint32_t> gathered_ranks_;
  std::vector<Row> positions_;
};

}  // namespace foldwise::trees
