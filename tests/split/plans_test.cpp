#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/random.h"
#include "foldwise/error.h"
#include "io/dates.h"
#include "split/folds.h"
#include "split/time_plan.h"

namespace foldwise {
namespace {

// Label i for counts[i] consecutive rows.
Labels make_label_runs(const std::vector<std::size_t>& counts) {
  Labels labels{.count = counts.size()};
  for (std::uint32_t label = 0; label < counts.size(); ++label)
    labels.by_row.insert(labels.by_row.end(), counts[label], label);
  return labels;
}

std::vector<int> count_times_held_out(const SplitPlan& plan) {
  std::vector<int> times(plan.get_clusters().by_row.size(), 0);
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    for (const Row row : plan.get_held_out_rows(split)) ++times[row];
  }
  return times;
}

std::size_t count_label(const Labels& labels, Rows rows, std::uint32_t label) {
  return std::ranges::count(gather_elements(labels.by_row, rows), label);
}

bool are_groups_disjoint(const SplitPlan& plan, const Labels& groups) {
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    const std::vector<std::uint32_t> held_out = gather_elements(groups.by_row, plan.get_held_out_rows(split));
    if (held_out.empty() || plan.get_training_size(split) == 0) return false;
    for (const std::uint32_t group : gather_elements(groups.by_row, plan.get_training_rows(split))) {
      if (std::ranges::count(held_out, group) > 0) return false;
    }
  }
  return true;
}

std::vector<Row> sort_rows(Rows rows) {
  std::vector<Row> copy(rows.begin(), rows.end());
  std::ranges::sort(copy);
  return copy;
}

TEST(Folds, EachHasAnEqualFractionOfEveryStratumToWithinOneRow) {
  const FoldConstraints constraints{.strata = make_label_runs({47, 30, 13})};
  const SplitPlan plan = make_kfold_plan(constraints, 5, 2);
  ASSERT_EQ(plan.get_split_count(), 10);
  for (std::size_t split = 0; split < 10; ++split) {
    EXPECT_EQ(plan.get_held_out_rows(split).size(), 18);
    EXPECT_NEAR(count_label(constraints.strata, plan.get_held_out_rows(split), 0), 47 / 5.0, 1);
    EXPECT_EQ(count_label(constraints.strata, plan.get_held_out_rows(split), 1), 6);
  }
  EXPECT_NE(sort_rows(plan.get_held_out_rows(0)), sort_rows(plan.get_held_out_rows(5)));
}

TEST(Folds, RowsOfAStratumSmallerThanTheFoldCountAreHeldOutExactlyOnce) {
  EXPECT_EQ(count_times_held_out(make_kfold_plan({.strata = make_label_runs({40, 2, 1})}, 10, 1)),
            std::vector(43, 1));
}

TEST(Folds, InOrderTheyAreContiguousAndTheFirstAreLonger) {
  const SplitPlan plan = make_kfold_plan({.strata = make_label_runs({3, 4}), .is_ordered = true}, 3, 1);
  EXPECT_EQ(sort_rows(plan.get_held_out_rows(0)), (std::vector<Row>{0, 1, 2}));
  EXPECT_EQ(sort_rows(plan.get_held_out_rows(2)), (std::vector<Row>{5, 6}));
  EXPECT_EQ(plan.get_training_rows(1), (std::vector<Row>{0, 1, 2, 5, 6}));
}

TEST(Folds, QuantileStrataKeepEqualValuesTogether) {
  EXPECT_EQ(make_quantile_strata(std::vector{5.0, 1.0, 2.0, 2.0, 9.0, 2.0}, 3).by_row,
            (std::vector<std::uint32_t>{2, 0, 0, 0, 2, 0}));
}

TEST(LeaveOneOut, HoldsOutEachRowAloneAndHasAFewHundredClusters) {
  const SplitPlan plan = make_leave_one_out_plan({.strata = make_label_runs({1000})});
  EXPECT_TRUE(plan.is_leave_one_out());
  EXPECT_EQ(count_times_held_out(plan), std::vector(1000, 1));
  EXPECT_EQ(plan.get_training_size(17), 999);
  EXPECT_LE(plan.get_clusters().count, 300);
}

TEST(Holdout, TakesTheFractionOfEachStratum) {
  const FoldConstraints constraints{.strata = make_label_runs({80, 20})};
  for (const double fraction : {0.1, 0.25, 0.3}) {
    const SplitPlan plan = make_holdout_plan(constraints, fraction, 1);
    EXPECT_EQ(plan.get_held_out_rows(0).size(), std::lround(100 * fraction));
    EXPECT_EQ(count_label(constraints.strata, plan.get_held_out_rows(0), 1), std::lround(20 * fraction));
  }
}

TEST(Holdout, InOrderTakesTheLastRows) {
  EXPECT_EQ(sort_rows(make_holdout_plan({.strata = make_label_runs({10}), .is_ordered = true}, 0.25, 1)
                          .get_held_out_rows(0)),
            (std::vector<Row>{7, 8, 9}));
}

TEST(Groups, NeverStraddleASplitAndLeaveNoSideEmpty) {
  EXPECT_TRUE(rc::check([] {
    const auto sizes = *rc::gen::container<std::vector<std::size_t>>(
        *rc::gen::inRange(2, 15), rc::gen::element<std::size_t>(1, 2, 5, 90));
    FoldConstraints constraints{.groups = make_label_runs(sizes),
                                .seed = *rc::gen::arbitrary<std::uint64_t>()};
    constraints.strata = {constraints.groups.by_row, 3};
    for (std::uint32_t& stratum : constraints.strata.by_row) stratum %= 3;
    const SplitPlan folds =
        make_kfold_plan(constraints, *rc::gen::inRange<std::size_t>(2, sizes.size() + 1), 1);
    RC_ASSERT(are_groups_disjoint(folds, constraints.groups));
    RC_ASSERT(std::ranges::min(count_times_held_out(folds)) == 1);
    RC_ASSERT(are_groups_disjoint(make_holdout_plan(constraints, *rc::gen::element(0.01, 0.3, 0.99), 1),
                                  constraints.groups));
  }));
}

TEST(Groups, AreBalancedAndStratifiedWhereTheyCanBe) {
  const FoldConstraints constraints{.strata = make_label_runs({60, 120}),
                                    .groups = make_label_runs(std::vector<std::size_t>(30, 6))};
  const SplitPlan plan = make_kfold_plan(constraints, 5, 1);
  for (std::size_t split = 0; split < 5; ++split) {
    EXPECT_EQ(count_label(constraints.strata, plan.get_held_out_rows(split), 0), 12);
    EXPECT_EQ(count_label(constraints.strata, plan.get_held_out_rows(split), 1), 24);
  }
}

// Days 0 to 99, three rows each, in no order.
std::vector<double> make_shuffled_days() {
  std::vector<double> days;
  for (int day = 0; day < 100; ++day) days.insert(days.end(), 3, day);
  Random(1, "days").shuffle(days);
  return days;
}

using TimeBounds = std::array<double, 4>;

// The first and last training times, and the first and last held-out ones.
TimeBounds get_time_bounds(const SplitPlan& plan, const std::vector<double>& times, std::size_t split) {
  const auto training = std::ranges::minmax(gather_elements(times, plan.get_training_rows(split)));
  const auto held_out = std::ranges::minmax(gather_elements(times, plan.get_held_out_rows(split)));
  return {training.min, training.max, held_out.min, held_out.max};
}

TEST(TimePlan, ValidatesOnTheLaterHalfAndNeverSplitsATimestamp) {
  const std::vector<double> days = make_shuffled_days();
  const SplitPlan plan = make_time_plan(days, {});
  ASSERT_EQ(plan.get_split_count(), 5);
  for (std::size_t split = 0; split < 5; ++split) {
    const double start = 50 + 10 * static_cast<double>(split);
    EXPECT_EQ(get_time_bounds(plan, days, split), (TimeBounds{0, start - 1, start, start + 9}));
    EXPECT_EQ(plan.get_held_out_rows(split).size(), 30);
  }
  EXPECT_EQ(compute_max_horizon(plan, days), 10);
}

TEST(TimePlan, HasTheHorizonGapAndWindowThatWereAskedFor) {
  const std::vector<double> days = make_shuffled_days();
  const SplitPlan plan = make_time_plan(days, {.split_count = 2, .horizon = {7}, .gap = {3}, .window = {20}});
  EXPECT_EQ(get_time_bounds(plan, days, 0), (TimeBounds{63, 82, 86, 92}));
  EXPECT_EQ(get_time_bounds(plan, days, 1), (TimeBounds{70, 89, 93, 99}));
}

TEST(TimePlan, AHoldoutIsTheLatestRowsWithTheirWholeTimestamp) {
  const std::vector<double> days = make_shuffled_days();
  EXPECT_EQ(get_time_bounds(make_time_plan(days, {.holdout_fraction = 0.105}), days, 0),
            (TimeBounds{0, 88, 89, 99}));
}

TEST(TimePlan, RejectsOptionsThatExceedTheTimeRange) {
  const std::vector<double> days = make_shuffled_days();
  EXPECT_THROW((void)make_time_plan(days, {.split_count = 100}), InputError);
  EXPECT_THROW((void)make_time_plan(days, {.horizon = {200}}), InputError);
  EXPECT_THROW((void)make_time_plan(days, {.gap = {60}}), InputError);
  EXPECT_THROW((void)make_time_plan(std::vector(9, 4.0), {}), InputError);
}

TEST(TimeSpan, MonthsFollowTheCalendar) {
  const TimeSpan quarter = TimeSpan::parse("3mo", true, "--horizon");
  EXPECT_EQ(format_date(quarter.subtract_from(*parse_date("2024-05-15"))), "2024-02-15");
  EXPECT_EQ(format_date(quarter.subtract_from(*parse_date("2024-06-30"))), "2024-03-31");
  EXPECT_EQ(TimeSpan::parse("13w", true, "--horizon").amount, 91);
  EXPECT_EQ(format_duration(91, true), "13 weeks");
  EXPECT_THROW((void)TimeSpan::parse("13", true, "--horizon"), InputError);
}

}  // namespace
}  // namespace foldwise
