#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "foldwise/error.h"
#include "foldwise/options.h"
#include "learners/neural/backpropagation.h"
#include "learners/neural/muon.h"
#include "learners/registry.h"
#include "support/datasets.h"
#include "support/vector_targets.h"

namespace foldwise::neural {
namespace {

using testing::for_each_vector_target;
using testing::make_modulo_folds_plan;
using testing::make_numeric_dataset;
using testing::make_random_dataset;

Params parse_params(std::string_view spec) { return expand_candidates(ModelSpec(spec)).front(); }

std::unique_ptr<Model> fit_all_rows(const Dataset& data, std::string_view spec) {
  return find_learner("mlp")->fit(data, make_indices(data.get_row_count()), parse_params(spec), {});
}

std::vector<double> predict_all_rows(const Model& model, const Dataset& data) {
  return predict_rows(model, data.inputs, make_indices(data.get_row_count()), data.schema.get_output_count());
}

FloatMatrix draw_matrix(std::size_t row_count, std::size_t column_count, Random& random) {
  FloatMatrix matrix(row_count, column_count);
  // Small integers, whose products and sums are exact.
  for (float& value : matrix.get_values()) value = static_cast<float>(random.draw_below(9)) - 4;
  return matrix;
}

TEST(MlpKernels, ProductsEqualTheirDefinitionForEveryTileShape) {
  for_each_vector_target([] {
    Random random(1, "test");
    for (const std::size_t width : {16, 32, 48, 80}) {
      const FloatMatrix left = draw_matrix(11, 7, random);
      const FloatMatrix right = draw_matrix(7, width, random);
      const FloatMatrix biases = draw_matrix(1, width, random);
      FloatMatrix transposed(7, 11);
      FloatMatrix product(11, width);
      FloatMatrix transposed_product(11, width);
      transpose_matrix(left, transposed);
      compute_product(left, right, product, biases.get_values());
      compute_transposed_product(transposed, right, transposed_product);
      for (std::size_t row = 0; row < 11; ++row) {
        for (std::size_t column = 0; column < width; ++column) {
          float expected = 0;
          for (std::size_t step = 0; step < 7; ++step) expected += left(row, step) * right(step, column);
          ASSERT_EQ(product(row, column), expected + biases(0, column));
          ASSERT_EQ(transposed_product(row, column), expected);
        }
      }
    }
  });
}

TEST(MlpKernels, DropoutRemovesItsRateAndKeepsTheMean) {
  for_each_vector_target([] {
    std::vector<float> values(16'000, 1);
    std::vector<float> derivatives(values.size());
    apply_activation(Activation::relu, {0.25, 12345}, values, derivatives);
    // Four binomial standard deviations.
    EXPECT_NEAR(std::ranges::count(values, 0), 4000, 220);
    EXPECT_FLOAT_EQ(std::ranges::max(values), 4.0F / 3);
    EXPECT_EQ(derivatives, values);
  });
}

// The loss is a fixed linear function of the outputs, so its derivatives are that function's coefficients.
void expect_gradient_matches_finite_differences(const Architecture& architecture, float dropout_rate) {
  constexpr std::size_t row_count = 9;
  const Dataset data = make_random_dataset({.row_count = row_count,
                                            .numeric_count = 3,
                                            .level_counts = {3, 9},
                                            .class_count = 3,
                                            .missing_fraction = 0.2});
  const std::vector<Row> rows = make_indices(row_count);
  Network network(std::make_shared<const InputEncoder>(InputEncoder::fit(data, rows)), architecture, 3);
  Parameterization parameterization(network);
  Random random(2, "test");
  Buffer<float> parameters =
      parameterization.draw_initial_parameters(network, std::vector{0.0, 0.0, 0.0}, random);
  for (float& scale : parameterization.get_blocks()[0].get_values(parameters))
    scale += draw_initial_value(0.3, random);
  for (float& value : network.level_table.get_values()) value = draw_initial_value(0.5, random);
  const FloatMatrix coefficients = draw_matrix(row_count, 3, random);
  const EncodedRows encoded = network.encoder->encode(data.inputs, rows);
  ForwardPass pass(network, row_count);
  const auto compute_loss = [&] {
    parameterization.write_weights(parameters, network);
    Random masks(3, "test");
    const FloatView outputs = pass.run(network, encoded, row_count, dropout_rate, &masks);
    double loss = 0;
    for (std::size_t i = 0; i < 3 * row_count; ++i)
      loss += coefficients(i / 3, i % 3) * std::exchange(outputs(i / 3, i % 3), coefficients(i / 3, i % 3));
    return loss;
  };
  // A kink of ReLU needs a small step, and single precision a large one.
  const float step = architecture.activation == Activation::relu ? 3e-4 : 5e-3;
  const auto compute_slope = [&](float& parameter) {
    const float original = std::exchange(parameter, parameter + step);
    const double upper = compute_loss();
    parameter = original - step;
    const double lower = compute_loss();
    parameter = original;
    return (upper - lower) / (2 * step);
  };

  for_each_vector_target([&] {
    Buffer<float> gradient(parameters.size(), 0);
    compute_loss();
    parameterization.compute_gradient(parameters, network, encoded, row_count, pass, gradient);
    const FloatMatrix embedding_gradient = pass.values[0];
    const double tolerance = architecture.activation == Activation::relu ? 2e-2 : 2e-3;
    for (const ParameterBlock& block : parameterization.get_blocks()) {
      for (std::size_t row = 0; row < block.row_count; ++row) {
        // Every block has at least 3 columns before its padding.
        const std::size_t index = block.offset + row * block.column_count + random.draw_below(3);
        ASSERT_NEAR(gradient[index], compute_slope(parameters[index]), tolerance) << "parameter " << index;
      }
    }
    double level_slope = 0;
    for (std::size_t row = 0; row < row_count; ++row) {
      if (encoded.levels(row, 0) == encoded.levels(0, 0))
        level_slope += embedding_gradient(row, 3 * architecture.embedding_size);
    }
    EXPECT_NEAR(level_slope, compute_slope(network.level_table(encoded.levels(0, 0), 0)), tolerance);
  });
}

TEST(Mlp, GradientMatchesFiniteDifferences) {
  expect_gradient_matches_finite_differences({4, {20, 5}, Activation::silu}, 0.3);
  expect_gradient_matches_finite_differences({2, {7}, Activation::tanh}, 0);
  expect_gradient_matches_finite_differences({3, {6, 4}, Activation::logistic}, 0);
  expect_gradient_matches_finite_differences({1, {5}, Activation::identity}, 0);
  expect_gradient_matches_finite_differences({8, {6}, Activation::relu}, 0);
}

TEST(MlpKernels, PositionInterpolatesTheKnotsToTheClippedValue) {
  std::vector<float> knots;
  knots.reserve(knot_count);
  for (std::size_t knot = 0; knot < knot_count; ++knot)
    knots.push_back(-3 * std::cos(std::acos(-1.0) * knot / 63));
  for_each_vector_target([&] {
    std::vector<float> values = {-1e6, -40, -1, 0, 0.3, 4, 1e6};
    values.resize(max_lanes);
    std::vector<float> positions = values;
    locate_between_knots(knots, positions);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const int knot = std::min(static_cast<int>(positions[i]), 62);
      EXPECT_NEAR(std::lerp(knots[knot], knots[knot + 1], positions[i] - knot),
                  3 * values[i] / std::hypot(3, values[i]), 1e-5);
    }
  });
}

// Orthogonalization scales each singular value to about 1, and keeps the singular vectors.
TEST(Muon, UpdateOfADiagonalGradientHasNearlyEqualEntries) {
  for (const auto& [row_count, column_count] : {std::pair{5, 48}, std::pair{20, 16}}) {
    FloatMatrix gradient(row_count, column_count, 0);
    FloatMatrix momentum = gradient;
    FloatMatrix weights = gradient;
    gradient(0, 1) = 20;
    gradient(4, 9) = -1;
    MuonOptimizer().apply_step({.learning_rate = 1}, gradient, momentum, weights);
    EXPECT_LT(weights(0, 1), 0);
    EXPECT_NEAR(weights(4, 9) / -weights(0, 1), 1.2, 0.6);
    EXPECT_NEAR(weights(0, 9), 0, 1e-6);
  }
}

TEST(Mlp, UninformativeFeaturesGiveTheWeightedMeanAndClassFrequencies) {
  const std::vector<std::vector<double>> features(4, {5.0});
  for (const std::size_t class_count : {0, 2, 3}) {
    Dataset data = make_numeric_dataset(features, {0, 1, 1, class_count == 3 ? 2.0 : 0.0}, class_count);
    data.weights = {10, 20, 40, 30};
    const auto predictions =
        predict_all_rows(*fit_all_rows(data, "mlp:hidden_layer_sizes=8:max_iter=600"), data);
    EXPECT_NEAR(predictions[class_count == 3 ? 1 : 0], 0.6, 0.01) << class_count << " classes";
  }
}

TEST(Mlp, MissingValueIsLearnedApartFromEveryNumber) {
  std::vector<std::vector<double>> features;
  std::vector<double> target;
  for (int i = 0; i < 200; ++i) {
    features.push_back({i % 5 == 0 ? missing : i});
    target.push_back(i % 5 == 0 ? 1000 : i);
  }
  const Dataset data = make_numeric_dataset(features, target);
  const auto predictions =
      predict_all_rows(*fit_all_rows(data, "mlp:learning_rate_init=0.01:batch_size=50"), data);
  for (std::size_t i = 0; i < target.size(); ++i) ASSERT_NEAR(predictions[i], target[i], 15);
}

TEST(Mlp, ExtremeValuesGivePredictionsWithinTheTargetRange) {
  constexpr double largest = std::numeric_limits<double>::max();
  const Dataset data = make_numeric_dataset(
      {{largest, 5e-324, 1, missing}, {-largest, 0, 1, missing}, {1, 0, 1, missing}, {2, 0, 1, missing}},
      {1, 2, 3, 4});
  const Dataset later =
      make_numeric_dataset({{0, largest, -largest, 1}, {missing, missing, missing, 0}}, {0, 0});
  const auto model = fit_all_rows(data, "mlp");
  for (const Dataset& rows : {data, later}) {
    for (const double prediction : predict_all_rows(*model, rows))
      EXPECT_TRUE(prediction >= 1 && prediction <= 4) << prediction;
  }
}

class DiscardingSink final : public PredictionSink {
  void consume(const PredictionBlock& /*block*/) override {}
  void report_failure(std::size_t /*candidate*/, std::string_view cause) override { ADD_FAILURE() << cause; }
};

TEST(Mlp, RetainedModelsEqualRefitsInAnyOrderOfRequests) {
  const Dataset data = make_random_dataset({.row_count = 90, .level_counts = {30}, .class_count = 2});
  const SplitPlan plan = make_modulo_folds_plan(90, 3);
  const auto learner = find_learner("mlp");
  const FitContext context{.seed = 5, .keeps_models = true};
  const auto sweep = learner->make_sweep(data, plan, context);
  const auto candidates = expand_candidates(
      ModelSpec("mlp:max_iter=3,8,5:solver=muon:dropout=0.2:batch_size=16:weight_decay=0.1"));
  DiscardingSink sink;
  EXPECT_EQ(sweep->get_model(1, candidates[0]), nullptr);
  for (const Params& params : candidates) sweep->run({{&params, 1}, std::vector<std::size_t>{1}, &sink});
  for (const Params& params : candidates) {
    EXPECT_EQ(predict_all_rows(*sweep->get_model(1, params), data),
              predict_all_rows(*learner->fit(data, plan.get_training_rows(1), params, context), data));
  }
}

TEST(Mlp, StopRequestInterruptsAFit) {
  const Dataset data = make_random_dataset({});
  Progress progress;
  progress.request_stop();
  EXPECT_THROW(
      (void)find_learner("mlp")->fit(data, make_indices(60), parse_params("mlp"), {.progress = &progress}),
      Interrupted);
}

TEST(Mlp, InconsistentRecordIsRejected) {
  const Dataset data = make_random_dataset({.level_counts = {3}});
  const Record record = fit_all_rows(data, "mlp:max_iter=1:hidden_layer_sizes=4x3")->to_record();
  const std::vector<Record>& layers = record.get_children("layers");
  const auto expect_rejected = [&](std::string_view name, const auto& value) {
    EXPECT_THROW((void)find_learner("mlp")->load(Record(record).set(name, value), data.schema), InputError)
        << name;
  };
  expect_rejected("embedding_size", 0.0);
  expect_rejected("embedding_size", 3.0);
  expect_rejected("activation", std::string_view("step"));
  expect_rejected("level_table", 1.0);
  expect_rejected("max_target", -1e300);
  expect_rejected("layers", Record::Field(std::vector{layers[0], layers[2]}));
  expect_rejected("layers", Record::Field(std::vector{layers[0], layers[1]}));
  expect_rejected(
      "encoder", Record(record.get_child("encoder")).set("categories", Record::Field(std::vector<Record>())));
}

TEST(Mlp, LayerSizesAreIntegersJoinedByX) {
  const Dataset data = make_random_dataset({});
  EXPECT_EQ(fit_all_rows(data, "mlp:max_iter=1:hidden_layer_sizes=12X5x3")->describe(data.schema).summary,
            "3 hidden layers of 12, 5 and 3 relu units.");
  for (const std::string sizes : {"8x", "x8", "8x0", "8x-1", "8x2.5", "8x5000", "1x1x1x1x1x1x1x1x1", "wide"})
    EXPECT_THROW(ModelSpec("mlp:hidden_layer_sizes=" + sizes), InputError) << sizes;
}

TEST(Mlp, PortfolioHasAscendingEpochCountsAsItsOnlyMultivaluedAxis) {
  const auto learner = find_learner("mlp");
  const Dataset data = make_random_dataset({.row_count = 3000, .level_counts = {40}});
  EXPECT_EQ(learner->make_portfolio(data, {}, Preset::balanced).size(), 1);
  EXPECT_TRUE(learner->make_portfolio(make_random_dataset({}), {}, Preset::balanced).empty());
  for (const Preset preset : {Preset::fast, Preset::balanced, Preset::best}) {
    for (const ParameterGrid& grid : learner->make_portfolio(data, {}, preset)) {
      for (const GridAxis& axis : grid) {
        EXPECT_EQ(axis.values.size() > 1, axis.name == "max_iter");
        EXPECT_TRUE(std::ranges::is_sorted(axis.values));
        const Parameter& parameter =
            *std::ranges::find(learner->get_info().parameters, axis.name, &Parameter::name);
        EXPECT_TRUE(parameter.accepts_value(axis.values.back())) << axis.name;
      }
    }
  }
}

}  // namespace
}  // namespace foldwise::neural
