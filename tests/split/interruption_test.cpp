#include "core/interruption.h"

#include <gtest/gtest.h>

#include <functional>
#include <numeric>

#include "split/explicit_plan.h"
#include "split/folds.h"
#include "split/subsets.h"
#include "split/time_plan.h"

namespace foldwise::testing {
namespace {

TEST(PlanInterruption, EveryKindOfPlanStopsOnRequest) {
  constexpr std::size_t row_count = 40;
  const FoldConstraints constraints{.strata = {std::vector<std::uint32_t>(row_count, 0), 1}};
  FoldConstraints grouped = constraints;
  grouped.groups = {make_indices(row_count), row_count};
  std::vector<double> times(row_count);
  std::iota(times.begin(), times.end(), 0.0);
  const SplitPlan folds = make_kfold_plan(constraints, 4, 1);
  const std::vector<ExplicitSplit> listed = {{{0, 1}, {2}}};
  const std::vector<std::function<void()>> planners = {
      [&] { (void)make_kfold_plan(constraints, 4, 3); },
      [&] { (void)assign_folds(grouped, 4, 0); },
      [&] { (void)make_holdout_plan(constraints, 0.5, 3); },
      [&] { (void)make_leave_one_out_plan(constraints); },
      [&] { (void)make_time_plan(times, {}); },
      [&] { (void)make_explicit_plan(listed, assign_clusters(constraints)); },
      [&] { (void)make_nested_subsets(folds, constraints, {}, std::vector{0.5}); }};
  for (std::size_t index = 0; index < planners.size(); ++index) {
    Progress progress;
    const auto plan_after_stop = [&] {
      progress.request_stop();
      planners[index]();
    };
    EXPECT_THROW(run_interruptibly(&progress, plan_after_stop), Interrupted) << index;
  }
}

}  // namespace
}  // namespace foldwise::testing
