// The `class_weight` parameter: a factor on the training rows' weights for each class. It changes the loss
// that a learner minimises, and neither its preprocessing nor any score.
#pragma once

#include <span>
#include <vector>

#include "data/dataset.h"
#include "learners/parameters.h"

namespace foldwise {

[[nodiscard]] Parameter make_class_weight_parameter();

// Throws InputError if the `class_weight` of `params` does not apply to the target of `schema`.
void validate_class_weight(const Schema& schema, const Params& params);

struct ClassWeight {
  bool is_balanced = false;
  std::size_t positive_class = 0;
  double positive_factor = 1;

  [[nodiscard]] static ClassWeight from_params(const Schema& schema, const Params& params);

  [[nodiscard]] bool is_uniform() const { return !is_balanced && positive_factor == 1; }
  // A factor for each of `class_totals`, which are the classes' weights in one training set. Balanced factors
  // give each class that is present the same total, and keep the sum.
  [[nodiscard]] std::vector<double> compute_factors(std::span<const double> class_totals) const;
  // The weight of each of `training_rows`, times the factor of its class.
  [[nodiscard]] std::vector<double> compute_row_weights(const Dataset& data, Rows training_rows) const;
};

}  // namespace foldwise
