// Every leave-one-out prediction of ridge and least squares, from one decomposition of all the rows.
//
// Leaving out a row x of weight w takes rho * x x' from the centred Gram matrix G, where rho = w * kappa and
// kappa = W / (W - w). By Sherman and Morrison, the row's error is then
//   kappa * (y - x . b) / (1 - rho * x' (G + alpha)^-1 x).
// Numerator and denominator are each written as their value at alpha = 0 plus alpha times a sum. For a row of
// leverage one (a level seen once, or any row of a wide table) the first terms are exactly zero and alpha
// cancels, which gives the minimum-norm solution. PreprocessingCorrection handles rows that also change the
// scaling or the imputed means.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "learners/linear/ridge/correction.h"
#include "learners/linear/ridge/spectrum.h"
#include "learners/linear/splits.h"

namespace foldwise::linear {

class LeaveOneOut {
 public:
  // One decomposition serves every split, so it may be larger than a k-fold sweep would allow.
  static constexpr std::size_t max_levels = 3000;

  // Whether this algorithm applies to `request`.
  [[nodiscard]] static bool supports_request(const SweepInputs& sweep_inputs, const Design& design,
                                             const SweepRequest& request);

  // From the moments of all the plan's rows.
  LeaveOneOut(const SweepInputs& sweep_inputs, const Design& design, const Moments& moments);
  // From the rows themselves.
  LeaveOneOut(const SweepInputs& sweep_inputs, const Design& design);

  // Returns the splits that it could not predict to full accuracy. The caller must solve those separately.
  [[nodiscard]] std::vector<std::size_t> predict_splits(const SweepRequest& request,
                                                        std::span<const std::size_t> candidate_indices,
                                                        std::span<const double> alphas) const;

 private:
  struct SpectralFilters;

  void decompose_moments(const Design& design, const Moments& moments);
  [[nodiscard]] bool needs_correction(double alpha) const;
  [[nodiscard]] bool has_leverage_one(Row row) const;
  // Clears `is_accurate` for the rows that it cannot predict to full accuracy.
  void predict(Rows rows, std::span<const double> alphas, const SpectralFilters& filters, MatrixView values,
               std::span<char> is_accurate) const;

  SweepInputs sweep_inputs_;
  std::optional<EncodedColumns> columns_;
  double target_mean_ = 0;
  Spectrum spectrum_;
  std::optional<PreprocessingCorrection> correction_;
  // How many rows hold each slot's level.
  std::vector<std::uint32_t> level_counts_;
};

}  // namespace foldwise::linear
