// Split plans for exchangeable rows or groups of rows.
#pragma once

#include <cstdint>
#include <span>

#include "split/split_plan.h"

namespace foldwise {

// Stratification and group constraints for fold assignment.
struct FoldConstraints {
  // Each fold gets an equal fraction of each stratum. A single stratum disables stratification.
  Labels strata;
  // Rows of a group stay together. With no labels, each row is its own group.
  Labels groups;
  std::uint64_t seed = 0;
  // Contiguous blocks, or the last rows, in place of a shuffle.
  bool is_ordered = false;

  [[nodiscard]] std::size_t get_row_count() const { return strata.by_row.size(); }
  [[nodiscard]] bool is_grouped() const { return !groups.by_row.empty(); }
  // The number of items to assign: groups if grouped, otherwise rows.
  [[nodiscard]] std::size_t get_item_count() const { return is_grouped() ? groups.count : get_row_count(); }
};

// Up to `count` strata of about equal size, by the order of the values. Equal values share a stratum.
[[nodiscard]] Labels make_quantile_strata(std::span<const double> values, std::size_t count);

// Labels 0, 1, ... for the distinct values in `labels`, in their order.
[[nodiscard]] Labels compact_labels(std::vector<std::uint32_t> labels);

// Resampling clusters: the rows or groups themselves, or 256 random sets of them if there are more.
[[nodiscard]] Labels assign_clusters(const FoldConstraints& constraints);

// Requires fold_count <= constraints.get_item_count(); then no fold is empty.
[[nodiscard]] Labels assign_folds(const FoldConstraints& constraints, std::size_t fold_count,
                                  std::size_t repeat = 0);

// Label 1 for about `fraction` of the rows, and 0 for the others. With at least two items, both labels occur.
[[nodiscard]] Labels assign_holdout(const FoldConstraints& constraints, double fraction,
                                    std::string_view purpose, std::size_t repeat = 0);

[[nodiscard]] SplitPlan make_kfold_plan(const FoldConstraints& constraints, std::size_t fold_count,
                                        std::size_t repeat_count);
[[nodiscard]] SplitPlan make_holdout_plan(const FoldConstraints& constraints, double fraction,
                                          std::size_t repeat_count);
// One row at a time, or one group.
[[nodiscard]] SplitPlan make_leave_one_out_plan(const FoldConstraints& constraints);
[[nodiscard]] SplitPlan make_predefined_folds_plan(const FoldConstraints& constraints, const Labels& folds);
// One split that holds out every row and trains on none: for scoring predictions that already exist.
[[nodiscard]] SplitPlan make_scoring_plan(Labels clusters);

}  // namespace foldwise
