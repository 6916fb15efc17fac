#include <gmock/gmock.h>

#include <set>

#include "../../benchmarks/simulation/alarms.h"
#include "io/dates.h"

namespace foldwise::simulation {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

SyntheticData simulate_data(const DataGenerator& generator, std::size_t rows) {
  Random random(1, "checks test");
  return generator.draw_data(rows, random);
}

Table append_column(Table table, Column column) {
  table.columns.push_back(std::move(column));
  return table;
}

// 40 groups of 10 rows.
Table make_grouped_table() {
  const SyntheticData synthetic =
      simulate_data({.group_size = 10, .shared_noise = 0.9, .shared_features = 0.95}, 400);
  return append_column(synthetic.to_table(), Column::from_numbers("who", synthetic.groups));
}

Table make_time_series_table() {
  return append_column(simulate_data({.autocorrelation = 0.95}, 400).to_table(),
                       make_date_column(make_sequence(400, 18000)));
}

Table triplicate_rows(const Table& table) {
  std::vector<Row> rows = make_indices(3 * table.get_row_count());
  for (Row& row : rows) row %= table.get_row_count();
  return select_table_rows(table, rows);
}

Finding find_finding(const StudyResult& result, std::string_view kind) {
  const auto found = std::ranges::find(result.diagnostics.findings, kind, &Finding::kind);
  return found == result.diagnostics.findings.end() ? Finding() : *found;
}

double get_figure(const Finding& finding, std::string_view name) {
  for (const auto& [key, value] : finding.figures) {
    if (key == name) return value;
  }
  return missing;
}

TEST(DuplicateRows, StayInOneFoldSoThatRandomLabelsScoreAtChance) {
  const Table table = triplicate_rows(simulate_data({.signal = 0, .class_count = 2}, 200).to_table());
  const StudyResult result = run_compare(table, {.target = "y", .models = {"knn:n_neighbors=1"}});
  EXPECT_EQ(result.plan.kind, PlanKind::group);
  EXPECT_TRUE(result.selection.estimate.interval->contains(0.5));
  EXPECT_GT(result.plan.shuffled_score.value(), 0.95);
  EXPECT_EQ(get_figure(find_finding(result, "duplicates"), "copies"), 400);
}

TEST(DuplicateRows, RowsEqualByChanceAreNotReported) {
  for (const std::size_t features : {1, 3, 8}) {
    SyntheticData synthetic = simulate_data({.feature_count = features, .class_count = 2}, 2000);
    for (Values& feature : synthetic.features)
      std::ranges::transform(feature, feature.begin(), [](double x) { return std::floor(x); });
    synthetic.features.push_back(synthetic.features.front());
    EXPECT_THAT(collect_finding_kinds(synthetic.to_table()), IsEmpty()) << features;
  }
}

TEST(DuplicateRows, NoneLiesOnBothSidesOfTheHoldoutTest) {
  const Table table = triplicate_rows(simulate_data({}, 100).to_table());
  const PreparedStudy preparation = prepare_splits(table, {.target = "y", .test = {.fraction = 0.2}});
  std::set<Row> originals;
  for (const Row row : preparation.test->get_table_rows()) originals.insert(row % 100);
  EXPECT_EQ(3 * originals.size(), preparation.test->get_table_rows().size());
}

TEST(DuplicateRows, ATestFileThatRepeatsTrainingRowsIsReported) {
  const Table table = simulate_data({}, 300).to_table();
  const std::vector<Row> rows = make_indices(300);
  const auto test = std::make_shared<const Table>(select_table_rows(table, Rows(rows).last(120)));
  const StudyResult result = run_compare(select_table_rows(table, Rows(rows).first(200)),
                                         {.target = "y", .models = {"linear"}, .test = {.table = test}});
  EXPECT_EQ(get_figure(find_finding(result, "duplicates"), "copies"), 20);
}

TEST(AutomaticPlan, IsThePlanThatTheFlagWouldGive) {
  const StudyResult automatic_result =
      run_compare(make_grouped_table(), {.target = "y", .models = {"knn"}, .splits = {.folds = 4}});
  const StudyResult explicit_result = run_compare(
      make_grouped_table(), {.target = "y", .models = {"knn"}, .splits = {.folds = 4, .group = "who"}});
  EXPECT_TRUE(automatic_result.plan.is_automatic);
  EXPECT_THAT(automatic_result.plan.reason, HasSubstr("--shuffle"));
  EXPECT_EQ(automatic_result.plan.split_count, 4);
  EXPECT_EQ(automatic_result.selection.estimate.value, explicit_result.selection.estimate.value);
  EXPECT_EQ(find_finding(explicit_result, "group").kind, "");
}

TEST(AutomaticPlan, IsOverriddenByTheUsersFlagWithAFinding) {
  for (const SplitOptions& splits : {SplitOptions{.shuffle = true}, SplitOptions{.leave_one_out = true}}) {
    const StudyResult grouped = run_check(make_grouped_table(), {.target = "y", .splits = splits});
    EXPECT_FALSE(grouped.plan.is_automatic);
    EXPECT_THAT(find_finding(grouped, "group").message, HasSubstr("--group who"));
    EXPECT_THAT(
        find_finding(run_check(make_time_series_table(), {.target = "y", .splits = splits}), "time").message,
        HasSubstr("--time date"));
  }
  EXPECT_THAT(run_check(make_grouped_table(), {.target = "y", .checks = false}).diagnostics.findings,
              IsEmpty());
}

TEST(AutomaticPlan, KeepsAFoldCountThatTheGroupsCannotFill) {
  const StudyResult result = run_check(make_grouped_table(), {.target = "y", .splits = {.folds = 50}});
  EXPECT_EQ(result.plan.split_count, 50);
  EXPECT_TRUE(find_finding(result, "group").serious);
}

TEST(AutomaticPlan, FindsGroupsInAColumnThatIsDroppedOrNamedAsAFeature) {
  EXPECT_EQ(run_check(make_grouped_table(), {.target = "y", .columns = {.drop = {"who"}}}).plan.column,
            "who");
  EXPECT_EQ(
      run_check(make_grouped_table(), {.target = "y", .columns = {.features = {"x0,x1,who"}}}).plan.column,
      "who");
}

TEST(AutomaticPlan, FindsSmallGroupsThatASampleOfALargeTableWouldSeparate) {
  const SyntheticData synthetic = simulate_data(
      {.feature_count = 2, .group_size = 3, .shared_noise = 0.8, .shared_features = 0.9}, 60'000);
  Random random(1, "order");
  const Table table =
      select_table_rows(append_column(synthetic.to_table(), Column::from_numbers("who", synthetic.groups)),
                        draw_row_permutation(60'000, random));
  EXPECT_EQ(run_check(table, {.target = "y"}).plan.column, "who");
}

TEST(AutomaticPlan, ALeakDoesNotHideDependenceInTime) {
  Table table = make_time_series_table();
  table.columns.push_back(
      Column::from_numbers("echo", gather_elements(table.get_column("y").numbers, make_indices(400))));
  const StudyResult result = run_check(table, {.target = "y", .splits = {.holdout = 0.25}});
  EXPECT_EQ(result.plan.kind, PlanKind::time);
  EXPECT_EQ(result.problem->plan.get_held_out_rows(0).size(), 100);
  EXPECT_EQ(find_finding(result, "leak").column, "echo");
}

TEST(AutomaticPlan, SeveralSeriesAreDistinguishedWithOrWithoutTheTimeFlag) {
  Values days = make_sequence(600, 0);
  for (double& day : days) day = 18000 + std::fmod(day, 100);
  const Table table = append_column(
      append_column(simulate_data({.autocorrelation = 0.8}, 600).to_table(), make_date_column(days)),
      Column::from_numbers("shop", make_sequence(600, 1, 100)));
  EXPECT_EQ(run_check(table, {.target = "y"}).get_schema().series.name, "shop");
  EXPECT_EQ(prepare_splits(table, {.splits = {.time = "date"}}).problem->options.splits.group, "shop");
}

TEST(AutomaticPlan, GroupsWithOneLabelEachAreHeldOutWholeEvenIfDated) {
  const SyntheticData synthetic = simulate_data(
      {.class_count = 2, .group_size = 20, .shared_features = 0.7, .autocorrelation = 0.9}, 800);
  SyntheticData labelled = synthetic;
  for (std::size_t row = 0; row < 800; ++row) labelled.target[row] = synthetic.target[row - row % 20];
  const Table table =
      append_column(append_column(labelled.to_table(), Column::from_numbers("who", synthetic.groups)),
                    make_date_column(make_sequence(800, 18000)));
  EXPECT_EQ(run_check(table, {.target = "y"}).plan.kind, PlanKind::group);
}

TEST(LeakageReport, AnExactSumIsReportedUnlessItsColumnsAreKept) {
  SyntheticData synthetic = simulate_data({.feature_count = 8}, 300);
  for (std::size_t row = 0; row < 300; ++row)
    synthetic.target[row] =
        synthetic.features[1][row] + synthetic.features[4][row] - synthetic.features[6][row];
  synthetic.features[4][7] = missing;
  const Finding leak = find_finding(run_check(synthetic.to_table(), {.target = "y"}), "leak");
  EXPECT_TRUE(leak.serious);
  EXPECT_THAT(leak.message, HasSubstr(R"("x1" + "x4" - "x6")"));
  // Three independent parts of variance 1 are gone.
  EXPECT_NEAR(get_figure(leak, "score_without"), std::sqrt(3), 0.2);
  EXPECT_THAT(run_check(synthetic.to_table(), {.target = "y", .columns = {.keep = {"x1,x4,x6"}}})
                  .diagnostics.findings,
              IsEmpty());
}

TEST(LeakageReport, AValueThatIsPresentForOneClassOnlyIsALeak) {
  SyntheticData synthetic = simulate_data({.class_count = 2}, 300);
  for (std::size_t row = 0; row < 300; ++row)
    synthetic.features[3][row] = synthetic.target[row] == 1 ? synthetic.features[3][row] : missing;
  EXPECT_EQ(find_finding(run_check(synthetic.to_table(), {.target = "y"}), "leak").column, "x3");
}

TEST(LeakageReport, ManyColumnsOfNoiseOnFewRowsAreNotLeaks) {
  EXPECT_THAT(collect_finding_kinds(
                  simulate_data({.feature_count = 5000, .signal = 0, .class_count = 2}, 14).to_table()),
              IsEmpty());
}

TEST(LeakageReport, ALaggedTargetOfASlowSeriesIsNotALeak) {
  SyntheticData synthetic = simulate_data({.signal = 0, .autocorrelation = 0.998}, 2000);
  std::ranges::rotate_copy(synthetic.target, synthetic.target.end() - 1, synthetic.features[0].begin());
  const Table table = append_column(synthetic.to_table(), make_date_column(make_sequence(2000, 18000)));
  EXPECT_EQ(find_finding(run_check(table, {.target = "y", .splits = {.time = "date"}}), "leak").kind, "");
}

TEST(Checks, IgnoreTheHoldoutTestRows) {
  SyntheticData synthetic = simulate_data({}, 400);
  synthetic.target[390] = 1e4;
  const Table table = append_column(synthetic.to_table(), make_date_column(make_sequence(400, 18000)));
  const Finding outliers = find_finding(run_check(table, {.target = "y"}), "outliers");
  EXPECT_THAT(outliers.message, HasSubstr("row 391"));
  EXPECT_THAT(run_check(table, {.target = "y", .test = {.from = format_date(18300)}}).diagnostics.findings,
              IsEmpty());
}

TEST(Checks, ConceptDriftIsDatedAndTrainingFromThereHelps) {
  SyntheticData synthetic = simulate_data({.signal = 3}, 600);
  for (std::size_t row = 400; row < 600; ++row) synthetic.features[0][row] *= -1;
  const Table table = append_column(synthetic.to_table(), make_date_column(make_sequence(600, 18000)));
  const Finding drift = find_finding(run_check(table, {.target = "y"}), "drift");
  EXPECT_NEAR(get_figure(drift, "time"), 18400, 10);
  EXPECT_TRUE(drift.serious);
  EXPECT_THAT(
      run_check(table, {.target = "y", .columns = {.train_from = format_date(18400)}}).diagnostics.findings,
      IsEmpty());
}

TEST(Checks, ARareClassIsReportedAndABalancedTableIsNot) {
  SyntheticData synthetic = simulate_data({.class_count = 2}, 200);
  EXPECT_THAT(run_check(synthetic.to_table(), {.target = "y"}).diagnostics.findings, IsEmpty());
  synthetic.target[0] = synthetic.target[1] = 2;
  const StudyResult result = run_check(synthetic.to_table(), {.target = "y"});
  EXPECT_THAT(find_finding(result, "rare_class").message, HasSubstr(R"("2" (2 rows))"));
  EXPECT_DOUBLE_EQ(get_figure(find_finding(result, "imbalance"), "smallest_share"), 0.01);
}

TEST(Checks, TinyTablesAreCheckedWithoutFalseAlarms) {
  for (std::size_t rows = 2; rows < 25; ++rows) {
    const Table table = append_column(simulate_data({.level_count = 2}, rows).to_table(),
                                      make_date_column(make_sequence(rows, 18000, 2)));
    EXPECT_THAT(collect_finding_kinds(table), IsEmpty()) << rows;
    EXPECT_THAT(collect_finding_kinds(triplicate_rows(table)), ::testing::Not(Contains("leak"))) << rows;
  }
}

TEST(Simulation, AtMostOneIndependentTableInFiftyRaisesAnAlarm) {
  std::size_t false_alarm_count = 0;
  for (std::uint64_t seed = 0; seed < 50; ++seed)
    false_alarm_count += collect_finding_kinds(make_independent_table(seed)).empty() ? 0 : 1;
  EXPECT_LE(false_alarm_count, 1);
}

TEST(Simulation, HarmfulFaultsAreDetected) {
  DetectionCounts all;
  for (const Fault& fault : faults) {
    const DetectionCounts detection = measure_detection(fault, 4);
    all.harmful_count += detection.harmful_count;
    all.detected_count += detection.detected_count;
  }
  EXPECT_GE(all.harmful_count, 10);
  EXPECT_GE(all.detected_count, 0.9 * all.harmful_count);
}

}  // namespace
}  // namespace foldwise::simulation
