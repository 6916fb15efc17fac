// Ranks a dataset's columns on training rows, by the measure that suits a learner.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "learners/learner.h"
#include "learners/linear/splits.h"

namespace foldwise {

enum class RankingMethod {
  forward_selection,
  // Forward selection on the class indicators, for as long as its gains are significant.
  forward_selection_for_classes,
  additive_fit,
};

[[nodiscard]] RankingMethod choose_ranking_method(const LearnerInfo& info, const Schema& schema);

// The best `count` indices into list_feature_columns, best first. Reads only `rows`.
[[nodiscard]] std::vector<Row> rank_columns(RankingMethod method, const Dataset& data, Rows rows,
                                            std::size_t count, const FitContext& context);

[[nodiscard]] CostEstimate estimate_ranking_cost(RankingMethod method, const Dataset& data,
                                                 const SplitPlan& plan, std::size_t count);

// rank_columns on each split's training rows. Forward selection merges each Gram matrix from shared blocks.
class SplitRankings {
 public:
  SplitRankings(RankingMethod method, const Dataset& data, const SplitPlan& plan, const FitContext& context);

  // Ranks at least `count` columns in each of `splits`, or all if there are fewer.
  void rank_splits(std::span<const std::size_t> splits, std::size_t count);
  // At most `count` columns. Call after rank_splits.
  [[nodiscard]] Rows get_best_columns(std::size_t split, std::size_t count) const {
    return Rows(rankings_[split]).first(std::min(count, rankings_[split].size()));
  }

 private:
  RankingMethod method_;
  linear::SweepInputs inputs_;
  std::size_t column_count_;
  std::optional<linear::SplitMoments> moments_;
  std::vector<std::vector<Row>> rankings_;
};

}  // namespace foldwise
