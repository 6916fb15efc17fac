// Boosting's losses, sampling, symmetric trees, retained fits and portfolio.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "boosting_test_helpers.h"
#include "core/random.h"
#include "learners/prediction_store.h"
#include "learners/trees/boosting/boosting_sweep.h"
#include "learners/trees/boosting/leaf_kernels.h"

namespace foldwise::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::Pointwise;

Dataset make_boosting_dataset(std::size_t class_count, std::size_t row_count) {
  return make_random_dataset({.row_count = row_count,
                              .numeric_count = 9,
                              .level_counts = {4, 12, 30},
                              .class_count = class_count,
                              .missing_fraction = 0.05,
                              .has_weights = true});
}

std::vector<double> fit_and_predict(const std::string& spec, const Dataset& data,
                                    const FitContext& context = {}) {
  return predict_dataset(*fit_on_all_rows(spec, data, context), data);
}

class GrowPolicies : public ::testing::TestWithParam<std::string> {
 protected:
  // One full step of a tree with two leaves.
  static std::string make_stump_spec(const std::string& parameters) {
    return "boosting:max_iter=1:learning_rate=1:max_leaf_nodes=2:min_samples_leaf=1:grow_policy=" +
           GetParam() + parameters;
  }

  // Two groups of four rows, which the only feature separates.
  static Dataset make_two_group_dataset(std::vector<double> target, std::size_t class_count = 0) {
    return make_numeric_dataset({{0}, {0}, {0}, {0}, {1}, {1}, {1}, {1}}, std::move(target), class_count);
  }

  static void expect_group_predictions(const std::string& parameters, const Dataset& data, double first,
                                       double second) {
    fit_on_each_vector_target(
        parse_first_candidate(make_stump_spec(parameters)), data, [&](const Model& model) {
          EXPECT_THAT(predict_at_values(model, {0, 1}), Pointwise(DoubleNear(1e-9), {first, second}));
        });
  }
};

TEST_P(GrowPolicies, PiecewiseLinearLossesPredictEachLeafsQuantile) {
  Dataset data = make_two_group_dataset({1, 2, 4, 5, 10, 20, 30, 1000});
  expect_group_predictions(":loss=absolute_error", data, 3, 25);
  expect_group_predictions(":loss=quantile:quantile=0.25", data, 1.75, 17.5);
  data.weights = {1, 1, 1, 4, 1, 3, 1, 1};
  expect_group_predictions(":loss=absolute_error", data, 5, 20);
}

TEST_P(GrowPolicies, DeviancesTakeANewtonStepFromTheLogOfTheMean) {
  // The mean is 4, and those of the groups are 2 and 6.
  const Dataset data = make_two_group_dataset({1, 2, 2, 3, 4, 6, 6, 8});
  expect_group_predictions(":loss=poisson", data, 4 * std::exp(-0.5), 4 * std::exp(0.5));
  expect_group_predictions(":loss=gamma", data, 4 * std::exp(-1.0), 4 * std::exp(1.0 / 3));
}

TEST_P(GrowPolicies, BalancedClassWeightsStartFromEvenOdds) {
  // The classes weigh 2/3 and 2. In the second group, the gradients sum to 4/3, and so do the hessians.
  const Dataset data = make_two_group_dataset({0, 0, 0, 0, 0, 0, 1, 1}, 2);
  expect_group_predictions(":class_weight=balanced", data, 1 / (1 + std::exp(2.0)), 1 / (1 + std::exp(-1.0)));
}

TEST_P(GrowPolicies, RandomThresholdsVaryWithTheSeedAndConverge) {
  std::vector<std::vector<double>> values;
  std::vector<double> target;
  for (int row = 0; row < 250; ++row) {
    values.push_back({1.0 * row});
    target.push_back(row < 100 ? 0 : 1);
  }
  const Dataset data = make_numeric_dataset(values, target);
  std::set<std::ptrdiff_t> left_sizes;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::vector<double> predicted =
        fit_and_predict(make_stump_spec(":splitter=random"), data, {.seed = seed});
    left_sizes.insert(std::ranges::count(predicted, predicted.front()));
  }
  EXPECT_GE(left_sizes.size(), 4);
  EXPECT_THAT(fit_and_predict(
                  "boosting:max_iter=999:learning_rate=1.0:min_samples_leaf=1:splitter=random:grow_policy=" +
                      GetParam(),
                  data),
              Pointwise(DoubleNear(0.25), target));
}

TEST_P(GrowPolicies, MaxFeaturesDrawsThatFractionRoundedUp) {
  // The first feature is the best, so it is chosen exactly when it is among the 3 drawn of 10.
  Dataset data = make_random_dataset({.row_count = 100, .numeric_count = 10});
  for (Row row = 0; row < data.get_row_count(); ++row) data.target[row] = data.inputs.numeric_values(row, 0);
  int chosen_count = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    const Record record =
        fit_on_all_rows(make_stump_spec(":max_features=0.21"), data, {.seed = seed})->to_record();
    chosen_count += record.get_children("trees").front().get_numbers("feature").front() == 0 ? 1 : 0;
  }
  EXPECT_NEAR(chosen_count, 180, 35);
}

TEST_P(GrowPolicies, RandomizedConfigurationsPassTheLearnerChecks) {
  for (const std::size_t class_count : {0, 2, 6}) {
    const Dataset data = make_boosting_dataset(class_count, 120);
    const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 3);
    const LearnerTestCase test_case(ModelSpec(
        "boosting:max_iter=2,7:subsample=0.6:max_features=0.1,0.7:splitter=best,random:min_samples_leaf=2:"
        "l2_regularization=1:target_encoding=none,8:max_pairs=2:grow_policy=" +
        GetParam()));
    expect_sweep_matches_refits(test_case, data, plan);
    expect_no_leakage(test_case, data, plan);
    expect_thread_invariance(test_case, data, plan);
    expect_model_round_trip(test_case, data);
  }
}

TEST_P(GrowPolicies, ALogLinkIsStoredWithTheModel) {
  Dataset data = make_boosting_dataset(0, 60);
  for (double& target : data.target) target = std::abs(target);
  expect_model_round_trip(ModelSpec("boosting:max_iter=3:loss=poisson:grow_policy=" + GetParam()), data);
}

// With no cache budget, every request restores the training scores from the retained trees.
TEST_P(GrowPolicies, ContinuedFitsAndRetainedModelsEqualRefitsForAnyCacheBudget) {
  const Dataset data = make_boosting_dataset(3, 400);
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 3);
  const std::vector<std::size_t> splits = {1};
  const ModelSpec spec(
      "boosting:subsample=0.5:min_samples_leaf=2:l2_regularization=1:target_encoding=20:"
      "splitter=best,random:grow_policy=" +
      GetParam());
  const auto predict_held_out = [&](const Model& model) {
    return predict_rows(model, data.inputs, plan.get_held_out_rows(1), 3);
  };
  for (const std::size_t budget : {std::size_t{0}, std::size_t{30'000}, no_limit / 2}) {
    for (const bool keeps_models : {false, true}) {
      const auto sweep = trees::make_boosting_sweep(data, plan, {.keeps_models = keeps_models}, budget);
      for (const double round_count : {2, 5, 5, 3, 9}) {
        for (const Params& base : expand_candidates(spec)) {
          const Params params = base.with_value("max_iter", round_count);
          PredictionStore store(3);
          sweep->run({{&params, 1}, splits, &store});
          EXPECT_EQ(store.gather_predictions(0, plan)[1],
                    predict_held_out(*spec.learner->fit(data, plan.get_training_rows(1), params, {})));
        }
      }
      const Params params = expand_candidates(spec).front().with_value("max_iter", 4.0);
      EXPECT_EQ(sweep->get_model(0, params), nullptr);
      EXPECT_EQ(sweep->get_model(1, params.with_value("max_iter", 10.0)), nullptr);
      const auto model = sweep->get_model(1, params);
      ASSERT_EQ(model != nullptr, keeps_models);
      if (model == nullptr) continue;
      EXPECT_EQ(predict_held_out(*model),
                predict_held_out(*spec.learner->fit(data, plan.get_training_rows(1), params, {})));
    }
  }
}

// The sweep reads them from the fit's scores, unless it has retained a longer fit or samples the rows.
TEST_P(GrowPolicies, TrainingRowPredictionsEqualThoseOfRefits) {
  const Dataset data = make_boosting_dataset(3, 150);
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 3);
  const std::vector<std::size_t> splits = {1};
  const ModelSpec spec("boosting:subsample=0.7:min_samples_leaf=2:max_leaf_nodes=4:grow_policy=" +
                       GetParam());
  const Params base = parse_first_candidate(spec);
  for (const bool keeps_models : {false, true}) {
    const auto sweep = trees::make_boosting_sweep(data, plan, {.keeps_models = keeps_models}, no_limit / 2);
    for (const auto& [round_count, max_rows] : {std::pair{1.0, 100}, {3, 100}, {2, 100}, {5, 40}}) {
      const std::vector candidates = {base.with_value("max_iter", round_count + 1),
                                      base.with_value("max_iter", round_count)};
      PredictionStore held_out(3);
      PredictionStore training(3);
      sweep->run({candidates, splits, &held_out, &training, static_cast<std::size_t>(max_rows)});
      std::size_t prediction_count = 0;
      for (const PredictionStore::Block& block : training.get_blocks()) {
        std::vector<double> expected;
        for (const std::size_t candidate : block.candidates) {
          const auto model = spec.learner->fit(data, plan.get_training_rows(1), candidates[candidate], {});
          expected.append_range(predict_rows(*model, data.inputs, block.rows, 3));
          prediction_count += block.rows.size();
        }
        EXPECT_EQ(block.values, expected);
      }
      EXPECT_EQ(prediction_count, 2 * max_rows);
    }
  }
}

TEST_P(GrowPolicies, PredictTheMeanWhenNoFeatureVaries) {
  const Dataset data = make_numeric_dataset({{missing, 1}, {missing, 1}, {missing, 1}}, {1, 2, 6});
  EXPECT_THAT(fit_and_predict(make_stump_spec(":splitter=random:subsample=0.01"), data),
              Each(DoubleNear(3, 1e-12)));
}

TEST_P(GrowPolicies, UnseenLevelsFollowTheMajority) {
  for (const double majority : {-1, 1}) {
    const Dataset data = make_categorical_dataset(3, {0, 0, 0, 1}, {majority, majority, majority, 0});
    EXPECT_THAT(predict_dataset(*fit_on_all_rows(make_stump_spec(""), data),
                                make_categorical_dataset(3, {0, 1, 2}, {0, 0, 0})),
                Pointwise(DoubleNear(1e-12), {majority, 0.0, majority}));
  }
}

INSTANTIATE_TEST_SUITE_P(Boosting, GrowPolicies, ::testing::Values("leafwise", "symmetric"),
                         [](const auto& test_info) { return test_info.param; });

// Each row's group mean. Row i is in group groups[i].
std::vector<double> compute_group_means(const Dataset& data, const std::vector<int>& groups) {
  std::map<int, std::pair<double, double>> sums;
  for (Row row = 0; row < groups.size(); ++row) {
    sums[groups[row]].first += data.get_weight(row) * data.target[row];
    sums[groups[row]].second += data.get_weight(row);
  }
  std::vector<double> means;
  means.reserve(groups.size());
  for (const int group : groups) means.push_back(sums[group].first / sums[group].second);
  return means;
}

// Splits every group by the one threshold that lowers the squared error most.
std::vector<int> split_groups_exhaustively(const Dataset& data, const std::vector<int>& groups) {
  std::vector<int> best;
  double min_error = INFINITY;
  for (std::size_t feature = 0; feature < data.schema.numeric_features.size(); ++feature) {
    const auto values = data.inputs.numeric_values.slice_columns(feature, 1);
    for (Row boundary = 0; boundary < groups.size(); ++boundary) {
      std::vector<int> children = groups;
      for (Row row = 0; row < groups.size(); ++row)
        children[row] = 2 * groups[row] + (values(row, 0) > values(boundary, 0) ? 1 : 0);
      const std::vector<double> means = compute_group_means(data, children);
      double error = 0;
      for (Row row = 0; row < groups.size(); ++row)
        error += data.get_weight(row) * std::pow(data.target[row] - means[row], 2);
      if (error >= min_error) continue;
      min_error = error;
      best = children;
    }
  }
  return best;
}

TEST(SymmetricTrees, EachDepthTakesTheBestRuleOfAnExhaustiveSearch) {
  const Dataset data = make_random_dataset({.row_count = 101, .numeric_count = 11, .has_weights = true});
  std::vector<int> groups(data.get_row_count(), 0);
  for (int depth = 0; depth < 4; ++depth) groups = split_groups_exhaustively(data, groups);
  const Params params =
      parse_first_candidate("boosting:grow_policy=symmetric:max_iter=1:learning_rate=1:min_samples_leaf=1");
  fit_on_each_vector_target(params, data, [&](const Model& model) {
    EXPECT_THAT(predict_dataset(model, data),
                Pointwise(DoubleNear(1e-10), compute_group_means(data, groups)));
  });
}

TEST(SymmetricTrees, LearnEveryClassAndBothSidesOfMissingValues) {
  // Missing values belong with the lowest or with the highest values.
  for (const std::size_t class_count : {3, 7}) {
    for (const double missing_class : {0.0, class_count - 1.0}) {
      std::vector<std::vector<double>> values(10, {missing});
      std::vector<double> target(10, missing_class);
      for (std::size_t row = 0; row < 20 * class_count; ++row) {
        values.push_back({1.0 * row});
        target.push_back(std::floor(row / 20.0));
      }
      const Dataset data = make_numeric_dataset(values, target, class_count);
      const Params params = parse_first_candidate(
          "boosting:grow_policy=symmetric:splitter=random:min_samples_leaf=1:learning_rate=0.3:l2_"
          "regularization=0.01");
      // One misclassified row would add at least 0.5.
      fit_on_each_vector_target(
          params, data, [&](const Model& model) { EXPECT_LT(compute_squared_error(model, data), 0.25); });
    }
  }
}

TEST(SymmetricTrees, ALeafBelowMinSamplesLeafTakesNoStep) {
  const Dataset data = make_numeric_dataset({{0}, {0}, {0}, {1}}, {1, 1, 1, 5});
  EXPECT_THAT(
      fit_and_predict("boosting:grow_policy=symmetric:max_iter=1:learning_rate=1:min_samples_leaf=2", data),
      Pointwise(DoubleNear(1e-12), {1, 1, 1, 2}));
}

TEST(SymmetricTrees, CorruptRecordsAreRejected) {
  const Dataset data = make_boosting_dataset(0, 100);
  const ModelSpec spec("boosting:grow_policy=symmetric:max_iter=1:max_depth=1");
  const Record model = fit_on_all_rows(spec, data)->to_record();
  for (const auto& [name, values] :
       std::vector<std::pair<std::string, std::vector<double>>>{{"feature", {12}},
                                                                {"feature", {}},
                                                                {"leaf_values", {0}},
                                                                {"leaf_values", {0, missing}},
                                                                {"level_count", {99}},
                                                                {"levels", std::vector<double>(40, 1)},
                                                                {"threshold", {}}}) {
    Record tree = model.get_children("trees").front();
    tree.set(name, values);
    EXPECT_THROW((void)spec.learner->load(Record(model).set("trees", tree), data.schema), InputError) << name;
  }
}

TEST(RowSampling, SelectsTheFractionIndependentlyOfTheVectorTarget) {
  std::vector<Row> expected;
  for_each_vector_target([&] {
    std::vector<trees::LeafIndex> flags(10'003);
    trees::draw_row_sample(Random(1, "key").draw_bits(), 0.3, flags);
    if (expected.empty()) {
      expected = make_indices(flags.size());
      std::erase_if(expected, [&](Row row) { return flags[row] != 0; });
    }
    std::vector<Row> rows(flags.size() + trees::selection_padding);
    rows.resize(trees::select_rows(flags, trees::unsampled_flag, 0, rows.data()));
    EXPECT_EQ(rows, expected);
  });
  EXPECT_NEAR(expected.size(), 3000, 150);
}

TEST(RowLabels, RelabelingMovesALeafsRowsInTheSelectedBinsOnEveryVectorTarget) {
  Random random(1, "labels");
  std::set<std::uint8_t> selected;
  trees::BinSet bin_set;
  while (selected.size() < 128) bin_set.insert(*selected.insert(random.draw_below(256)).first);
  std::vector<std::uint8_t> bins;
  std::vector<trees::LeafIndex> labels;
  std::vector<trees::LeafIndex> expected;
  std::size_t expected_count = 0;
  for (std::size_t row = 0; row < 3001; ++row) {
    const std::size_t flag = random.draw_below(2) * trees::unsampled_flag;
    const std::size_t label = 300 + random.draw_below(2);
    bins.push_back(row % 256);
    const bool is_moved = label == 301 && selected.contains(bins.back());
    labels.push_back(flag + label);
    expected.push_back(flag + (is_moved ? 7 : label));
    expected_count += is_moved ? 1 : 0;
  }
  for_each_vector_target([&] {
    std::vector<trees::LeafIndex> relabeled = labels;
    EXPECT_EQ(trees::relabel_rows(bins, bin_set, 301, 7, relabeled.data()), expected_count);
    EXPECT_EQ(relabeled, expected);
  });
}

// With these rows, the upper nodes are split by labels. Without cached histograms, all are split as lists.
TEST(RowLabels, TrainingScoresEqualThoseOfRowListsAndOfTheStoredRules) {
  const Dataset data = make_boosting_dataset(0, 2500);
  for (const std::string parameters : {"subsample=1", "subsample=0.6", "subsample=0.6:loss=absolute_error"}) {
    trees::BoostingOptions options = trees::parse_boosting_options(
        parse_first_candidate(ModelSpec("boosting:max_leaf_nodes=14:" + parameters)), data.schema);
    const trees::TrainingSet training =
        trees::make_training_set(data, nullptr, make_indices(data.get_row_count()), options.binning, {});
    std::vector<std::vector<double>> results;
    for (const std::size_t bytes : {no_limit, std::size_t{0}}) {
      options.tree.max_histogram_bytes = bytes;
      trees::Booster booster(training, data.schema, options, {});
      trees::BoostingModelParts model = booster.make_initial_model();
      Matrix scores = model.make_initial_scores(data.get_row_count());
      for (std::size_t round = 0; round < 3; ++round) booster.grow_round(round, scores, model.trees);
      results.emplace_back(std::from_range, scores.get_values());
      EXPECT_EQ(results.back(), predict_dataset(*trees::make_boosting_model(std::move(model)), data));
    }
    EXPECT_EQ(results.front(), results.back()) << parameters;
  }
}

// A single row is routed by partitioning, and a block by columns.
TEST(LeafwiseTrees, ABlockOfRowsIsPredictedAsEachRowAloneOnEveryVectorTarget) {
  const Dataset data = make_boosting_dataset(3, 203);
  const auto model = fit_on_all_rows("boosting:max_iter=3:max_leaf_nodes=9:min_samples_leaf=3", data);
  std::vector<double> expected;
  for (Row row = 0; row < data.get_row_count(); ++row)
    expected.append_range(predict_rows(*model, data.inputs, {&row, 1}, 3));
  for_each_vector_target(
      [&] { EXPECT_THAT(predict_dataset(*model, data), Pointwise(DoubleNear(1e-14), expected)); });
}

TEST(BoostingParameters, ThoseThatDoNotSuitTheTargetAreRejected) {
  const auto validate_spec = [](const ModelSpec& spec, const Dataset& data) {
    spec.learner->validate_params(data, expand_candidates(spec).front());
  };
  const Dataset counts = make_numeric_dataset({{0}, {1}}, {0, 3});
  EXPECT_NO_THROW(validate_spec("boosting:loss=poisson", counts));
  for (const char* spec : {"boosting:loss=gamma", "boosting:loss=log_loss", "boosting:class_weight=balanced",
                           "boosting:loss=quantile:quantile=1"})
    EXPECT_THROW(validate_spec(spec, counts), InputError) << spec;
  EXPECT_THROW(validate_spec("boosting:loss=poisson", make_numeric_dataset({{0}, {1}}, {-1, 3})), InputError);
  EXPECT_THROW(validate_spec("boosting:loss=poisson", make_numeric_dataset({{0}, {1}}, {0, 1}, 2)),
               InputError);
  EXPECT_THROW((void)fit_on_all_rows("boosting:loss=poisson", make_numeric_dataset({{0}, {1}}, {0, 0})),
               FitError);
}

TEST(BoostingPortfolio, EveryGridIsOneValidConfigurationWithAscendingRoundCounts) {
  const auto learner = find_learner("boosting");
  const std::vector<Parameter>& parameters = learner->get_info().parameters;
  for (const Dataset& data :
       {make_boosting_dataset(0, 12), make_boosting_dataset(2, 5000), make_boosting_dataset(30, 900),
        make_random_dataset({.row_count = 50, .numeric_count = 3000})}) {
    for (const auto& [preset, max_size] :
         {std::pair{Preset::fast, 1}, {Preset::balanced, 3}, {Preset::best, 8}}) {
      const std::vector<ParameterGrid> portfolio = learner->make_portfolio(data, {}, preset);
      EXPECT_THAT(portfolio.size(), ::testing::AllOf(::testing::Ge(1), ::testing::Le(max_size)));
      for (const ParameterGrid& grid : portfolio) {
        const std::vector<Params> candidates = expand_grid(parameters, grid);
        EXPECT_EQ(group_candidates_ignoring(candidates, {"max_iter"}).size(), 1);
        EXPECT_EQ(
            std::ranges::adjacent_find(candidates, std::greater_equal(),
                                       [](const Params& params) { return params.get_count("max_iter"); }),
            candidates.end());
        for (const Parameter& parameter : parameters)
          EXPECT_TRUE(parameter.accepts_value(candidates.back().at(parameter.name))) << parameter.name;
      }
    }
  }
}

}  // namespace
}  // namespace foldwise::testing
