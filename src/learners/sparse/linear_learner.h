// What the linear learners on sparse rows have in common: the model, its storage, and a sweep that encodes
// each split once and follows each path of penalties with warm starts.
#pragma once

#include <functional>
#include <vector>

#include "learners/linear/intercept.h"
#include "learners/linear/proximal/proximal_newton.h"
#include "learners/sparse/design.h"
#include "learners/sparse/sparse_learners.h"
#include "learners/sparse/truncated_newton.h"

namespace foldwise::sparse {

struct LinearFunctions {
  // A row for each column of the design, then one for the intercept. A column for each output, padded as
  // data/sparse_products.h requires.
  Matrix coefficients;
  // If the scores are logits, the classes of logistic::FittedParameters. Otherwise they are the predictions.
  std::vector<int> classes;
};

// One training set, for candidates that differ only in the strength of their penalty.
struct PathInputs {
  const Dataset& data;
  Rows rows;
  // Of the path's first candidate.
  const Params& params;
  const FitContext& context;
  linear::Intercept intercept;
  // The last column is the intercept's.
  SparseMatrix matrix;
  // The candidates that a sweep will fit, in order. Empty for a single fit.
  std::vector<Params> path;
};

// Throws FitError, and remains usable. The last coefficient is that of the intercept's column.
using PathFit = std::move_only_function<LinearFunctions(const Params&)>;

// Minimises `loss` plus a penalty, by the solver that suits it. `inputs` must outlive the result.
[[nodiscard]] std::move_only_function<Matrix(linear::Penalty)> make_penalized_solver(
    const PathInputs& inputs, std::unique_ptr<linear::ScoreLoss> loss, bool has_l1_penalty,
    NewtonOptions options);

class SparseLinearLearner : public LearnerWrapper {
 public:
  // `strength_name` is the parameter along which a path runs. Empty if there is none.
  SparseLinearLearner(LearnerInfo info, const LearnerPointer& dense, std::string_view strength_name)
      : LearnerWrapper(declare_sparse_support(std::move(info)), dense), strength_name_(strength_name) {}

  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset preset) const override {
    return Learner::make_portfolio(data, context, preset);  // NOLINT(bugprone-parent-virtual-call)
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const final;
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const final;
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const final;
  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const final;

  // What `fit` makes its model of.
  [[nodiscard]] LinearFunctions fit_on_design(const SparseDesign& design, const Dataset& data, Rows rows,
                                              const Params& params, const FitContext& context) const;
  // `inputs` must outlive the result.
  [[nodiscard]] virtual PathFit make_path_fit(const PathInputs& inputs) const = 0;
  // The passes over the training rows that one warm-started fit of one output takes.
  [[nodiscard]] virtual double estimate_pass_count(const Params& params) const = 0;
  [[nodiscard]] virtual std::string get_algorithm_name() const {
    return "sparse rows, warm starts along the penalty";
  }

  // Indices of `candidates`. Each path starts with its strongest penalty.
  [[nodiscard]] std::vector<std::vector<std::size_t>> group_paths(std::span<const Params> candidates) const;

 private:
  std::string_view strength_name_;
};

}  // namespace foldwise::sparse
