// The installed interface, through its own headers alone.
#include <gmock/gmock.h>

#include <string>

#include "foldwise/foldwise.h"
#include "support/files.h"
#include "support/line_table.h"

namespace foldwise::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TrainedModel train_line_model() {
  const Table table = make_line_table();
  Options options = make_line_options();
  options.extras.fitted_model = true;
  return {compare(table, options), table};
}

TEST(PublicApi, CompareReturnsTheWinnerWithItsParametersAndScore) {
  Options options = make_line_options();
  options.models = {"knn:n_neighbors=30", "ridge:alpha=1000,0"};
  const Result result = compare(make_line_table(), options);
  EXPECT_EQ(result.metric, "mse");
  ASSERT_TRUE(result.winner);
  EXPECT_EQ(result.winner->model, "ridge");
  EXPECT_EQ(result.winner->params.at("alpha"), ParameterValue(0.0));
  EXPECT_NEAR(result.winner->score, compute_line_loo_mse(), 1e-10);
  ASSERT_TRUE(result.winner->interval);
  EXPECT_TRUE(result.winner->interval->contains(result.winner->estimate));
}

TEST(PublicApi, CheckHasNoWinner) { EXPECT_FALSE(check(make_line_table(), {.target = "y"}).winner); }

TEST(PublicApi, ScoreRanksColumnsOfPredictions) {
  const Table table = parse_table("y,far,near\n1.5,3.5,2\n2.5,0.5,2\n4.5,6.5,5\n8.5,6.5,8\n", "scores.csv");
  const Result result = score(table, {.target = "y", .metrics = {"mae"}, .predictions = {"far", "near"}});
  ASSERT_TRUE(result.winner);
  EXPECT_EQ(result.winner->model, "near");
  EXPECT_DOUBLE_EQ(result.winner->score, 0.5);
}

TEST(PublicApi, InvalidOptionsThrowInputErrorsThatNameThem) {
  EXPECT_THAT([] { (void)compare(make_line_table(), {.target = "yy", .models = {"linear"}}); },
              ThrowsMessage<InputError>(HasSubstr("line.csv has no column \"yy\"")));
  EXPECT_THAT([] { (void)ModelSpec("rigde"); }, ThrowsMessage<InputError>(HasSubstr("\"ridge\"?")));
}

TEST(TrainedModel, PredictsTheLeastSquaresLineBeforeAndAfterSaving) {
  const TemporaryDirectory directory;
  const TrainedModel trained = train_line_model();
  trained.save(directory.get_path("line.model"));
  for (const TrainedModel& model : {trained, TrainedModel(directory.get_path("line.model"))}) {
    const Table predictions =
        model.predict(parse_table("unused,x\na,1.25\nb,10\n", "new.csv", model.get_read_options()));
    ASSERT_EQ(predictions.get_row_count(), 2);
    EXPECT_NEAR(predictions.get_column("prediction").numbers[0], 5.5, 1e-10);
    EXPECT_NEAR(predictions.get_column("prediction").numbers[1], 23, 1e-10);
  }
}

TEST(TrainedModel, PredictsClassesWithTheirProbabilities) {
  std::string csv = "x,size\n";
  for (int row = 0; row < 20; ++row) csv += std::to_string(row + 0.5) + (row < 10 ? ",small\n" : ",large\n");
  const Table table = parse_table(csv, "sizes.csv");
  const Options options{.target = "size",
                        .models = {"knn:n_neighbors=3"},
                        .splits = {.folds = 2},
                        .extras = {.fitted_model = true},
                        .checks = false};
  // The neighbours of 9.75 are 8.5 and 9.5, which are small, and 10.5.
  const Table predictions =
      TrainedModel(compare(table, options), table).predict(parse_table("x\n9.75\n18\n", "new.csv"));
  EXPECT_EQ(predictions.get_column("prediction").format_field(0), "small");
  EXPECT_EQ(predictions.get_column("prediction").format_field(1), "large");
  EXPECT_NEAR(predictions.get_column("probability_small").numbers[0], 2.0 / 3, 1e-12);
  EXPECT_NEAR(predictions.get_column("probability_large").numbers[0], 1.0 / 3, 1e-12);
}

TEST(TrainedModel, TestScoresTheNewRows) {
  // The residuals from 3 + 2x are 3, -1, 0 and 2.
  const Result result = train_line_model().test(parse_table("x,y\n1,8\n2,6\n3,9\n4,13\n", "new.csv"));
  const std::string json = to_json(result);
  const std::size_t test_offset = json.find("\"test\": {");
  ASSERT_NE(test_offset, std::string::npos);
  const std::string key = "\"score\": ";
  EXPECT_NEAR(std::stod(json.substr(json.find(key, test_offset) + key.size())), 14.0 / 4, 1e-10);
}

TEST(TrainedModel, RejectsAnUnfittedResultAMissingColumnAndAnotherFile) {
  const Table table = make_line_table();
  EXPECT_THAT([&] { (void)TrainedModel(compare(table, make_line_options()), table); },
              ThrowsMessage<InputError>(HasSubstr("fitted_model")));
  EXPECT_THAT([] { (void)train_line_model().predict(parse_table("z\n1\n2\n", "new.csv")); },
              ThrowsMessage<InputError>(HasSubstr("\"x\"")));
  const TemporaryDirectory directory;
  EXPECT_THAT([&] { (void)TrainedModel(directory.write_file("notes.txt", "x,y\n1,2\n")); },
              ThrowsMessage<InputError>(HasSubstr("notes.txt")));
}

}  // namespace
}  // namespace foldwise::testing
