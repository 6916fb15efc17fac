// How a linear classifier fits its intercept: freely, not at all, or as liblinear does, which appends a
// constant column and penalises its coefficient like any other.
#pragma once

#include "learners/parameters.h"

namespace foldwise::linear {

struct Intercept {
  // The value of the constant column. Zero if there is no intercept.
  double column_value = 1;
  bool is_penalized = false;

  [[nodiscard]] static Intercept from_params(const Params& params) {
    if (params.has_keyword("fit_intercept", "false")) return {.column_value = 0, .is_penalized = true};
    if (params.has_keyword("intercept_scaling", "none")) return {};
    return {.column_value = params.get_number("intercept_scaling"), .is_penalized = true};
  }
};

[[nodiscard]] inline Parameter make_fit_intercept_parameter() {
  return {.name = "fit_intercept",
          .help = "Whether a constant is added to the weighted sum of the encoded columns.",
          .default_value = "true",
          .keywords = {"true", "false"},
          .is_keyed_only_if_set = true};
}

[[nodiscard]] inline Parameter make_intercept_scaling_parameter(ParameterValue default_value) {
  return {.name = "intercept_scaling",
          .help =
              "Penalises the intercept as the coefficient of a constant column with this value, as liblinear "
              "does. none leaves it unpenalised.",
          .default_value = std::move(default_value),
          .number_kind = NumberKind::real,
          .is_min_exclusive = true,
          .keywords = {"none"},
          .is_keyed_only_if_set = true};
}

}  // namespace foldwise::linear
