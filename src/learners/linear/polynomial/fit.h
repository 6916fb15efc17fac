// Least squares or ridge on every product of the numeric features up to a degree. Categorical features enter
// linearly.
//
// The model is defined, as in scikit-learn, on powers of the imputed and scaled numeric features. Without a
// penalty, and with no dependent terms, any basis of the same polynomials gives the same predictions, so a
// well-conditioned one is used.
#pragma once

#include <array>
#include <span>

#include "learners/learner.h"
#include "learners/linear/coefficients.h"

namespace foldwise::linear {

inline constexpr std::array no_penalty = {0.0};

// A function for each alpha. Throws FitError.
[[nodiscard]] Coefficients fit_polynomial(const Dataset& data, Rows rows, std::size_t degree,
                                          std::span<const double> alphas, FitContext context);

[[nodiscard]] Design make_power_design(const Schema& schema, const Encoder& encoder, std::size_t degree);
[[nodiscard]] Design make_orthogonal_design(const Dataset& data, Rows rows, std::size_t degree);

}  // namespace foldwise::linear
