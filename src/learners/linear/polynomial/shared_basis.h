// Each split's polynomial from moments in one basis, which is made from all of a plan's rows.
//
// Least squares may use any basis, and takes an orthogonal one. A penalty is defined on the powers of the
// numeric features as each split scales them. Those are sums M of the shared powers, so the split's Gram
// matrix is M G M'.
#pragma once

#include <optional>
#include <vector>

#include "learners/linear/splits.h"
#include "learners/training_summaries.h"

namespace foldwise::linear {

class SharedBasis {
 public:
  enum class Kind { orthogonal, powers };

  // A split's training moments at the highest degree, in a design that imputes as the split does.
  struct TrainingMoments {
    Design design;
    Moments moments;
    // The split's power basis, as polynomials of the features scaled by the shared encoder. Only for
    // Kind::powers.
    std::optional<PolynomialTerms> split_powers;

    // Solves on the first `terms` terms. nullopt if the basis or the equations are ill-conditioned for these
    // rows.
    [[nodiscard]] std::optional<Coefficients> solve(std::size_t terms, std::span<const double> alphas) const;
  };

  SharedBasis(const SweepInputs& sweep_inputs, std::size_t degree, Kind kind);

  [[nodiscard]] const Design& get_design() const { return design_; }
  [[nodiscard]] bool has_imputation() const { return imputes_; }

  // Call before get_training_moments, from one thread.
  void prepare_splits(std::span<const std::size_t> splits);
  // nullopt if `split` cannot be solved in this basis.
  [[nodiscard]] std::optional<TrainingMoments> get_training_moments(std::size_t split) const;

 private:
  [[nodiscard]] std::optional<PolynomialTerms> compute_split_powers(const FeatureSummary& training) const;

  SweepInputs sweep_inputs_;
  // The scaling applied before taking powers. nullopt for Kind::orthogonal.
  std::optional<Encoder> scaled_;
  Design design_;
  bool imputes_;
  SplitMoments complete_moments_;
  TrainingSummaries summaries_;
  // The plan's partitions, restricted to the rows with a missing numeric value.
  std::vector<Partition> incomplete_;
};

}  // namespace foldwise::linear
