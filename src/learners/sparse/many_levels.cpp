#include "learners/sparse/many_levels.h"

#include <algorithm>

#include "learners/logistic/l1_path.h"
#include "learners/logistic/link.h"
#include "learners/logistic/model.h"

namespace foldwise::sparse {
namespace {

bool has_many_levels(const Schema& schema, Scaling scaling) {
  // Outside the largest feature, which the dense solver eliminates.
  constexpr std::size_t min_level_count = 300;
  // The dense solver multiplies numeric features an order of magnitude faster.
  constexpr std::size_t max_numeric_count = 64;
  std::size_t total_count = 0;
  std::size_t max_count = 0;
  for (const CategoricalFeature& feature : schema.categorical_features) {
    total_count += feature.levels.size();
    max_count = std::max(max_count, feature.levels.size());
  }
  // Only the dense solver centres unscaled features.
  const std::size_t numeric_limit = scaling == Scaling::none ? 0 : max_numeric_count;
  return schema.classes.size() == 2 && total_count - max_count >= min_level_count &&
         schema.numeric_features.size() <= numeric_limit;
}

// Beyond max_c the penalty no longer makes the problem well conditioned, which the sparse solver relies on.
bool have_l2_penalties(std::span<const Params> candidates) {
  constexpr double max_c = 1e5;
  return std::ranges::all_of(candidates, [](const Params& params) {
    return !params.has_keyword("C", "none") && params.get_number("C") <= max_c &&
           !logistic::has_l1_penalty(params);
  });
}

class LevelCountSweep final : public Sweep {
 public:
  LevelCountSweep(std::unique_ptr<Sweep> dense, std::unique_ptr<Sweep> sparse)
      : dense_(std::move(dense)), sparse_(std::move(sparse)), latest_(sparse_.get()) {}

  void run(const SweepRequest& request) override {
    latest_ = have_l2_penalties(request.candidates) ? sparse_.get() : dense_.get();
    latest_->run(request);
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return latest_->get_algorithm_name(); }

 private:
  std::unique_ptr<Sweep> dense_;
  std::unique_ptr<Sweep> sparse_;
  Sweep* latest_;
};

class LevelCountDispatch final : public LearnerWrapper {
 public:
  LevelCountDispatch(const LearnerPointer& dense, std::shared_ptr<const SparseLinearLearner> sparse)
      : LearnerWrapper(dense->get_info(), dense), sparse_(std::move(sparse)) {}

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    if (!has_many_levels(data.schema, Scaling::standard) || !have_l2_penalties(candidates))
      return inner_->estimate_cost(data, plan, candidates);
    // Levels take more iterations than texts, whose rows have unit length.
    constexpr double iteration_factor = 3;
    CostEstimate cost = sparse_->estimate_cost(data, plan, candidates);
    cost.seconds *= iteration_factor;
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    if (!has_many_levels(data.schema, context.scaling) || !have_l2_penalties({&params, 1}))
      return inner_->fit(data, rows, params, context);
    SparseDesign design = SparseDesign::fit(data, rows, context.scaling);
    LinearFunctions functions = sparse_->fit_on_design(design, data, rows, params, context);
    // The intercept moves from the last position to the first.
    Matrix coefficients(logistic::count_outputs(functions.classes.size()), 1 + design.dense.width);
    if (coefficients.get_row_count() > 0) {
      const std::span<const double> values = functions.coefficients.get_values();
      std::ranges::rotate_copy(values, values.end() - 1, coefficients.data());
    }
    return logistic::make_model(
        {std::move(design.dense), std::move(functions.classes), std::move(coefficients)});
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    std::unique_ptr<Sweep> dense = inner_->make_sweep(data, plan, context);
    if (!has_many_levels(data.schema, context.scaling)) return dense;
    return std::make_unique<LevelCountSweep>(std::move(dense), sparse_->make_sweep(data, plan, context));
  }

 private:
  std::shared_ptr<const SparseLinearLearner> sparse_;
};

}  // namespace

LearnerPointer dispatch_by_level_count(const LearnerPointer& dense,
                                       std::shared_ptr<const SparseLinearLearner> sparse) {
  return std::make_shared<LevelCountDispatch>(dense, std::move(sparse));
}

}  // namespace foldwise::sparse
