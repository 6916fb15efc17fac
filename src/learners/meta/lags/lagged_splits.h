// A plan's splits with lag features, as datasets and plans that any sweep can run on.
//
// A training row's features are the same in every split whose training set is an earlier part of the same
// history. Such splits form a group, if they have the same anchor. Its dataset has those rows once, and then
// a copy of each split's held-out rows as forecast from that split. So sweeps share work between splits as
// usual.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "learners/meta/lags/lag_encoder.h"
#include "split/split_plan.h"

namespace foldwise {

struct LaggedProblem {
  Dataset data;
  SplitPlan plan;
  // For each row, its index in the original dataset.
  std::vector<Row> source_rows;
  // As AnchoredLags::offsets.
  std::vector<double> offsets;
  // For each split, the smallest prediction: see get_prediction_floor.
  std::vector<double> floors;
};

// An anchored forecast may fall below every training target. If the smallest of those is zero, as with
// counts, the result is zero; otherwise it is minus infinity.
[[nodiscard]] double get_prediction_floor(const Dataset& data, Rows training_rows);

class LaggedSplits {
 public:
  struct Group {
    // The original index of each of its problem's splits, by ascending end of training.
    std::vector<std::size_t> splits;
    std::optional<std::size_t> anchor;
    // Null if the problems of all groups would take too much memory: see build_problem.
    std::shared_ptr<const LaggedProblem> problem;
  };

  // Does not refer to its arguments afterwards.
  LaggedSplits(const LagLayout& layout, const Dataset& data, const SplitPlan& plan, bool allows_anchor);

  [[nodiscard]] const LagLayout& get_layout() const { return layout_; }
  [[nodiscard]] std::span<const Group> get_groups() const { return groups_; }
  // `data` and `plan` are those of the constructor.
  [[nodiscard]] std::shared_ptr<const LaggedProblem> build_problem(const Group& group, const Dataset& data,
                                                                   const SplitPlan& plan) const;

 private:
  void group_splits(const Dataset& data, const SplitPlan& plan, bool allows_anchor);

  LagLayout layout_;
  // For each original split, the time of its last training row.
  std::vector<double> training_ends_;
  std::vector<Group> groups_;
};

}  // namespace foldwise
