// One training set's problem: to minimise  (weighted log loss) + (sum of penalty_j * coefficient_j^2) / 2C.
//
// Its coefficients have a row for each output (see link.h) and use its *encoded* columns: an intercept, then
// those of an Encoder fitted on its rows alone. Encoded numeric features are always standardised, which keeps
// the problem well conditioned; Scaling::none changes only their penalties.
//
// Centring would change a penalised or absent intercept, so Scaling::none then divides by the root mean
// square.
//
// With c the encoder's centre and m the training mean, both minus the design's centre, and f the scaling
// factor, an encoded numeric feature is
//   f * (design numeric feature - c * constant + m * missing indicator),
// so coefficients map linearly to the design's columns, and derivatives map back by the transpose.
#pragma once

#include <limits>
#include <vector>

#include "learners/class_weight.h"
#include "learners/linear/intercept.h"
#include "learners/logistic/design.h"
#include "learners/logistic/link.h"

namespace foldwise::logistic {

// The parameters of the objective apart from C.
struct ObjectiveOptions {
  ClassWeight class_weight;
  linear::Intercept intercept;

  [[nodiscard]] static ObjectiveOptions from_params(const Schema& schema, const Params& params) {
    return {ClassWeight::from_params(schema, params), linear::Intercept::from_params(params)};
  }
};

// Infinite for C=none.
[[nodiscard]] inline double get_c(const Params& params) {
  return params.has_keyword("C", "none") ? std::numeric_limits<double>::infinity() : params.get_number("C");
}

class Problem {
 public:
  // `summary` describes the `training` blocks. `design` must outlive the problem.
  Problem(const Design& design, const Partition& partition, std::span<const BlockRange> training,
          const FeatureSummary& summary, Scaling scaling, const ObjectiveOptions& options);

  [[nodiscard]] const Design& get_design() const { return *design_; }
  [[nodiscard]] std::span<const RowRange> get_ranges() const { return ranges_; }
  [[nodiscard]] std::size_t get_row_count() const { return row_count_; }
  [[nodiscard]] double get_min_weight() const { return min_weight_; }
  [[nodiscard]] bool has_class_factors() const { return !class_factors_.empty(); }
  // The weight of one of the design's rows times the factor of its class, which must be in get_classes().
  [[nodiscard]] double get_row_weight(std::size_t row) const {
    const double weight = design_->get_weights()[row];
    return has_class_factors() ? weight * class_factors_[static_cast<int>(design_->get_labels()[row])]
                               : weight;
  }
  // The largest absolute log ratio between a class's factor here and in `other`, which has the same classes.
  [[nodiscard]] double compute_weight_distance(const Problem& other) const;
  // Without one, the intercept's derivatives are zero, so its coefficient keeps its initial value of zero.
  [[nodiscard]] bool has_intercept() const { return intercept_.column_value != 0; }
  [[nodiscard]] const Encoder& get_encoder() const { return encoder_; }
  [[nodiscard]] const std::vector<int>& get_classes() const { return classes_; }
  [[nodiscard]] std::size_t get_output_count() const { return count_outputs(classes_.size()); }
  [[nodiscard]] std::size_t get_width() const { return 1 + encoder_.width; }
  // The encoded column at which each categorical feature starts, followed by get_width().
  [[nodiscard]] std::span<const std::size_t> get_category_offsets() const { return category_starts_; }
  // At C = 1, for each encoded column. The intercept's is zero unless it is penalised.
  [[nodiscard]] std::span<const double> get_penalties() const { return penalties_; }
  // False if rows outside the training set put the design's centre so far away that precision would be lost.
  [[nodiscard]] bool is_near_design_centre() const;

  [[nodiscard]] Matrix fit_intercepts_only() const;
  void to_design(ConstMatrixView encoded, MatrixView shared) const;
  [[nodiscard]] Matrix to_design(ConstMatrixView encoded) const;
  // Coefficients that score the training rows as `shared` does; only approximately where values are missing.
  [[nodiscard]] Matrix from_design(ConstMatrixView shared) const;
  void map_derivatives(ConstMatrixView shared_derivatives, MatrixView encoded_derivatives) const;
  // The Hessian's diagonal, from the curvatures summed over the design's constant and indicators. It is exact
  // for those, and assumes that curvature does not depend on the numeric features.
  [[nodiscard]] Matrix approximate_diagonal(ConstMatrixView indicator_curvatures) const;

  // Adding one value to every level of a categorical feature and taking it from an unpenalised intercept, or
  // adding one value to every class, changes no probability. Of all such equivalents this selects the least
  // penalised.
  void centre_coefficients(MatrixView coefficients) const;
  // Estimates the largest change in any training row's score that `change` in the coefficients causes.
  [[nodiscard]] double estimate_score_change(ConstMatrixView change) const;
  // The largest such change over all coefficient changes whose penalty at C = 1 is 1/2.
  [[nodiscard]] double get_score_change_bound() const { return score_change_bound_; }

 private:
  void add_numeric_features(const FeatureSummary& summary, Scaling scaling);
  void add_levels();
  void add_classes(const ClassWeight& class_weight);
  [[nodiscard]] std::size_t get_numeric_count() const { return offsets_.size(); }
  template <class T>
  [[nodiscard]] std::span<T> get_level_span(std::size_t category, std::span<T> coefficients) const {
    return coefficients.first(category_starts_[category + 1]).subspan(category_starts_[category]);
  }

  const Design* design_;
  linear::Intercept intercept_;
  std::vector<RowRange> ranges_;
  std::size_t row_count_ = 0;
  Encoder encoder_;
  std::vector<int> classes_;
  std::vector<double> class_weights_;
  // By label. Empty if all are 1.
  std::vector<double> class_factors_;
  double min_weight_ = std::numeric_limits<double>::max();
  std::vector<double> penalties_;
  double score_change_bound_ = 1;
  // For each numeric feature: c and m above, and its largest standardised size.
  std::vector<double> offsets_;
  std::vector<double> fill_offsets_;
  std::vector<double> extremes_;
  // For each encoded level, its column in the design.
  std::vector<std::size_t> level_columns_;
  std::vector<std::size_t> category_starts_;
};

}  // namespace foldwise::logistic
