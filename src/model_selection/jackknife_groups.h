// Delete-a-group jackknife for the sampling error of a custom metric, which is opaque and costly to call.
//
// The metric is not additive over rows, so a few dozen groups replace the resampling clusters. With many
// splits, each split is one group, whose value is its score. Otherwise each split is divided into G groups of
// whole clusters, and a group's value is its jackknife pseudo-value, shifted so that the split's mean is its
// score.
//
// N groups that hold out each row R times have a mean correlation of rho = (R - 1) / (N - 1). Their mean then
// has R times the variance that independent values give, while their sample variance shrinks by 1 - rho.
// Deviations from the mean are scaled by sqrt(R / (1 - rho)), after which groups can be resampled like
// clusters.
#pragma once

#include "core/function_ref.h"
#include "core/matrix.h"
#include "metrics/metric_statistic.h"
#include "split/split_plan.h"

namespace foldwise {

class JackknifeGroups {
 public:
  JackknifeGroups() = default;
  explicit JackknifeGroups(const SplitPlan& plan);

  // The group of each of `rows`. If `is_time_ordered`, groups are contiguous, since adjacent periods are
  // correlated.
  [[nodiscard]] Labels assign_groups(const Labels& clusters, Rows rows, bool is_time_ordered) const;
  // Groups are numbered consecutively across splits.
  [[nodiscard]] std::size_t get_first_group(std::size_t split) const { return split * groups_per_split_; }
  // Rescales the pseudo-values in `sums` (weight, weighted value) to correct for repeated rows.
  void rescale_pseudo_values(MatrixView sums) const;

 private:
  std::size_t groups_per_split_ = 1;
  double scale_ = 1;
};

// Each group's weight and weighted pseudo-value. `full_score` is the score of all `rows`.
[[nodiscard]] Matrix compute_jackknife_sums(const Labels& groups, const LabeledPredictions& rows,
                                            std::size_t output_count, double full_score,
                                            FunctionRef<double(const LabeledPredictions&)> score);

}  // namespace foldwise
