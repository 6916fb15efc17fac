#include "learners/linear/ridge/dual.h"

#include <algorithm>
#include <cmath>

#include "core/eigen.h"
#include "core/products.h"
#include "data/row_products.h"
#include "learners/linear/ridge/direct.h"
#include "learners/linear/ridge/lanczos.h"

namespace foldwise::linear {
namespace {

// Centres the numeric features even under Scaling::none. nullopt if a sum of squares overflows.
std::optional<Encoder> make_centring_encoder(const FeatureSummary& summary, Scaling scaling) {
  const auto is_finite = [](const NumericSummary& number) { return std::isfinite(number.scatter); };
  if (!std::ranges::all_of(summary.numeric_features, is_finite)) return std::nullopt;
  Encoder encoder = Encoder::fit(summary, Scaling::standard);
  if (scaling == Scaling::none)
    std::ranges::replace_if(encoder.scale_factors, [](double f) { return f > 0; }, 1.0);
  return encoder;
}

// As predict_by_lanczos, for the training rows and then the `others` alone.
std::optional<Matrix> predict_by_products(const Dataset& data, const DualProblem& problem, Rows others,
                                          std::span<const double> alphas) {
  const std::size_t size = problem.rows.size();
  std::vector<Row> rows = problem.rows;
  rows.insert(rows.end(), others.begin(), others.end());
  Matrix all = compute_row_products(problem.encoder, data.inputs, rows);
  const MatrixView products = all.as_view().slice_rows(0, size);

  // The numeric features are centred already, but the levels are not.
  const auto sqrt_weights = as_eigen_vector(problem.sqrt_weights);
  const Eigen::VectorXd weights = sqrt_weights.cwiseAbs2() / sqrt_weights.squaredNorm();
  auto centred = as_eigen(products);
  centred.rowwise() -= (weights.transpose() * centred).eval();
  centred.colwise() -= (centred.leftCols(size) * weights).eval();
  centred.array().colwise() *= sqrt_weights.array();
  Matrix kernel(size, size);
  as_eigen(kernel.as_view()) = centred.leftCols(size) * sqrt_weights.asDiagonal();
  deflate_kernel(data, problem.rows, kernel);
  const std::optional<Matrix> duals = solve_directly(kernel, problem.target, alphas);
  if (!duals) return std::nullopt;

  Matrix fitted(alphas.size(), rows.size());
  multiply_matrices(*duals, products, fitted);
  Matrix by_row(alphas.size(), data.get_row_count());
  as_eigen(by_row.as_view())(Eigen::indexing::all, rows) = as_eigen(fitted.as_view());
  return by_row;
}

}  // namespace

DualRidgeSolver::DualRidgeSolver(const SweepInputs& sweep_inputs)
    : sweep_inputs_(sweep_inputs), summaries_(sweep_inputs.data, sweep_inputs.plan, sweep_inputs.context) {}

std::vector<std::size_t> DualRidgeSolver::predict_splits(const SweepRequest& request,
                                                         std::span<const std::size_t> splits,
                                                         std::span<const std::size_t> candidate_indices,
                                                         std::span<const double> alphas) {
  const Dataset& data = sweep_inputs_.data;
  const SplitPlan& plan = sweep_inputs_.plan;
  const Design design(data.schema);
  std::vector<std::size_t> wide;
  std::vector<std::size_t> remaining;
  for (const std::size_t split : splits)
    (is_wide(design, plan.get_training_size(split)) ? wide : remaining).push_back(split);
  if (wide.empty() || alphas.empty()) return remaining;
  summaries_.build_trees(wide);

  // An encoder takes the memory of three rows; this keeps a batch's encoders under half the table's size.
  const std::size_t size = std::clamp<std::size_t>(data.get_row_count() / 6, 2, 20);
  bool iterating = true;
  for (std::size_t first = 0; first < wide.size(); first += size) {
    const auto batch = std::span(wide).subspan(first, std::min(size, wide.size() - first));
    std::vector<std::optional<DualProblem>> problems(batch.size());
    parallel_for(batch.size(), [&](std::size_t i) {
      const FeatureSummary summary = summaries_.compute_for_split(batch[i]).value();
      if (auto encoder = make_centring_encoder(summary, sweep_inputs_.context.scaling))
        problems[i].emplace(data, plan, batch[i], summary, std::move(*encoder));
    });
    std::vector<std::optional<Matrix>> fitted(batch.size());
    if (iterating) fitted = predict_by_lanczos(data, problems, alphas);
    // Splits of one table are similar, so if Lanczos fails for a whole batch, later batches skip it.
    iterating = std::ranges::any_of(fitted, [](const auto& values) { return values.has_value(); });
    used_lanczos_ = used_lanczos_ || iterating;

    parallel_for(batch.size(), [&](std::size_t i) {
      if (problems[i] && !fitted[i])
        fitted[i] = predict_by_products(data, *problems[i], plan.get_held_out_rows(batch[i]), alphas);
      if (!fitted[i]) return;
      request.emit_predictions(plan, batch[i], candidate_indices, 1, [&](Rows rows, MatrixView values) {
        as_eigen(values) =
            as_eigen(fitted[i]->as_view())(Eigen::indexing::all, rows).array() + problems[i]->target_mean;
      });
    });
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!fitted[i]) remaining.push_back(batch[i]);
    }
  }
  return remaining;
}

std::optional<Dataset> compute_shared_coordinates(const Dataset& data, Scaling scaling) {
  if (scaling != Scaling::none || !is_wide(Design(data.schema), 2 * data.get_row_count()))
    return std::nullopt;
  if (has_missing_numeric(data.inputs, 0)) return std::nullopt;
  // Row 0 is close enough to the others to serve as the origin. A missing value propagates to the products as
  // NaN.
  const std::span<const double> origin = data.inputs.numeric_values.get_row(0);
  const Encoder shift{.fill_values = std::vector(origin.size(), missing),
                      .centre = {origin.begin(), origin.end()},
                      .scale_factors = std::vector(origin.size(), 1.0)};
  const std::vector<Row> rows = make_indices(data.get_row_count());
  Matrix products = compute_row_products(shift, data.inputs, rows);
  auto centred = as_eigen(products.as_view());
  centred.rowwise() -= centred.colwise().mean().eval();
  centred.colwise() -= centred.rowwise().mean().eval();
  std::optional<Matrix> coordinates = compute_cholesky_coordinates(std::move(products), rows.size());
  if (!coordinates) return std::nullopt;
  return make_coordinate_dataset(data, rows, std::move(*coordinates));
}

}  // namespace foldwise::linear
