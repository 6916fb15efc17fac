#include "learners/neural/portfolio.h"

#include <algorithm>
#include <cmath>

#include "learners/neural/muon.h"
#include "learners/size_list.h"

namespace foldwise::neural {
namespace {

// Below these sizes a network seldom improves on the linear models and the trees.
constexpr std::size_t min_row_count = 300;
constexpr std::size_t min_rows_per_feature = 5;
constexpr std::size_t max_feature_count = 1000;

struct Configuration {
  std::string_view hidden_layer_sizes = "64x64";
  std::string_view activation = "relu";
  double learning_rate = 0;
  double weight_decay = 0;
  std::size_t max_embedding_size = 4;
  // Multiplies the epoch count and the cost limit.
  double budget_factor = 1;
};

// Class labels are noisier than numeric targets, and need more regularization.
Configuration make_base_configuration(const Dataset& data) {
  if (data.is_classification()) return {.learning_rate = 0.02, .weight_decay = 0.1};
  return {.learning_rate = 0.03, .weight_decay = 0.04};
}

// 1, 2, 3, 4, 6, 8, 11, 16, 23, ... and `max_epochs`: ratios of about the square root of 2.
std::vector<ParameterValue> make_epoch_counts(double first, double max_epochs) {
  std::vector<ParameterValue> counts;
  for (int exponent = 0; 1.15 * std::exp2(exponent / 2.0) < max_epochs; ++exponent) {
    const double count = std::round(std::exp2(exponent / 2.0));
    if (count >= first && count < max_epochs && exponent != 1) counts.emplace_back(count);
  }
  counts.emplace_back(max_epochs);
  return counts;
}

ParameterGrid make_grid(const Dataset& data, const Configuration& configuration) {
  const double row_count = std::max<std::size_t>(data.get_row_count(), 1);
  // The first layer's cost grows with the total size of the embeddings.
  std::size_t embedding_size = configuration.max_embedding_size;
  const std::size_t numeric_count = data.schema.numeric_features.size();
  while (embedding_size > 1 && embedding_size * numeric_count > 48 * configuration.max_embedding_size)
    embedding_size /= 2;
  // With few rows for each feature, large embeddings only overfit. With very many, they exceed the cost
  // limit.
  if (row_count < 50.0 * numeric_count || row_count * numeric_count > 1e7 * configuration.budget_factor)
    embedding_size = std::min<std::size_t>(embedding_size, 2);
  const std::size_t batch_size = row_count < 2000      ? 128
                                 : row_count < 20'000  ? 256
                                 : row_count < 200'000 ? 512
                                                       : 1024;
  const TrainingOptions options{
      .architecture = {embedding_size, parse_size_list(configuration.hidden_layer_sizes)},
      .batch_size = batch_size,
      .solver = Solver::muon};

  // More rows need fewer epochs. One fit on all rows has a cost limit, which grows slowly with the row count.
  const double useful_epochs = std::min(45.0, 30 * std::cbrt(4000 / row_count));
  const double max_fit_seconds = 3 * std::pow(row_count / 1e6, 0.25);
  const double affordable_epochs =
      max_fit_seconds / estimate_training_cost(data.schema, row_count, options).epoch_seconds;
  const double max_epochs =
      std::max(2.0, std::round(configuration.budget_factor * std::min(useful_epochs, affordable_epochs)));
  // Scores within the warm-up say nothing about where the validation curve turns.
  const double first_epochs = std::min(std::round(24 * batch_size / row_count), std::floor(max_epochs / 4));
  return {{"max_iter", make_epoch_counts(first_epochs, max_epochs)},
          {"hidden_layer_sizes", {std::string(configuration.hidden_layer_sizes)}},
          {"activation", {std::string(configuration.activation)}},
          {"solver", {"muon"}},
          {"learning_rate_init", {configuration.learning_rate}},
          {"batch_size", {static_cast<double>(batch_size)}},
          {"weight_decay", {configuration.weight_decay}},
          {"embedding_size", {static_cast<double>(embedding_size)}}};
}

}  // namespace

TrainingCost estimate_training_cost(const Schema& schema, double row_count, const TrainingOptions& options) {
  const Architecture& architecture = options.architecture;
  const double numeric_count = schema.numeric_features.size();
  const double feature_count = schema.get_feature_count();
  const double numeric_width = numeric_count * architecture.embedding_size;
  double input_size = numeric_width;
  double level_count = 0;
  for (const CategoricalFeature& feature : schema.categorical_features) {
    input_size += get_level_embedding_size(feature.levels.size());
    level_count += std::min<double>(feature.get_code_count(), row_count);
  }

  // Multiply-adds of one row's forward pass, and of one step's orthogonalization.
  double weight_count = 0;
  double muon_products = 0;
  double unit_count = input_size;
  for (const std::size_t hidden_size : architecture.hidden_sizes) {
    const double size = pad_to_vectors(hidden_size);
    const auto [short_side, long_side] = std::minmax(input_size, size);
    if (options.solver == Solver::muon)
      muon_products += newton_schulz_steps * short_side * short_side * (2 * long_side + short_side);
    weight_count += input_size * size;
    unit_count += size;
    input_size = size;
  }
  weight_count += input_size * pad_to_vectors(schema.get_output_count());

  constexpr double product_seconds = 3e-11;
  const double forward_seconds = product_seconds * weight_count + 4e-10 * unit_count + 4e-9 * feature_count;
  const double step_seconds =
      4e-6 + product_seconds * muon_products + 2e-9 * weight_count + 2.5e-7 * numeric_width;
  const double encoding_seconds = 2e-8 * feature_count;
  return {.setup_seconds = 2e-4 + 2e-4 * numeric_count + row_count * encoding_seconds,
          .epoch_seconds = row_count * (4e-8 + 3 * forward_seconds) +
                           std::ceil(row_count / options.batch_size) * step_seconds,
          .prediction_seconds = encoding_seconds + forward_seconds,
          .bytes = sizeof(float) *
                   (row_count * (feature_count + 4) + 12 * weight_count + 600 * numeric_width +
                    4 * max_level_embedding_size * level_count + 2 * unit_count * options.batch_size)};
}

ParameterGrid make_default_mlp_grid(const Dataset& data) {
  Configuration configuration = make_base_configuration(data);
  if (data.get_row_count() < min_row_count) {
    configuration.hidden_layer_sizes = "32x32";
  } else {
    configuration.budget_factor = 2;
  }
  return make_grid(data, configuration);
}

std::vector<ParameterGrid> make_mlp_portfolio(const Dataset& data, Preset preset) {
  const std::size_t feature_count = data.schema.get_feature_count();
  if (preset == Preset::fast || feature_count == 0 || feature_count > max_feature_count ||
      data.get_row_count() < std::max(min_row_count, min_rows_per_feature * feature_count))
    return {};
  const Configuration base = make_base_configuration(data);
  if (preset == Preset::balanced) return {make_grid(data, base)};

  // A deep network for clean data, a smooth and strongly regularized one for noisy data, and one between.
  const Configuration deep{.hidden_layer_sizes = "128x128x128",
                           .learning_rate = 0.02,
                           .weight_decay = base.weight_decay / 2,
                           .max_embedding_size = 8,
                           .budget_factor = 3};
  const Configuration smooth{.hidden_layer_sizes = "96x96",
                             .activation = "silu",
                             .learning_rate = 0.01,
                             .weight_decay = 0.4,
                             .budget_factor = 3};
  Configuration longer = base;
  longer.budget_factor = 4;
  return {make_grid(data, longer), make_grid(data, deep), make_grid(data, smooth)};
}

}  // namespace foldwise::neural
