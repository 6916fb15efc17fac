#include "learners/trees/boosting/grids.h"

#include <algorithm>
#include <cmath>

#include "learners/trees/boosting/boosting_options.h"
#include "learners/trees/boosting/cost_model.h"

namespace foldwise::trees {
namespace {

// A configuration before it is scaled to a table.
struct PortfolioConfiguration {
  // Zero for leafwise trees.
  int symmetric_depth = 0;
  // Leafwise trees have a leaf for about this many rows.
  double rows_per_leaf = 0;
  bool has_random_thresholds = true;
  double learning_rate = 0.1;
  double max_rounds = 0;
  // In rows of average weight.
  double l2 = 1;
  double row_fraction = 0.5;
  // A table with more features samples the square root of this count times its own.
  double full_feature_count = 48;
  // The level count from which a categorical feature is target-encoded.
  double min_encoded_levels = 20;
  double max_pairs = 36;
  // The time of one fit on all rows. On a large table, fewer rounds take larger steps to stay within it.
  double max_fit_seconds = 0;
};

// Deep symmetric trees suit smooth interactions, and shallow ones noisy or additive targets. Leafwise trees
// with exact thresholds find narrow regions and sharp steps, which random thresholds learn slowly.
std::vector<PortfolioConfiguration> list_configurations(Preset preset) {
  if (preset == Preset::fast) {
    return {{.symmetric_depth = 6,
             .learning_rate = 0.12,
             .max_rounds = 500,
             .max_pairs = 24,
             .max_fit_seconds = 2.5}};
  }
  const PortfolioConfiguration deep{
      .symmetric_depth = 7, .learning_rate = 0.08, .max_rounds = 650, .max_fit_seconds = 5};
  const PortfolioConfiguration leafwise{.rows_per_leaf = 150,
                                        .has_random_thresholds = false,
                                        .learning_rate = 0.07,
                                        .max_rounds = 250,
                                        .row_fraction = 0.8,
                                        .full_feature_count = 3,
                                        .min_encoded_levels = 256,
                                        .max_fit_seconds = 4};
  const PortfolioConfiguration shallow{.symmetric_depth = 4,
                                       .learning_rate = 0.08,
                                       .max_rounds = 650,
                                       .l2 = 3,
                                       .full_feature_count = 16,
                                       .max_fit_seconds = 2};
  if (preset == Preset::balanced) return {deep, leafwise, shallow};

  std::vector<PortfolioConfiguration> configurations = {
      deep,
      leafwise,
      shallow,
      {.symmetric_depth = 9, .learning_rate = 0.08, .max_rounds = 500, .max_fit_seconds = 5},
      {.rows_per_leaf = 50,
       .learning_rate = 0.07,
       .max_rounds = 400,
       .row_fraction = 0.8,
       .full_feature_count = 12,
       .max_fit_seconds = 4},
      {.symmetric_depth = 6,
       .learning_rate = 0.08,
       .max_rounds = 1000,
       .l2 = 5,
       .row_fraction = 0.8,
       .full_feature_count = 6,
       .min_encoded_levels = 5,
       .max_pairs = 64,
       .max_fit_seconds = 4},
      {.rows_per_leaf = 1500,
       .has_random_thresholds = false,
       .learning_rate = 0.07,
       .max_rounds = 600,
       .row_fraction = 0.7,
       .full_feature_count = 4,
       .max_fit_seconds = 4}};
  for (PortfolioConfiguration& configuration : configurations) {
    configuration.learning_rate /= 2.5;
    configuration.max_rounds *= 5;
    configuration.max_fit_seconds *= 8;
  }
  return configurations;
}

// Ascending, in steps of about 1.6 times: smaller steps improve a score by less than its noise.
std::vector<ParameterValue> make_round_counts(double min_rounds, double max_rounds) {
  std::vector<ParameterValue> counts;
  for (std::size_t scale = 1; 10.0 * scale < max_rounds; scale *= 10) {
    for (const double base : {10, 16, 25, 40, 65}) {
      if (base * scale >= min_rounds && 1.25 * base * scale < max_rounds) counts.emplace_back(base * scale);
    }
  }
  counts.emplace_back(max_rounds);
  return counts;
}

// Short values keep the parameters readable in the output.
double round_to_two_digits(double value) {
  const double exponent = std::floor(std::log10(value)) - 1;
  const double scale = std::pow(10.0, std::abs(exponent));
  return exponent < 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

// Adds target encoding to `grid`, and returns the number of features that its pairs add.
double add_target_encoding(const Dataset& data, const PortfolioConfiguration& configuration,
                           ParameterGrid& grid) {
  const double encoded_count = std::ranges::count_if(
      data.schema.categorical_features,
      [&](const auto& category) { return category.levels.size() >= configuration.min_encoded_levels; });
  if (encoded_count == 0) return 0;
  // The pairs of one training set take at most about 50 MB.
  const double width = get_target_encoding_width(data.schema);
  const double category_count = data.schema.categorical_features.size();
  const double pair_count =
      std::floor(std::min({configuration.max_pairs * 2 / width, (encoded_count - 1) * category_count,
                           6e6 / (width * data.get_row_count())}));
  grid.push_back({"target_encoding", {configuration.min_encoded_levels}});
  if (pair_count > 0) grid.push_back({"max_pairs", {pair_count}});
  return pair_count * width;
}

// Every axis but max_iter and learning_rate.
ParameterGrid make_tree_axes(const Dataset& data, const PortfolioConfiguration& configuration) {
  const double row_count = data.get_row_count();
  ParameterGrid grid;
  if (configuration.symmetric_depth > 0) {
    const double depth = configuration.symmetric_depth + (row_count > 100'000 ? 1 : 0);
    grid = {{"grow_policy", {"symmetric"}},
            {"max_leaf_nodes", {std::exp2(std::clamp(std::floor(std::log2(row_count / 4)), 2.0, depth))}},
            {"min_samples_leaf", {1.0}}};
  } else {
    const double leaf_count = row_count / configuration.rows_per_leaf;
    grid = {{"max_leaf_nodes",
             {round_to_two_digits(std::clamp(leaf_count, 8.0, row_count > 200'000 ? 64.0 : 200.0))}},
            {"min_samples_leaf", {std::clamp(std::floor(row_count / 500), 2.0, 10.0)}}};
    if (row_count < 8192) grid.push_back({"max_bins", {128.0}});
  }
  grid.push_back(
      {"l2_regularization", {round_to_two_digits(configuration.l2 * compute_mean_weight(data.weights))}});
  grid.push_back(
      {"subsample",
       {round_to_two_digits(configuration.row_fraction * std::min(1.0, std::sqrt(2e5 / row_count)))}});
  if (configuration.has_random_thresholds) grid.push_back({"splitter", {"random"}});

  const double pair_feature_count = add_target_encoding(data, configuration, grid);
  // Pairs repeat each other's information, so a smaller fraction of them suffices.
  const double feature_count = std::max(1.0, data.schema.get_feature_count() + 5 * pair_feature_count);
  const double feature_fraction =
      round_to_two_digits(std::sqrt(configuration.full_feature_count / feature_count));
  if (feature_fraction < 1) grid.push_back({"max_features", {feature_fraction}});
  return grid;
}

}  // namespace

// Noisy data favours small trees and clean data large trees, so the grid has both while that is cheap. The
// round count is reduced only where even one fit per split is slow.
ParameterGrid make_default_boosting_grid(const Dataset& data) {
  const bool is_small = data.get_row_count() < 2000;
  std::vector<ParameterValue> leaf_limits =
      is_small ? std::vector<ParameterValue>{4.0, 16.0} : std::vector<ParameterValue>{8.0, 64.0};
  const double min_leaf_rows = std::clamp<std::size_t>(data.get_row_count() / 20, 2, 20);
  const Params largest = Params(make_boosting_parameters())
                             .with_value("max_leaf_nodes", leaf_limits.back())
                             .with_value("min_samples_leaf", min_leaf_rows);
  const double round_seconds = estimate_round_seconds(data, data.get_row_count(), largest);

  constexpr double max_fit_seconds = 50;
  constexpr double cheap_fit_seconds = 6;
  const double max_rounds = is_small || data.schema.get_output_count() > 10 ? 200 : 400;
  const double budgeted_rounds = std::clamp(max_fit_seconds / round_seconds, 100.0, max_rounds);
  std::vector<ParameterValue> rounds;
  for (const double count : {10, 25, 50, 75, 100, 150, 200, 300, 400}) {
    if (count <= budgeted_rounds) rounds.emplace_back(count);
  }
  // A small dataset is slow only if it has very many features, and then large trees would overfit.
  if (budgeted_rounds * round_seconds > cheap_fit_seconds)
    leaf_limits = {is_small ? leaf_limits.front() : leaf_limits.back()};

  ParameterGrid grid = {{"max_iter", std::move(rounds)},
                        {"max_leaf_nodes", std::move(leaf_limits)},
                        {"min_samples_leaf", {min_leaf_rows}}};
  // Near a probability of 0 or 1 the hessian vanishes, and an unpenalised Newton step is unbounded.
  if (data.is_classification()) grid.push_back({"l2_regularization", {compute_mean_weight(data.weights)}});
  return grid;
}

std::vector<ParameterGrid> make_boosting_portfolio(const Dataset& data, Preset preset) {
  std::vector<ParameterGrid> portfolio;
  std::vector<double> round_seconds;
  std::vector<PortfolioConfiguration> affordable;
  double total_seconds = 0;
  double affordable_seconds = 0;
  // A configuration that cannot converge within its time leaves that time to the others.
  constexpr double min_rounds = 100;
  for (const PortfolioConfiguration& configuration : list_configurations(preset)) {
    ParameterGrid grid = make_tree_axes(data, configuration);
    const double seconds = estimate_round_seconds(data, data.get_row_count(),
                                                  expand_grid(make_boosting_parameters(), grid).front());
    total_seconds += configuration.max_fit_seconds;
    if (!portfolio.empty() && min_rounds * seconds > configuration.max_fit_seconds) continue;
    affordable_seconds += configuration.max_fit_seconds;
    affordable.push_back(configuration);
    round_seconds.push_back(seconds);
    portfolio.push_back(std::move(grid));
  }
  for (std::size_t i = 0; i < portfolio.size(); ++i) {
    const PortfolioConfiguration& configuration = affordable[i];
    const double seconds = configuration.max_fit_seconds * total_seconds / affordable_seconds;
    const double max_rounds =
        round_to_two_digits(std::clamp(seconds / round_seconds[i], min_rounds, configuration.max_rounds));
    const double learning_rate = round_to_two_digits(
        std::min(0.3, configuration.learning_rate * std::pow(configuration.max_rounds / max_rounds, 0.75)));
    portfolio[i].insert(portfolio[i].begin(),
                        {{"max_iter", make_round_counts(1.7 / learning_rate, max_rounds)},
                         {"learning_rate", {learning_rate}}});
  }
  return portfolio;
}

}  // namespace foldwise::trees
