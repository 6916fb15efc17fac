#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/string_format.h"
#include "learners/class_weight.h"
#include "learners/learner.h"
#include "learners/svm/grid_and_cost.h"
#include "learners/svm/training.h"

namespace foldwise::svm {
namespace {

class SvmModel final : public Model {
 public:
  explicit SvmModel(SvmModelSet models) : models_(std::move(models)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    models_.predict(inputs, rows, {predictions.data(), 1, predictions.size()});
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    const FittedCandidate& candidate = models_.candidates[0];
    const std::string votes =
        schema.get_output_count() > 1
            ? ", voting on " + format_count(candidate.decision_functions.size(), "pair") + " of classes"
            : "";
    if (candidate.kernel.kind != KernelKind::linear)
      return {.summary =
                  format_count(neighbors::get_point_count(models_.support), "support vector") + votes + "."};
    ModelDescription description{
        .summary = fmt::format("Linear in {}{}.", format_count(models_.encoder.width, "column"), votes)};
    if (schema.get_output_count() == 1)
      description.coefficients = unscale_coefficients(candidate.decision_functions[0], schema);
    return description;
  }

  [[nodiscard]] Record to_record() const override { return models_.to_record(); }

 private:
  [[nodiscard]] std::vector<ModelDescription::Coefficient> unscale_coefficients(
      const DecisionFunction& decision_function, const Schema& schema) const {
    const Encoder& encoder = models_.encoder;
    const std::vector<std::string> names = encoder.get_column_names(schema);
    std::vector<ModelDescription::Coefficient> terms = {{"(intercept)", {decision_function.bias}}};
    for (std::size_t i = 0; i < decision_function.terms.size(); ++i) {
      const Row column = decision_function.terms[i];
      double value = decision_function.coefficients[i];
      if (column < encoder.scale_factors.size()) {
        value *= encoder.scale_factors[column];
        terms[0].values[0] -= value * encoder.centre[column];
      }
      terms.push_back({names[column], {value}});
    }
    return terms;
  }

  SvmModelSet models_;
};

class SvmSweep final : public Sweep {
 public:
  SvmSweep(const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    Workspace workspace;
    const std::vector<std::vector<std::size_t>> groups =
        group_candidates_ignoring(request.candidates, {"C", "gamma", "kernel", "degree", "coef0", "epsilon"});
    parallel_for(request.splits.size() * groups.size(), [&](std::size_t task) {
      run_split(request, groups[task % groups.size()], request.splits[task / groups.size()], workspace);
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "distances shared by every gamma, kernels by every C, and warm starts";
  }

 private:
  // The candidates of `group` have the same class weights.
  void run_split(const SweepRequest& request, std::span<const std::size_t> group, std::size_t split,
                 Workspace& workspace) const {
    std::vector<Params> candidates;
    candidates.reserve(group.size());
    for (const std::size_t candidate : group) candidates.push_back(request.candidates[candidate]);
    const TrainingResult result =
        train_candidates(data_, plan_.get_training_rows(split), candidates, context_, workspace);
    std::vector<std::size_t> fitted;
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (result.failures[i].empty()) {
        fitted.push_back(group[i]);
      } else {
        request.report_failure(group[i], result.failures[i]);
      }
    }
    request.emit_predictions(plan_, split, fitted, data_.schema.get_output_count(),
                             [&](Rows rows, MatrixView values) {
                               context_.check_interrupt();
                               result.models.predict(data_.inputs, rows, values);
                             });
  }

  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
};

std::vector<Parameter> make_svm_parameters() {
  return {
      {.name = "C",
       .help =
           "The cost of a row on the wrong side of the margin. Larger fits the training rows more closely.",
       .default_value = 1.0,
       .number_kind = NumberKind::real,
       .is_min_exclusive = true,
       .simpler_direction = SimplerDirection::lower},
      {.name = "gamma",
       .help = "The scale of every kernel but linear. scale is 1 / (columns * variance), auto 1 / columns.",
       .default_value = "scale",
       .number_kind = NumberKind::real,
       .is_min_exclusive = true,
       .keywords = {"scale", "auto"},
       .simpler_direction = SimplerDirection::lower},
      {.name = "kernel",
       .help = "How two rows are compared.",
       .default_value = "rbf",
       .keywords = {"rbf", "linear", "poly", "sigmoid"}},
      {.name = "degree",
       .help = "The power of the poly kernel.",
       .default_value = 3.0,
       .number_kind = NumberKind::integer,
       .min_value = 1,
       .max_value = max_degree,
       .simpler_direction = SimplerDirection::lower},
      {.name = "coef0",
       .help = "The constant of the poly and sigmoid kernels.",
       .default_value = 0.0,
       .number_kind = NumberKind::real,
       .min_value = -std::numeric_limits<double>::infinity()},
      {.name = "epsilon",
       .help = "In regression, the largest error that costs nothing, in the target's units.",
       .default_value = 0.1,
       .number_kind = NumberKind::real,
       .simpler_direction = SimplerDirection::higher},
      make_class_weight_parameter()};
}

class SvmLearner final : public Learner {
 public:
  SvmLearner()
      : Learner({.name = "svm",
                 .summary = "Support vector machine, with a Gaussian, linear, polynomial or sigmoid kernel.",
                 .supports_regression = true,
                 .supports_classification = true,
                 .has_probabilities = false,
                 .is_iterative = true,
                 .memorization_rank = 1,
                 .parameters = make_svm_parameters()}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    return svm::make_default_grid(data, context.scaling);
  }

  void validate_params(const Dataset& data, const Params& params) const override {
    validate_class_weight(data.schema, params);
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    return estimate_sweep_cost(data, plan, candidates);
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    Workspace workspace;
    TrainingResult result = train_candidates(data, rows, {&params, 1}, context, workspace);
    if (!result.failures[0].empty()) throw FitError(result.failures[0]);
    return std::make_unique<SvmModel>(std::move(result.models));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<SvmModel>(SvmModelSet::load(record, schema));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<SvmSweep>(data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_svm_learner() { return std::make_shared<SvmLearner>(); }

}  // namespace foldwise::svm
