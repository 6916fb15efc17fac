// Linear discriminant analysis: Gaussian classes with one covariance matrix.
//
// With a 0/1 response for each class, the moments give the class means, and the scatter within classes is
// the total minus the scatter of those means. As in scikit-learn's `svd` solver, each column is scaled by its
// deviation within classes, and directions with less than 1e-8 of that variance are ignored.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/decompositions.h"
#include "core/eigen.h"
#include "core/products.h"
#include "core/string_format.h"
#include "data/row_products.h"
#include "learners/discriminant/posterior.h"
#include "learners/learner.h"
#include "learners/linear/splits.h"

namespace foldwise::linear {
namespace {

constexpr double min_variance = 1e-8;
// The covariance of the levels is a dense matrix.
constexpr std::size_t max_levels = 4000;

// Each class's log score is its linear function plus its log prior.
class LdaModel final : public Model {
 public:
  LdaModel(Coefficients coefficients, std::vector<double> priors)
      : coefficients_(std::move(coefficients)), priors_(std::move(priors)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    if (rows.empty()) return;
    const std::size_t outputs = predictions.size() / rows.size();
    Matrix values(priors_.size(), rows.size());
    coefficients_.predict(inputs, rows, values);
    const Eigen::VectorXd log_priors = compute_log_priors();
    std::vector<double> scores(priors_.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      as_eigen_vector(scores) = as_eigen(values.as_view()).col(i) + log_priors;
      write_probabilities(scores, predictions.subspan(i * outputs, outputs));
    }
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    ModelDescription description{.summary = "A linear score for each class; the highest wins.",
                                 .coefficients = coefficients_.describe(schema)};
    as_eigen_vector(description.coefficients[0].values) += compute_log_priors();
    if (schema.get_output_count() > 1) return description;
    description.summary =
        "The log odds of " + quote_text(schema.classes.back()) + " are linear in the features.";
    for (ModelDescription::Coefficient& line : description.coefficients)
      line.values = {line.values.back() - line.values[0]};
    return description;
  }

  [[nodiscard]] Record to_record() const override { return coefficients_.store().set("shares", priors_); }

 private:
  [[nodiscard]] Eigen::VectorXd compute_log_priors() const {
    return as_eigen_vector(priors_).unaryExpr([](double fraction) { return std::log(fraction); });
  }

  Coefficients coefficients_;
  std::vector<double> priors_;
};

// `solutions` and `class_means` have a row for each class, in the columns' centred units.
LdaModel make_lda_model(const EncodedColumns& columns, const Matrix& solutions, const Matrix& class_means,
                        std::vector<double> priors) {
  Coefficients coefficients = columns.make_coefficients(solutions, 0);
  as_eigen_vector(coefficients.intercepts) -=
      0.5 * as_eigen(solutions.as_view()).cwiseProduct(as_eigen(class_means.as_view())).rowwise().sum();
  return {std::move(coefficients), std::move(priors)};
}

// Turns each class's weighted sums into its means. A class without rows keeps zeros.
void divide_by_weights(Matrix& sums, std::span<const double> priors, double weight) {
  for (std::size_t label = 0; label < priors.size(); ++label)
    as_eigen_vector(sums.get_row(label)) *= priors[label] > 0 ? 1 / (priors[label] * weight) : 0;
}

// The inverse within-class norm of each column. Zero where `within` is only rounding error relative to
// `total`.
Eigen::VectorXd compute_inverse_norms(const Eigen::ArrayXd& within, const Eigen::ArrayXd& total) {
  return (within > 1e-13 * total).select(within.rsqrt(), 0);
}

// rows * V' diag(value^-power) V, over the eigenvalues that are not negligible.
Matrix apply_inverse(const Matrix& rows, const SymmetricEigen& eigen, int power) {
  Matrix rotated(rows.get_row_count(), rows.get_column_count());
  multiply_matrices(rows, eigen.vectors, rotated, Transpose::right);
  const auto values = as_eigen_vector(eigen.values).array();
  as_eigen(rotated.as_view()) *= (values > min_variance).select(values.pow(-power), 0).matrix().asDiagonal();
  Matrix result(rows.get_row_count(), rows.get_column_count());
  multiply_matrices(rotated, eigen.vectors, result);
  return result;
}

Matrix scale_columns(Matrix matrix, const Eigen::VectorXd& factors) {
  as_eigen(matrix.as_view()) *= factors.asDiagonal();
  return matrix;
}

LdaModel fit_from_moments(const Design& design, const Moments& moments) {
  NormalEquations equations(design, moments, Scaling::standard);
  const double weight = equations.columns.weight;
  Matrix class_means = equations.right_sides;
  divide_by_weights(class_means, moments.response_means, weight);
  auto within = as_eigen(equations.gram.as_view());
  const Eigen::VectorXd total = within.diagonal();
  Matrix between(total.size(), total.size());
  multiply_matrices(equations.right_sides, class_means, between, Transpose::left);
  within -= as_eigen(between.as_view());
  const Eigen::VectorXd inverse_norms = compute_inverse_norms(within.diagonal(), total);
  within = inverse_norms.asDiagonal() * within * inverse_norms.asDiagonal();
  const Matrix solutions = apply_inverse(scale_columns(class_means, inverse_norms),
                                         compute_symmetric_eigen(std::move(equations.gram)), 1);
  return make_lda_model(equations.columns, scale_columns(solutions, weight * inverse_norms), class_means,
                        moments.response_means);
}

// For rows X centred within their classes, the pseudo-inverse of X' X is X' (X X')^-2 X.
LdaModel fit_dual_lda(const Dataset& data, const Design& design, Rows rows) {
  const EncodedColumns columns(design, design.summarize_rows(data, rows), Scaling::standard);
  std::vector<double> priors = sum_class_weights(data, rows);
  as_eigen_vector(priors) /= columns.weight;
  Matrix within(rows.size(), columns.get_count());
  columns.encode_rows(data.inputs, rows, within);
  Matrix class_means(priors.size(), columns.get_count(), 0.0);
  Eigen::ArrayXd total = Eigen::ArrayXd::Zero(columns.get_count());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    as_eigen_vector(class_means.get_row(data.get_class(rows[i]))) +=
        data.get_weight(rows[i]) * as_eigen_vector(within.get_row(i));
    total += data.get_weight(rows[i]) * as_eigen_vector(within.get_row(i)).array().square();
  }
  divide_by_weights(class_means, priors, columns.weight);
  Eigen::ArrayXd scatter = Eigen::ArrayXd::Zero(columns.get_count());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    auto row = as_eigen_vector(within.get_row(i));
    row = (row - as_eigen_vector(class_means.get_row(data.get_class(rows[i])))) *
          std::sqrt(data.get_weight(rows[i]));
    scatter += row.array().square();
  }
  const Eigen::VectorXd inverse_norms = compute_inverse_norms(scatter, total);
  within = scale_columns(std::move(within), inverse_norms);

  Matrix along_rows(priors.size(), rows.size());
  multiply_matrices(scale_columns(class_means, inverse_norms), within, along_rows, Transpose::right);
  Matrix solutions(priors.size(), columns.get_count());
  multiply_matrices(apply_inverse(along_rows, compute_symmetric_eigen(compute_row_products(within)), 2),
                    within, solutions);
  return make_lda_model(columns, scale_columns(solutions, columns.weight * inverse_norms), class_means,
                        std::move(priors));
}

LdaModel fit_lda(const Dataset& data, const Design& design, Rows rows) {
  if (std::min(rows.size(), design.get_level_count()) > max_levels) {
    throw FitError(fmt::format(
        "lda takes at most {} levels in all, and the categories have {}; use logistic, or --drop the largest",
        format_with_commas(max_levels),
        format_with_commas(design.get_level_count() - 2 * design.get_categorical_count())));
  }
  const bool by_rows = is_wide(design, rows.size()) ||
                       (has_many_levels(design, rows.size()) && design.get_slot_count() > rows.size());
  return by_rows ? fit_dual_lda(data, design, rows)
                 : fit_from_moments(design, compute_moments(data, design, rows));
}

class LdaSweep final : public Sweep {
 public:
  explicit LdaSweep(const SweepInputs& sweep_inputs)
      : sweep_inputs_(sweep_inputs), design_(sweep_inputs.data.schema), moments_(sweep_inputs, design_) {}

  void run(const SweepRequest& request) override {
    const Dataset& data = sweep_inputs_.data;
    moments_.prepare_splits(request.splits);
    parallel_for(request.splits.size() * request.candidates.size(), [&](std::size_t task) {
      const std::size_t split = request.splits[task / request.candidates.size()];
      const std::size_t candidate = task % request.candidates.size();
      sweep_inputs_.context.check_interrupt();
      request.run_or_report_failure({&candidate, 1}, [&] {
        const std::optional<Moments> moments = moments_.get_moments(split);
        const LdaModel model = moments ? fit_from_moments(design_, *moments)
                                       : fit_lda(data, design_, sweep_inputs_.plan.get_training_rows(split));
        request.emit_predictions(
            sweep_inputs_.plan, split, {&candidate, 1}, data.schema.get_output_count(),
            [&](Rows rows, MatrixView values) { model.predict(data.inputs, rows, values.get_row(0)); });
      });
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return moments_.get_algorithm_name("dual form", "separate refits");
  }

 private:
  SweepInputs sweep_inputs_;
  Design design_;
  SplitMoments moments_;
};

class LdaLearner final : public Learner {
 public:
  LdaLearner()
      : Learner({.name = "lda",
                 .summary = "Linear discriminant analysis: Gaussian classes that share one covariance.",
                 .supports_classification = true}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> /*candidates*/) const override {
    ProblemShape shape(data, plan, Design(data.schema));
    shape.wide = shape.wide || (shape.many_levels && shape.level_count > shape.row_count);
    shape.many_levels = false;
    CostEstimate cost = shape.estimate_gram_cost(10.0 * data.schema.classes.size());
    cost.seconds += shape.split_count * ProblemShape::estimate_eigen_seconds(shape.get_matrix_order());
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& /*params*/,
                                           const FitContext& /*context*/) const override {
    return std::make_unique<LdaModel>(fit_lda(data, Design(data.schema), rows));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    const std::size_t classes = schema.classes.size();
    Record::require_valid_field(classes >= 2, "shares");
    return std::make_unique<LdaModel>(Coefficients::load(record, schema, classes),
                                      record.get_numbers("shares", classes));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<LdaSweep>(SweepInputs{data, plan, context});
  }
};

}  // namespace

std::shared_ptr<const Learner> make_lda_learner() { return std::make_shared<LdaLearner>(); }

}  // namespace foldwise::linear
