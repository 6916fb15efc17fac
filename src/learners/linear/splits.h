// Utilities shared by the sweeps of the linear learners.
#pragma once

#include <optional>
#include <span>

#include "learners/linear/columns.h"
#include "learners/training_statistics.h"

namespace foldwise::linear {

// The dataset, split plan and context of a sweep.
struct SweepInputs {
  const Dataset& data;
  const SplitPlan& plan;
  FitContext context;

  // For each of `splits` in parallel, emits the predictions of fit(split), one linear function for each of
  // `candidate_indices`. Those candidates fail if `fit` throws FitError.
  void predict_splits(const SweepRequest& request, std::span<const std::size_t> splits,
                      std::span<const std::size_t> candidate_indices,
                      FunctionRef<Coefficients(std::size_t)> fit) const;
};

// Each split's training moments, for the splits whose shape suits a dense Gram matrix.
class SplitMoments {
 public:
  enum class RowFilter { all_rows, complete_rows };

  // Whether a training set of `rows` rows is solved from its moments.
  using ShapePredicate = bool (*)(const Design& design, std::size_t rows);
  [[nodiscard]] static bool is_narrow(const Design& design, std::size_t rows);

  SplitMoments(const SweepInputs& sweep_inputs, const Design& design,
               RowFilter row_filter = RowFilter::all_rows, ShapePredicate predicate = is_narrow);

  // Call before get_moments, from one thread.
  void prepare_splits(std::span<const std::size_t> splits);
  // nullopt if the predicate rejects `split`, or if the row filter leaves no rows.
  [[nodiscard]] std::optional<Moments> get_moments(std::size_t split) const;
  // The algorithm used for the last split: "merged moments", `wide` or `many_levels`.
  [[nodiscard]] std::string get_algorithm_name(std::string_view wide, std::string_view many_levels) const;

 private:
  [[nodiscard]] bool supports_split(std::size_t split) const;

  const SplitPlan& plan_;
  Design design_;
  ShapePredicate predicate_;
  TrainingStatistics<Moments> statistics_;
};

// The value of hyperparameter `name` for each of `candidate_indices`.
[[nodiscard]] std::vector<double> get_parameter_values(const SweepRequest& request,
                                                       std::span<const std::size_t> candidate_indices,
                                                       std::string_view name);

// The problem dimensions from which costs are estimated.
struct ProblemShape {
  // Size of the largest training set.
  double row_count = 0;
  double split_count = 0;
  // Rows summed over the partitions.
  double rows_read = 0;
  double numeric_count = 0;
  double level_count = 0;
  double categorical_count = 0;
  bool wide = false;
  bool many_levels = false;

  ProblemShape(const Dataset& data, const SplitPlan& plan, const Design& design);

  // The order of the dense matrix that is decomposed.
  [[nodiscard]] double get_matrix_order() const {
    return wide ? row_count : numeric_count + (many_levels ? 0 : level_count);
  }
  // The cost of forming that matrix for every split and evaluating `function_count` functions on the held-out
  // rows.
  [[nodiscard]] CostEstimate estimate_gram_cost(double function_count) const;
  [[nodiscard]] static double estimate_eigen_seconds(double side) {
    return 1e-5 + side * side * (5e-8 + 3e-10 * side);
  }
};

}  // namespace foldwise::linear
