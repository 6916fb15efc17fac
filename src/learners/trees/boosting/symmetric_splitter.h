// Finds the rule for each depth of a symmetric tree, from the histograms of all its leaves.
//
// With random thresholds, each tree merges a numeric column's bins into a few slots at a random offset. So a
// tree searches a fraction of the thresholds, and the ensemble uses all of them. Only the rows on the smaller
// side of the previous rule are read: the other leaves' histograms come from subtraction.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/random.h"
#include "learners/objectives/objective.h"
#include "learners/trees/boosting/boosting_options.h"
#include "learners/trees/boosting/symmetric_kernels.h"
#include "learners/trees/ensemble/bins.h"

namespace foldwise::trees {

// The maximum slot count of a numeric column with random thresholds. On few rows, scanning the slots is a
// large part of the time, and fewer slots are as accurate.
[[nodiscard]] inline std::size_t get_random_slot_count(std::size_t row_count) {
  return row_count < 8192 ? 16 : 32;
}

class SymmetricSplitter {
 public:
  // `columns` outlives this.
  SymmetricSplitter(const BinnedColumns& columns, const TreeOptions& options);

  // Draws the tree's features and slots.
  void start_tree(const objectives::Derivatives& derivatives, Random& random);
  // The best split for the leaves at `depth`, if any lowers the loss. Calls must follow the order of depths.
  // `rows` are the sampled rows: at depth 0 all of them, and otherwise those whose last leaf bit equals
  // `is_right_side`.
  [[nodiscard]] NodeSplit find_best_split(std::size_t depth, Rows rows, bool is_right_side,
                                          const LeafIndex* leaves);
  // Whether any training row is in the missing-value bin of `column`.
  [[nodiscard]] bool has_missing(std::size_t column) const { return has_missing_[column]; }

 private:
  struct Candidate {
    std::uint32_t column = 0;
    std::size_t slot_count = 0;
    // Its offset in `prefix_sums_`.
    std::size_t offset = 0;
    // The order in which the slots join the left side. Empty for a numeric column.
    std::vector<std::uint8_t> slot_order;
    // The results of the last search. The scores are in fixed-point units.
    std::size_t best_slot = 0;
    float best_score = 0;
    float unsplit_score = 0;
  };
  // Consecutive candidates.
  struct Group {
    std::size_t first = 0;
    std::size_t size = 0;
    std::size_t slot_count = 0;
  };

  void add_candidate(std::uint32_t column, Random& random);
  void search_group(std::size_t index, std::size_t depth, const SampledRows& sample);
  void sort_levels(const SlotSum* histogram, Candidate& candidate) const;
  // `histogram` starts at the candidate's first slot, and `leaf_stride` elements separate its leaves.
  void search_candidate(const SlotSum* histogram, std::size_t leaf_stride, std::size_t depth,
                        Candidate& candidate);
  [[nodiscard]] NodeSplit make_split(std::size_t index) const;

  const BinnedColumns& columns_;
  TreeOptions options_;
  std::vector<std::uint32_t> feature_columns_;
  std::vector<bool> has_missing_;

  Buffer<SlotSum> derivatives_;
  double hessian_step_ = 1;
  // In fixed-point units.
  double null_gain_ = 0;
  std::vector<Candidate> candidates_;
  // One for each candidate.
  std::vector<SlotMap> slot_maps_;
  std::vector<Group> groups_;
  // Groups × padded rows.
  Buffer<std::uint64_t> words_;
  std::size_t word_stride_;
  // The larger child replaces its parent, so a leaf's prefix sums are at its index XOR `storage_flips_`.
  Buffer<SlotSum> prefix_sums_;
  std::size_t prefix_sum_count_ = 0;
  std::size_t storage_flips_ = 0;
};

}  // namespace foldwise::trees
