// scikit-learn's LinearSVC: one linear function for two classes, and one-vs-rest for more.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/parallel.h"
#include "learners/class_weight.h"
#include "learners/linear/coefficients.h"
#include "learners/linear/proximal/path_sweep.h"
#include "learners/linear/proximal/proximal_newton.h"
#include "learners/svm/linear_solver.h"
#include "learners/svm/margin_loss.h"

namespace foldwise::svm {
namespace {

// The interior-point solver factors a matrix of this order.
constexpr std::size_t max_hinge_width = 4000;

class LinearSvmModel final : public Model {
 public:
  explicit LinearSvmModel(linear::Coefficients coefficients) : coefficients_(std::move(coefficients)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    const std::size_t output_count = coefficients_.intercepts.size();
    Matrix scores(output_count, rows.size());
    coefficients_.predict(inputs, rows, scores);
    for (std::size_t i = 0; i < predictions.size(); ++i)
      predictions[i] = scores(i % output_count, i / output_count);
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    return {.summary = schema.get_output_count() == 1
                           ? "The margin is a weighted sum of the features."
                           : "Each class's margin against the rest is a weighted sum of the features.",
            .coefficients = coefficients_.describe(schema)};
  }

  [[nodiscard]] Record to_record() const override { return coefficients_.store(); }

 private:
  linear::Coefficients coefficients_;
};

// Each row of `encoded` holds an intercept, then the coefficients of the encoder's columns.
linear::Coefficients to_table_units(const Matrix& encoded, const Encoder& encoder, const Schema& schema) {
  const std::size_t output_count = encoded.get_row_count();
  const linear::Design design(schema);
  linear::Coefficients result{.design = design,
                              .centre = encoder.fill_values,
                              .slopes = {output_count, design.get_numeric_count()},
                              .effects = {output_count, design.get_level_count()}};
  for (std::size_t output = 0; output < output_count; ++output) {
    double intercept = encoded(output, 0);
    for (std::size_t feature = 0; feature < design.get_numeric_count(); ++feature) {
      result.slopes(output, feature) = encoded(output, 1 + feature) * encoder.scale_factors[feature];
      intercept += result.slopes(output, feature) * (encoder.fill_values[feature] - encoder.centre[feature]);
    }
    result.intercepts.push_back(intercept);
    std::size_t level = 0;
    for (const std::vector<std::int32_t>& columns : encoder.level_columns) {
      for (const std::int32_t column : columns)
        result.effects(output, level++) = column == unseen_level ? 0 : encoded(output, 1 + column);
    }
  }
  return result;
}

class LinearSvmSolver final : public linear::PathSolver {
 public:
  // `data` and `rows` must outlive the solver.
  LinearSvmSolver(const Dataset& data, Rows rows, const Params& params, const FitContext& context)
      : data_(data),
        rows_(rows),
        context_(context),
        is_l1_(params.has_keyword("penalty", "l1")),
        intercept_(linear::Intercept::from_params(params)),
        encoder_(Encoder::fit(data, rows, context.scaling)),
        outputs_(data.schema.get_output_count()) {
    if (!params.has_keyword("loss", "hinge")) columns_.emplace(data, rows, encoder_, intercept_);
    std::vector<SvmDualProblem> problems = make_binary_problems(data, rows, params);
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      Output& output = outputs_[index];
      output.problem = std::move(problems[index]);
      if (columns_)
        output.solver.emplace(*columns_, make_squared_margin_loss(output.problem, params), context);
    }
  }

  [[nodiscard]] std::unique_ptr<Model> fit_model(double c) override {
    Matrix encoded(outputs_.size(), 1 + encoder_.width, 0.0);
    parallel_for(outputs_.size(),
                 [&](std::size_t index) { solve_output(outputs_[index], c, encoded.get_row(index)); });
    return std::make_unique<LinearSvmModel>(to_table_units(encoded, encoder_, data_.schema));
  }

 private:
  struct Output {
    SvmDualProblem problem;
    // Absent for the plain hinge, which has no derivative at the margin.
    std::optional<linear::ProximalNewton> solver;
  };

  void solve_output(Output& output, double c, std::span<double> coefficients) const {
    if (const std::optional<double> score = find_constant_score(output.problem, outputs_.size())) {
      coefficients[0] = *score;
    } else if (output.solver) {
      const Matrix solution =
          output.solver->solve(is_l1_ ? linear::Penalty{.l1 = 1 / c} : linear::Penalty{.l2 = 1 / c});
      std::ranges::copy(solution.get_values(), coefficients.begin());
    } else {
      if (encoder_.width > max_hinge_width) {
        throw FitError(
            fmt::format("loss=hinge takes at most {} encoded columns, not {}; use loss=squared_hinge",
                        max_hinge_width, encoder_.width));
      }
      const SvmSolution solution = solve_linear(encoder_.encode(data_.inputs, rows_), encoder_.width,
                                                output.problem, {.cost = c}, context_, intercept_);
      coefficients[0] = solution.bias;
      std::ranges::copy(solution.coefficients, coefficients.begin() + 1);
    }
  }

  const Dataset& data_;
  Rows rows_;
  FitContext context_;
  bool is_l1_;
  linear::Intercept intercept_;
  Encoder encoder_;
  std::optional<linear::ColumnMatrix> columns_;
  std::vector<Output> outputs_;
};

std::unique_ptr<linear::PathSolver> make_path_solver(const Dataset& data, Rows rows, const Params& params,
                                                     const FitContext& context) {
  return std::make_unique<LinearSvmSolver>(data, rows, params, context);
}

class LinearSvmSweep final : public Sweep {
 public:
  LinearSvmSweep(const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    linear::run_paths(request, group_candidates_ignoring(request.candidates, {"C"}), make_path_solver, data_,
                      plan_, context_);
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "Newton steps, warm starts along C";
  }

 private:
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
};

std::vector<Parameter> make_linear_svm_parameters() {
  return {{.name = "C",
           .help = "How much the loss counts against the penalty on the coefficients.",
           .default_value = 1.0,
           .number_kind = NumberKind::real,
           .is_min_exclusive = true,
           .simpler_direction = SimplerDirection::lower},
          {.name = "penalty",
           .help = "l2 shrinks every coefficient. l1 sets some to zero.",
           .default_value = "l2",
           .keywords = {"l2", "l1"}},
          {.name = "loss",
           .help = "The cost of a row's shortfall from the margin. squared_error gives the ridge classifier.",
           .default_value = "squared_hinge",
           .keywords = {"squared_hinge", "hinge", "squared_error"}},
          make_class_weight_parameter(),
          linear::make_fit_intercept_parameter(),
          linear::make_intercept_scaling_parameter(1.0)};
}

class LinearSvmLearner final : public Learner {
 public:
  LinearSvmLearner()
      : Learner({.name = "linear_svm",
                 .summary = "Linear support vector classifier with a squared hinge loss; one-vs-rest.",
                 .supports_classification = true,
                 .has_probabilities = false,
                 .is_iterative = true,
                 .parameters = make_linear_svm_parameters()}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const double unit = linear::compute_c_unit(data);
    return {{"C", make_log_spaced_values(1e-4 * unit, 1e2 * unit, 13)}};
  }

  // It seldom differs from `logistic`, which also gives probabilities.
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& /*data*/,
                                                          const FitContext& /*context*/,
                                                          Preset /*preset*/) const override {
    return {};
  }

  void validate_params(const Dataset& data, const Params& params) const override {
    validate_class_weight(data.schema, params);
    if (params.has_keyword("loss", "hinge") && params.has_keyword("penalty", "l1"))
      throw InputError("linear_svm does not combine loss=hinge with penalty=l1. Use loss=squared_hinge.");
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    // An interior-point solve takes this many times as long as a warm-started Newton solve.
    constexpr double hinge_cost = 20;
    double solve_count = 1;
    for (const Params& params : candidates)
      solve_count += params.has_keyword("loss", "hinge") ? hinge_cost : 1;
    const std::size_t output_count = data.schema.get_output_count();
    CostEstimate cost{.bytes =
                          16.0 * data.get_row_count() * (data.schema.get_feature_count() + 8 * output_count)};
    for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
      cost.seconds += solve_count * output_count *
                      linear::estimate_proximal_seconds(data.schema, plan.get_training_size(split), 1);
    }
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return LinearSvmSolver(data, rows, params, context).fit_model(params.get_number("C"));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<LinearSvmModel>(
        linear::Coefficients::load(record, schema, schema.get_output_count()));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<LinearSvmSweep>(data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_linear_svm_learner() { return std::make_shared<LinearSvmLearner>(); }

}  // namespace foldwise::svm
