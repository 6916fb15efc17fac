#include "learners/linear/splits.h"

#include <algorithm>
#include <iterator>

namespace foldwise::linear {

void SweepInputs::predict_splits(const SweepRequest& request, std::span<const std::size_t> splits,
                                 std::span<const std::size_t> candidate_indices,
                                 FunctionRef<Coefficients(std::size_t)> fit) const {
  parallel_for(splits.size(), [&](std::size_t i) {
    context.check_interrupt();
    request.run_or_report_failure(candidate_indices, [&] {
      const Coefficients coefficients = fit(splits[i]);
      request.emit_predictions(plan, splits[i], candidate_indices, 1, [&](Rows rows, MatrixView values) {
        coefficients.predict(data.inputs, rows, values);
      });
    });
  });
}

SplitMoments::SplitMoments(const SweepInputs& sweep_inputs, const Design& design, RowFilter row_filter,
                           ShapePredicate predicate)
    : plan_(sweep_inputs.plan),
      design_(design),
      predicate_(predicate),
      statistics_(sweep_inputs.data, sweep_inputs.plan, sweep_inputs.context,
                  estimate_moments_size(sweep_inputs.data, design),
                  [&data = sweep_inputs.data, design, row_filter](Rows rows) -> std::optional<Moments> {
                    if (row_filter == RowFilter::all_rows) return compute_moments(data, design, rows);
                    std::vector<Row> complete(rows.begin(), rows.end());
                    std::erase_if(complete, [&](Row row) { return has_missing_numeric(data.inputs, row); });
                    if (complete.empty()) return std::nullopt;
                    return compute_moments(data, design, complete);
                  }) {}

bool SplitMoments::is_narrow(const Design& design, std::size_t rows) {
  return !is_wide(design, rows) && !has_many_levels(design, rows);
}

bool SplitMoments::supports_split(std::size_t split) const {
  return predicate_(design_, plan_.get_training_size(split));
}

void SplitMoments::prepare_splits(std::span<const std::size_t> splits) {
  std::vector<std::size_t> supported_splits;
  std::ranges::copy_if(splits, std::back_inserter(supported_splits),
                       [&](std::size_t split) { return supports_split(split); });
  statistics_.build_trees(supported_splits);
}

std::optional<Moments> SplitMoments::get_moments(std::size_t split) const {
  if (!supports_split(split)) return std::nullopt;
  return statistics_.compute_for_split(split);
}

std::string SplitMoments::get_algorithm_name(std::string_view wide, std::string_view many_levels) const {
  const std::size_t last = plan_.get_split_count() - 1;
  if (supports_split(last)) return "merged moments";
  return std::string(is_wide(design_, plan_.get_training_size(last)) ? wide : many_levels);
}

std::vector<double> get_parameter_values(const SweepRequest& request,
                                         std::span<const std::size_t> candidate_indices,
                                         std::string_view name) {
  std::vector<double> values(candidate_indices.size());
  std::ranges::transform(candidate_indices, values.begin(),
                         [&](std::size_t index) { return request.candidates[index].get_number(name); });
  return values;
}

ProblemShape::ProblemShape(const Dataset& data, const SplitPlan& plan, const Design& design)
    : row_count(plan.get_training_size(plan.get_split_count() - 1)),
      split_count(plan.get_split_count()),
      rows_read(data.get_row_count() * plan.get_partitions().size()),
      numeric_count(design.get_numeric_count()),
      level_count(design.get_level_count()),
      categorical_count(design.get_categorical_count()),
      wide(is_wide(design, row_count)),
      many_levels(has_many_levels(design, row_count)) {}

CostEstimate ProblemShape::estimate_gram_cost(double function_count) const {
  constexpr double seconds_per_product = 3e-11;
  const double width = numeric_count + 8;
  const double predicting =
      rows_read *
      (2e-9 * width + function_count * (seconds_per_product * width + 1e-9 * (1 + categorical_count)));
  const double seconds_per_row =
      width * (2e-9 + 1e-9 * categorical_count + 0.5 * seconds_per_product * std::min(width, row_count));
  return {
      .seconds = predicting + seconds_per_row * (wide || many_levels ? split_count * row_count : rows_read),
      .bytes = 8 * (12 * get_matrix_order() * get_matrix_order() +
                    2 * numeric_count * (wide ? row_count : level_count) +
                    4 * function_count * (numeric_count + level_count))};
}

}  // namespace foldwise::linear
