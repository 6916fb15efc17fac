#include "learners/learner.h"
#include "learners/logistic/l1_path.h"
#include "learners/logistic/model.h"
#include "learners/logistic/shared_sweep.h"
#include "learners/logistic/single_fit.h"

namespace foldwise::logistic {
namespace {

std::vector<Parameter> make_parameter_specs() {
  return {{.name = "C",
           .help = "How much the loss counts against the penalty on the coefficients. none is no penalty.",
           .default_value = 1.0,
           .number_kind = NumberKind::real,
           .is_min_exclusive = true,
           .keywords = {"none"},
           .simpler_direction = SimplerDirection::lower},
          {.name = "l1_ratio",
           .help = "The L1 part of the penalty: 0 is ridge, 1 is lasso, and between them is the elastic net.",
           .default_value = 0.0,
           .number_kind = NumberKind::real,
           .max_value = 1,
           .simpler_direction = SimplerDirection::higher,
           .is_keyed_only_if_set = true},
          make_class_weight_parameter(),
          linear::make_fit_intercept_parameter(),
          linear::make_intercept_scaling_parameter("none")};
}

class LogisticLearner final : public Learner {
 public:
  LogisticLearner()
      : Learner({.name = "logistic",
                 .summary = "Logistic regression with an L2, L1 or elastic-net penalty; multinomial for more "
                            "than two classes.",
                 .supports_classification = true,
                 .is_iterative = true,
                 .parameters = make_parameter_specs()}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const double unit = linear::compute_c_unit(data);
    return {{"C", make_log_spaced_values(1e-3 * unit, 1e3 * unit, 13)}};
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
    if (has_l1_penalty(params))
      return make_l1_path_solver(data, rows, params, context)->fit_model(get_c(params));
    SingleFit single_fit(data, rows, ObjectiveOptions::from_params(data.schema, params), context);
    std::unique_ptr<Model> model = single_fit.solve(get_c(params));
    if (!model) {
      throw FitError(context.scaling == Scaling::none
                         ? "it did not converge; try a smaller C, or --scale standard"
                         : "it did not converge; try a smaller C");
    }
    // On a small table more iterations cost little. Without them, equivalent problems (other row orders, or
    // weights in place of repeated rows) differ from the seventh digit.
    constexpr std::size_t max_refined_value_count = 10'000;
    constexpr double refined_tolerance_factor = 1e-5;
    if (rows.size() * data.schema.get_feature_count() > max_refined_value_count) return model;
    std::unique_ptr<Model> refined = single_fit.solve(get_c(params), refined_tolerance_factor);
    return refined ? std::move(refined) : std::move(model);
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return load_model(record, schema);
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return make_shared_sweep(*this, data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_logistic_learner() { return std::make_shared<LogisticLearner>(); }

}  // namespace foldwise::logistic
