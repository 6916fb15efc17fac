// Splits one node: draws its features, chooses the best of their splits, and partitions its rows.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "learners/trees/cart/feature_search.h"
#include "learners/trees/cart/keyed_random.h"

namespace foldwise::trees {

class NodeSplitter {
 public:
  struct Result {
    SplitRule rule;
    // Zero if the node has no valid split.
    std::size_t left_count = 0;
    double impurity_decrease = 0;
  };

  // `training` must outlive this.
  explicit NodeSplitter(const TreeTrainingSet& training);

  [[nodiscard]] NodeSample& get_node() { return node_; }
  // Splits get_node(), which must be prepared for search, and moves the left child's `rows` to the front.
  [[nodiscard]] Result split_node(std::uint64_t node_key, std::span<Row> rows);

 private:
  // Moves a random one of the features from `index` on to `index`.
  void draw_feature(std::size_t index, KeyedRandom& random);
  void search_features(std::uint64_t node_key, std::size_t begin, std::size_t end);
  // Returns an index into `features_`, or no_limit if no drawn feature has a valid split.
  [[nodiscard]] std::size_t choose_feature(std::uint64_t node_key);
  [[nodiscard]] Result apply_split(std::uint64_t node_key, std::uint32_t feature, const FeatureSplit& split,
                                   std::span<Row> rows);

  const TreeTrainingSet& training_;
  NodeSample node_;
  FeatureSearch search_;
  std::vector<std::unique_ptr<FeatureSearch>> parallel_searches_;
  // The identity permutation between nodes, so that a node's draws depend on its key alone.
  std::vector<std::uint32_t> features_;
  // The swaps that have drawn the current node's features.
  std::vector<std::uint32_t> swap_indices_;
  std::vector<FeatureSplit> splits_;
  std::vector<std::uint32_t> tied_indices_;
  std::vector<std::vector<std::int32_t>> left_levels_;
  Buffer<Row> scratch_;
};

}  // namespace foldwise::trees
