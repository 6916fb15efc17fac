#include "learners/trees/stagewise/stagewise_learner.h"

#include <algorithm>

#include "core/random.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/cart/warm_start_sweep.h"
#include "learners/trees/sorted_columns.h"

namespace foldwise::trees {
namespace {

class StagewiseSweep final : public WarmStartSweep<StagewiseFit> {
 public:
  StagewiseSweep(const StagewiseLearner& learner, const Dataset& data, const SplitPlan& plan,
                 const FitContext& context)
      : WarmStartSweep(data, plan, context), learner_(learner) {}

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "one sort, and one ensemble a split";
  }

 private:
  [[nodiscard]] Params reset_size_params(const Params& params) const override {
    return params.with_value("n_estimators", 1.0);
  }

  void evaluate_group(const SweepRequest& request, std::size_t split, std::vector<std::size_t> group,
                      std::unique_ptr<StagewiseFit>& fit) const override {
    const auto get_stage_count = [&](std::size_t index) {
      return request.candidates[index].get_count("n_estimators");
    };
    std::ranges::stable_sort(group, {}, get_stage_count);
    if (!fit)
      fit = learner_.start_fit(
          {data_, *columns_, plan_.get_training_rows(split), request.candidates[group[0]], context_});
    // A stage that fails leaves the candidates with fewer stages valid.
    std::vector<std::size_t> tree_counts;
    try {
      for (const std::size_t index : group) tree_counts.push_back(fit->grow_stages(get_stage_count(index)));
    } catch (const FitError& error) {
      for (; group.size() > tree_counts.size(); group.pop_back())
        request.report_failure(group.back(), error.what());
    }
    request.emit_predictions(plan_, split, group, data_.schema.get_output_count(),
                             [&](Rows rows, MatrixView values) {
                               context_.check_interrupt();
                               fit->get_ensemble().predict_prefixes(data_.inputs, rows, tree_counts, values);
                             });
  }

  const StagewiseLearner& learner_;
};

}  // namespace

StagewiseFit::StagewiseFit(const StagewiseInputs& inputs, const SplitSettings& settings)
    : training_(inputs.data, inputs.columns, inputs.rows, settings, inputs.context),
      tree_(training_),
      limits_(read_size_limits(inputs.rows.size(), inputs.params)) {}

std::size_t StagewiseFit::grow_stages(std::size_t stage_count) {
  while (!is_finished_ && tree_counts_.size() < stage_count) {
    training_.context.check_interrupt();
    if (failure_) throw FitError(*failure_);
    try {
      is_finished_ = !add_stage(tree_counts_.size());
    } catch (const FitError& error) {
      failure_ = error.what();
      throw;
    }
    tree_counts_.push_back(ensemble_.trees.size());
  }
  return tree_counts_[std::min(stage_count, tree_counts_.size()) - 1];
}

GrownTree StagewiseFit::grow_tree(const TreeSample& sample) {
  tree_.start_tree(sample,
                   Random(training_.context.seed, "stagewise tree", {ensemble_.trees.size()}).draw_bits());
  GrownTree grown = tree_.extract_tree(limits_);
  tree_bytes_ += sizeof(Tree) + grown.tree.get_size_in_bytes();
  return grown;
}

std::size_t StagewiseFit::get_size_in_bytes() const {
  // A subclass keeps about two scores for each row and output.
  return tree_bytes_ + tree_.get_size_in_bytes() +
         (2 + 2 * ensemble_.initial_scores.size()) * training_.get_size_in_bytes();
}

CostEstimate StagewiseLearner::estimate_cost(const Dataset& data, const SplitPlan& plan,
                                             std::span<const Params> candidates) const {
  const double row_count = plan.get_mean_training_size();
  const double output_count = data.schema.get_output_count();
  double seconds = 1e-8 * candidates.size() * plan.get_held_out_rows(0).size() * output_count;
  for (const auto& group : group_candidates_ignoring(candidates, {"n_estimators"})) {
    double stage_count = 0;
    for (const std::size_t index : group)
      stage_count = std::max(stage_count, candidates[index].get_number("n_estimators"));
    seconds += stage_count * estimate_stage_seconds(data, row_count, candidates[group.front()]);
  }
  return {.seconds = estimate_sorting_seconds(data) + seconds * plan.get_split_count(),
          .bytes = estimate_tree_bytes(data) + 32.0 * data.get_row_count() * output_count};
}

std::unique_ptr<Model> StagewiseLearner::fit(const Dataset& data, Rows rows, const Params& params,
                                             const FitContext& context) const {
  const FeatureColumns columns(data.inputs, rows, context);
  const std::unique_ptr<StagewiseFit> stages = start_fit({data, columns, rows, params, context});
  const std::size_t stage_count = params.get_count("n_estimators");
  const std::size_t trees_per_stage = stages->grow_stages(1);
  require_tree_memory(stages->get_ensemble().trees, trees_per_stage * (stage_count - 1), get_info().name);
  stages->grow_stages(stage_count);
  return make_ensemble_model(std::move(stages->get_ensemble()));
}

std::unique_ptr<Sweep> StagewiseLearner::make_sweep(const Dataset& data, const SplitPlan& plan,
                                                    const FitContext& context) const {
  return std::make_unique<StagewiseSweep>(*this, data, plan, context);
}

Parameter make_learning_rate_parameter(double default_value) {
  return {.name = "learning_rate",
          .help = "The factor on each stage's contribution.",
          .default_value = default_value,
          .number_kind = NumberKind::real,
          .is_min_exclusive = true,
          .simpler_direction = SimplerDirection::lower};
}

}  // namespace foldwise::trees
