#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/string_format.h"
#include "data/summary.h"
#include "learners/learner.h"
#include "learners/linear/grids.h"
#include "learners/linear/polynomial/fit.h"
#include "learners/linear/polynomial/sweep.h"
#include "learners/linear/ridge/ridge.h"

namespace foldwise::linear {
namespace {

class PolynomialLearner final : public Learner {
 public:
  PolynomialLearner()
      : Learner(
            {.name = "polynomial",
             .summary = "Least squares on the powers and products of the numeric features.",
             .supports_regression = true,
             .parameters = {{.name = "degree",
                             .help = "The most features that one term multiplies, counting repeats.",
                             .default_value = 2.0,
                             .number_kind = NumberKind::integer,
                             .min_value = 1,
                             .max_value = max_degree,
                             .simpler_direction = SimplerDirection::lower},
                            make_alpha_parameter(
                                "Ridge's penalty on the coefficients of the scaled features' powers.", 0)}}) {
  }

  // High degrees in many features are slow to fit and extrapolate badly.
  [[nodiscard]] std::size_t get_extrapolation_degree(const Params& params) const override {
    return params.get_count("degree");
  }

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const auto is_default_degree = [&](std::size_t degree) {
      const double terms = count_polynomial_terms(data.schema.numeric_features.size(), degree);
      return terms > 0 && 3 * terms <= data.get_row_count() && terms <= (degree <= 3 ? 250 : 30);
    };
    std::size_t degree = 1;
    while (degree < 10 && is_default_degree(degree + 1)) ++degree;
    // Cross-validation cannot measure a high-degree polynomial's extrapolation error on heavy-tailed
    // features.
    if (degree > 2 && find_heaviest_tail(data)) degree = 2;
    return {{"degree", make_integer_range(1, degree)}};
  }

  void validate_params(const Dataset& data, const Params& params) const override {
    const std::size_t features = data.schema.numeric_features.size();
    const std::size_t degree = params.get_count("degree");
    const double terms = count_polynomial_terms(features, degree);
    if (degree == 1 || terms <= max_terms) return;
    throw InputError(fmt::format(
        "a polynomial of degree {} in {} has {} terms, and the limit is {}. Lower the degree, or "
        "name fewer columns with --features.",
        degree, format_count(features, "numeric feature"),
        terms < 1e15 ? format_with_commas(terms) : format_significant(terms), format_with_commas(max_terms)));
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const std::vector<Row> rows = make_indices(data.get_row_count());
    const double incomplete =
        std::ranges::count_if(rows, [&](Row row) { return has_missing_numeric(data.inputs, row); });
    CostEstimate total;
    for (const std::vector<std::size_t>& group : group_candidates_ignoring(candidates, {"alpha"})) {
      ProblemShape shape(data, plan, Design(data.schema));
      shape.numeric_count = count_polynomial_terms(data.schema.numeric_features.size(),
                                                   candidates[group[0]].get_count("degree"));
      shape.wide = shape.numeric_count >= shape.row_count;
      const bool one_fit = !shape.wide && group.size() == 1 && candidates[group[0]].get_number("alpha") == 0;
      shape.rows_read += shape.split_count * (shape.wide ? 2 * shape.row_count : incomplete);
      // From the cubes on, skewed features often make a split's terms ill-conditioned, and it is refitted.
      if (candidates[group[0]].get_count("degree") > 2 && !plan.is_leave_one_out())
        shape.rows_read += 2 * shape.split_count * shape.row_count;
      if (one_fit && incomplete == 0 && plan.is_leave_one_out() && !shape.many_levels) shape.split_count = 12;
      const CostEstimate part = estimate_ridge_cost(shape, group.size());
      total = {total.seconds + part.seconds, std::max(total.bytes, part.bytes)};
    }
    return total;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    validate_params(data, params);
    return make_regression_model(fit_polynomial(data, rows, params.get_count("degree"),
                                                std::array{params.get_number("alpha")}, context));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return make_regression_model(Coefficients::load(record, schema, 1));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return make_polynomial_sweep({data, plan, context});
  }
};

}  // namespace

std::shared_ptr<const Learner> make_polynomial_learner() { return std::make_shared<PolynomialLearner>(); }

}  // namespace foldwise::linear
