#include "learners/trees/forest/forest.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/parallel.h"
#include "learners/trees/cart/tree_ensemble.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/size_parameters.h"
#include "learners/trees/sorted_columns.h"

namespace foldwise::trees {
namespace {

struct ForestSize {
  double tree_count;
  double leaf_size;
};

// From the most to the least expensive.
constexpr auto portfolio_sizes =
    std::to_array<ForestSize>({{300, 1}, {150, 1}, {100, 1}, {64, 1}, {48, 2}, {32, 2}, {24, 3}});

LearnerInfo make_forest_info(ForestKind kind) {
  const bool is_extra = kind == ForestKind::extra_trees;
  Parameter bootstrap = make_keyword_parameter(
      "bootstrap", "Whether each tree grows on rows drawn with replacement, in proportion to their weights.",
      {"true", "false"});
  if (is_extra) bootstrap.default_value = "false";
  Parameter class_weight = make_class_weight_parameter();
  class_weight.keywords.emplace_back("balanced_subsample");
  class_weight.help += " balanced_subsample does so in each bootstrap sample.";
  const Parameter max_samples{
      .name = "max_samples",
      .help =
          "How many rows a bootstrap sample draws: up to 1 a fraction of the training rows, above 1 a count.",
      .default_value = "none",
      .number_kind = NumberKind::real,
      .max_value = 1e8,
      .is_min_exclusive = true,
      .keywords = {"none"}};
  return {.name = is_extra ? "extra_trees" : "forest",
          .summary = is_extra
                         ? "The mean of many deep trees, each split at the best of a few random thresholds."
                         : "The mean of many deep trees, each grown on a random sample of rows and features.",
          .supports_regression = true,
          .supports_classification = true,
          .memorization_rank = 5,
          .parameters =
              add_tree_parameters({make_n_estimators_parameter(100), make_max_features_parameter("auto"),
                                   make_min_samples_leaf_parameter(1), make_max_depth_parameter(), bootstrap,
                                   max_samples, class_weight},
                                  is_extra ? no_limit : 4)};
}

// On real datasets, regression is as accurate with half of the features as with all, in half the time.
ParameterValue choose_max_features(const Dataset& data) {
  return data.is_classification() ? ParameterValue("sqrt") : ParameterValue(0.5);
}

void append_trees(ForestGrower& grower, const TreeSizeLimits& limits, std::size_t count,
                  std::vector<Tree>& trees) {
  const std::size_t first = trees.size();
  trees.resize(first + count);
  grower.visit_trees(first, count, [&](std::size_t index, IncrementalTree& tree) {
    // Copying drops the excess vector capacity of a newly built tree.
    const Tree subtree = tree.get_tree().extract_subtree(tree.select_split_nodes(limits));
    trees[first + index] = subtree;
  });
}

}  // namespace

ForestLearner::ForestLearner(ForestKind kind) : Learner(make_forest_info(kind)), kind_(kind) {}

// Larger leaves help on noisy targets, and only they are fast enough on large datasets.
ParameterGrid ForestLearner::make_default_grid(const Dataset& data, const FitContext& /*context*/) const {
  std::vector<ParameterValue> leaf_sizes = {1.0, 3.0};
  if (data.get_row_count() > 50'000) leaf_sizes = {3.0};
  return {{"n_estimators", {100.0}},
          {"max_features", {choose_max_features(data)}},
          {"min_samples_leaf", std::move(leaf_sizes)}};
}

// The first configuration whose five folds fit the budget, or else the smallest.
std::vector<ParameterGrid> ForestLearner::make_portfolio(const Dataset& data, const FitContext& /*context*/,
                                                         Preset preset) const {
  if (preset == Preset::fast && kind_ == ForestKind::random_forest) return {};
  const double row_count = data.get_row_count();
  const double factor = preset == Preset::fast ? 0.25 : preset == Preset::best ? 10 : 1;
  // About a tenth of one default CatBoost fit, in which a category costs several numeric features.
  const double width = data.schema.numeric_features.size() + 4.0 * data.schema.categorical_features.size();
  const double max_seconds =
      factor * (0.2 + 3e-6 * row_count * width * std::sqrt(data.schema.get_output_count()));
  ParameterGrid grid;
  for (const auto [tree_count, leaf_size] : portfolio_sizes) {
    grid = {{"n_estimators", {tree_count}},
            {"max_features", {choose_max_features(data)}},
            {"min_samples_leaf", {leaf_size}}};
    const Params params = expand_grid(get_info().parameters, grid).front();
    if (5 * estimate_forest_seconds(data, 0.8 * row_count, params) <= max_seconds) return {grid};
  }
  if (preset == Preset::fast) return {};
  return {grid};
}

void ForestLearner::validate_params(const Dataset& data, const Params& params) const {
  validate_tree_params(data, params);
  if (params.has_keyword("bootstrap", "false") && !params.has_keyword("max_samples", "none"))
    throw InputError("max_samples has no effect with bootstrap=false. Remove it, or add bootstrap=true.");
}

double ForestLearner::estimate_forest_seconds(const Dataset& data, double row_count,
                                              const Params& params) const {
  const double draw_count = read_draw_count(row_count, params);
  const double distinct_count =
      draw_count == 0 ? row_count : -row_count * std::expm1(-draw_count / row_count);
  return params.get_number("n_estimators") *
         (4e-9 * draw_count + estimate_tree_seconds(data, distinct_count,
                                                    read_forest_settings(kind_, data, row_count, params),
                                                    read_size_limits(row_count, params)));
}

CostEstimate ForestLearner::estimate_cost(const Dataset& data, const SplitPlan& plan,
                                          std::span<const Params> candidates) const {
  const double row_count = plan.get_mean_training_size();
  const double held_out_count = plan.get_held_out_rows(0).size();
  double seconds = 5e-9 * candidates.size() * held_out_count * data.schema.get_output_count();
  for (const auto& group : group_by_shared_tree(candidates)) {
    double forest_seconds = 0;
    for (const std::size_t index : group)
      forest_seconds = std::max(forest_seconds, estimate_forest_seconds(data, row_count, candidates[index]));
    // Only the nodes that held-out rows reach are grown.
    seconds += forest_seconds * std::min(1.0, std::log2(held_out_count + 3) / std::log2(row_count + 3));
  }
  return {.seconds = estimate_sorting_seconds(data) + seconds * plan.get_split_count(),
          .bytes = estimate_tree_bytes(data)};
}

std::unique_ptr<Model> ForestLearner::fit(const Dataset& data, Rows rows, const Params& params,
                                          const FitContext& context) const {
  const FeatureColumns columns(data.inputs, rows, context);
  ForestGrower grower(kind_, data, columns, rows, params, context);
  const TreeSizeLimits limits = read_size_limits(rows.size(), params);
  const std::size_t tree_count = params.get_count("n_estimators");
  TreeEnsemble ensemble{Aggregation::mean, std::vector<double>(data.schema.get_output_count())};
  append_trees(grower, limits, std::min(2 * get_thread_count(), tree_count), ensemble.trees);
  require_tree_memory(ensemble.trees, tree_count - ensemble.trees.size(), get_info().name);
  append_trees(grower, limits, tree_count - ensemble.trees.size(), ensemble.trees);
  return make_ensemble_model(std::move(ensemble));
}

void ForestLearner::require_model_memory(const Dataset& data, Rows rows, const Params& params,
                                         const FitContext& context) const {
  const FeatureColumns columns(data.inputs, rows, context);
  ForestGrower grower(kind_, data, columns, rows, params, context);
  std::vector<Tree> trees;
  append_trees(grower, read_size_limits(rows.size(), params), 1, trees);
  require_tree_memory(trees, params.get_count("n_estimators"), get_info().name);
}

std::unique_ptr<Model> ForestLearner::load(const Record& record, const Schema& schema) const {
  return load_ensemble_model(record, schema, Aggregation::mean);
}

std::unique_ptr<Sweep> ForestLearner::make_sweep(const Dataset& data, const SplitPlan& plan,
                                                 const FitContext& context) const {
  return make_forest_sweep(kind_, data, plan, context);
}

std::shared_ptr<const Learner> make_forest_learner() {
  return std::make_shared<ForestLearner>(ForestKind::random_forest);
}

std::shared_ptr<const Learner> make_extra_trees_learner() {
  return std::make_shared<ForestLearner>(ForestKind::extra_trees);
}

}  // namespace foldwise::trees
