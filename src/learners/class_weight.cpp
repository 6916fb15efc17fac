#include "learners/class_weight.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "foldwise/error.h"

namespace foldwise {

Parameter make_class_weight_parameter() {
  return {.name = "class_weight",
          .help =
              "balanced gives every class the same total weight in the fit. With two classes, a number "
              "multiplies the weight of the positive one.",
          .default_value = "none",
          .number_kind = NumberKind::real,
          .is_min_exclusive = true,
          .keywords = {"none", "balanced"},
          .is_keyed_only_if_set = true};
}

void validate_class_weight(const Schema& schema, const Params& params) {
  if (params.has_keyword("class_weight", "none")) return;
  const std::string value = to_string(params.at("class_weight"));
  if (schema.task == Task::regression)
    throw InputError(
        fmt::format("class_weight={} needs a target of classes, but this is a regression.", value));
  if (schema.classes.size() > 2 && !params.has_keyword("class_weight", "balanced")) {
    throw InputError(
        fmt::format("class_weight={} needs 2 classes, but the target has {}. Use class_weight=balanced.",
                    value, schema.classes.size()));
  }
}

ClassWeight ClassWeight::from_params(const Schema& schema, const Params& params) {
  const double* const factor = std::get_if<double>(&params.at("class_weight"));
  return {.is_balanced = params.has_keyword("class_weight", "balanced"),
          .positive_class = schema.positive_class,
          .positive_factor = factor != nullptr ? *factor : 1};
}

std::vector<double> ClassWeight::compute_factors(std::span<const double> class_totals) const {
  const auto present_count = std::ranges::count_if(class_totals, [](double total) { return total > 0; });
  const double mean_total =
      std::accumulate(class_totals.begin(), class_totals.end(), 0.0) / static_cast<double>(present_count);
  std::vector<double> factors(class_totals.size(), 1.0);
  for (std::size_t label = 0; label < factors.size(); ++label) {
    if (is_balanced && class_totals[label] > 0) factors[label] = mean_total / class_totals[label];
    if (label == positive_class) factors[label] *= positive_factor;
  }
  return factors;
}

std::vector<double> ClassWeight::compute_row_weights(const Dataset& data, Rows training_rows) const {
  std::vector<double> weights = gather_weights(data, training_rows);
  if (is_uniform()) return weights;
  const std::vector<double> factors = compute_factors(sum_class_weights(data, training_rows));
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= factors[data.get_class(training_rows[i])];
  return weights;
}

}  // namespace foldwise
