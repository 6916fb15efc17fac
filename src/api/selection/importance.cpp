#include "api/selection/importance.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "api/preparation/columns.h"
#include "api/selection/ensemble.h"
#include "core/parallel.h"
#include "core/random.h"
#include "data/dataset.h"

namespace foldwise {
namespace {

constexpr std::size_t max_columns = 500;
// Splits are added until this many rows have been held out.
constexpr std::size_t target_row_count = 2000;
constexpr std::size_t max_rows_per_split = 5000;
constexpr std::size_t max_splits = 10;
constexpr std::size_t min_ensemble_row_count = 300;

struct ImportanceSplit {
  // In the study's plan, if it is one of its splits.
  std::optional<std::size_t> index;
  std::vector<Row> training;
  std::vector<Row> held_out;
};

// The last splits, which under a time plan have the most training rows. A single held-out row cannot be
// shuffled, so leave-one-out is replaced by folds.
std::vector<ImportanceSplit> choose_importance_splits(const CrossValidationProblem& problem,
                                                      std::size_t min_row_count, std::size_t max_split_rows) {
  const std::size_t rows = problem.dataset.get_row_count();
  const SplitPlan folds = problem.plan.is_leave_one_out()
                              ? make_kfold_plan(make_fold_constraints(problem.dataset, problem.options, 5),
                                                std::min<std::size_t>(5, rows), 1)
                              : SplitPlan(PlanKind::kfold, {});
  const SplitPlan& plan = problem.plan.is_leave_one_out() ? folds : problem.plan;
  std::vector<ImportanceSplit> splits;
  std::size_t held_out = 0;
  for (std::size_t split = plan.get_split_count();
       split-- > 0 && held_out < min_row_count && splits.size() < max_splits;) {
    const Rows all = plan.get_held_out_rows(split);
    Random random(problem.options.seed, "importance rows", {split});
    splits.push_back({problem.plan.is_leave_one_out() ? std::nullopt : std::optional(split),
                      plan.get_training_rows(split),
                      gather_elements(all, random.sample_indices(all.size(), max_split_rows))});
    held_out += all.size();
  }
  return splits;
}

// Row i takes the values of row order[i] in the columns for which `is_permuted` is true.
template <class T>
BasicMatrix<T> permute_columns(View<const T> values, Rows order, const auto& is_permuted) {
  std::vector<Row> permuted_columns = make_indices(values.get_column_count());
  std::erase_if(permuted_columns, std::not_fn(is_permuted));
  BasicMatrix<T> copy(order.size(), values.get_column_count());
  for (Row row = 0; row < order.size(); ++row) {
    std::ranges::copy(values.get_row(row), copy.get_row(row).begin());
    for (const Row feature : permuted_columns) copy(row, feature) = values(order[row], feature);
  }
  return copy;
}

// The parts of a date are permuted together.
Inputs permute_feature(const Dataset& data, const std::string& column, Rows order) {
  const Inputs& inputs = data.inputs;
  const Schema& schema = data.schema;
  SparseBlocks blocks = inputs.sparse_blocks;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    if (schema.sparse_features[index].name == column)
      blocks[index] = select_sparse_rows({&blocks[index], 1}, order).front();
  }
  return Inputs::from_matrices(
      permute_columns(inputs.numeric_values, order,
                      [&](Row index) { return schema.numeric_features[index].column == column; }),
      permute_columns(inputs.codes, order,
                      [&](Row index) { return schema.categorical_features[index].name == column; }),
      {inputs.times.begin(), inputs.times.end()}, {inputs.series.begin(), inputs.series.end()},
      std::move(blocks));
}

double compute_score(const Model& model, const Dataset& data, const Inputs& inputs,
                     const ConfiguredMetric& primary_metric) {
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const std::vector<double> predictions = predict_rows(model, inputs, rows, data.schema.get_output_count());
  return compute_score_on_rows(primary_metric, {data.target, gather_weights(data, rows), predictions.data()});
}

}  // namespace

std::vector<HeldOutSample> fit_held_out_samples(const CrossValidationProblem& problem,
                                                const ModelSelectionResult& selection) {
  const Dataset& data = problem.dataset.data;
  const LearnerInfo& info = selection.get_selected_model().get_learner_info();
  if (get_source_columns(data.schema).size() > max_columns || info.is_baseline) return {};

  // Every column costs a prediction by hundreds of trees or by several models, which must stay a small part
  // of the run.
  const std::size_t ensemble_row_count =
      std::clamp(data.get_row_count() / 12, min_ensemble_row_count, target_row_count);
  const std::vector<ImportanceSplit> splits =
      selection.is_ensemble_selected() || info.is_staged
          ? choose_importance_splits(problem, min_ensemble_row_count, ensemble_row_count)
          : choose_importance_splits(problem, target_row_count, max_rows_per_split);
  std::vector<HeldOutSample> samples(splits.size());
  parallel_for(splits.size(), [&](std::size_t split_index) {
    const ImportanceSplit& split = splits[split_index];
    try {
      samples[split_index] = {
          fit_selected_candidate(selection, problem.get_evaluation_context(), split.training, split.index),
          data.select_rows(split.held_out)};
    } catch (const FitError&) {
      // The folds that replace leave-one-out may be too small for the selected model.
      return;
    }
  });
  std::erase_if(samples, [](const HeldOutSample& sample) { return !sample.model; });
  return samples;
}

std::vector<FeatureImportance> compute_feature_importance(const CrossValidationProblem& problem,
                                                          const ModelSelectionResult& selection,
                                                          std::span<const HeldOutSample> samples) {
  const std::vector<std::string> columns = get_source_columns(problem.dataset.data.schema);
  const ConfiguredMetric primary_metric =
      make_learner_scoring(selection.get_selected_model().get_learner_info(), problem.scoring)
          .get_primary_metric();
  Matrix losses(samples.size(), columns.size(), missing);
  parallel_for(samples.size(), [&](std::size_t split_index) {
    const Model& model = *samples[split_index].model;
    const Dataset& held_out = samples[split_index].data;
    const double reference_score = compute_score(model, held_out, held_out.inputs, primary_metric);
    parallel_for(columns.size(), [&](std::size_t column) {
      problem.get_context().check_interrupt();
      std::vector<Row> order = make_indices(held_out.get_row_count());
      Random(problem.options.seed, "importance", {split_index, column}).shuffle(order);
      const double permuted_score =
          compute_score(model, held_out, permute_feature(held_out, columns[column], order), primary_metric);
      losses(split_index, column) = primary_metric.metric->compute_gain(reference_score, permuted_score);
    });
  });

  std::vector<FeatureImportance> importance;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    double total = 0;
    double finite_count = 0;
    for (std::size_t split_index = 0; split_index < samples.size(); ++split_index) {
      if (!std::isfinite(losses(split_index, column))) continue;
      total += losses(split_index, column);
      ++finite_count;
    }
    if (finite_count > 0) importance.push_back({columns[column], total / finite_count});
  }
  std::ranges::stable_sort(importance, std::greater(), &FeatureImportance::loss);
  return importance;
}

}  // namespace foldwise
