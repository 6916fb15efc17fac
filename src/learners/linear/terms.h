// The terms of a polynomial in the numeric features, lowest degree first, without the constant.
//
// A term multiplies one polynomial of each of its features. Those follow a three-term recurrence,
//   p[k + 1](x) = ((x - shift[k]) * p[k](x) - lag[k] * p[k - 1](x)) * gain[k],
// which gives both plain powers and polynomials that are orthogonal over a set of rows.
#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/record.h"
#include "data/encoder.h"

namespace foldwise::linear {

inline constexpr std::size_t max_degree = 100;
inline constexpr std::size_t max_terms = 3000;

// (features + degree choose degree) - 1, which may be too large for any integer.
[[nodiscard]] double count_polynomial_terms(std::size_t features, std::size_t degree);

class PolynomialTerms {
 public:
  // Powers of the imputed and scaled numeric features: the basis in which the penalty is defined.
  [[nodiscard]] static PolynomialTerms make_powers(const Encoder& encoder, std::size_t degree);
  // An orthogonal basis of the same span, well conditioned at any degree. If a feature has k distinct values
  // among `rows`, its terms of degree k and above are zero.
  [[nodiscard]] static PolynomialTerms make_orthogonal(const Dataset& data, Rows rows, std::size_t degree);

  // A copy that imputes missing values with the feature means in `training`.
  [[nodiscard]] PolynomialTerms with_imputed_means(const FeatureSummary& training) const;

  [[nodiscard]] std::size_t get_degree() const { return degree_; }
  [[nodiscard]] std::size_t get_term_count() const { return terms_.size(); }
  // Whether the feature has too few different values to reach the full degree.
  [[nodiscard]] bool is_degree_deficient(std::size_t feature) const {
    return gain_(feature, degree_ - 1) == 0;
  }
  // Whether `term` is zero for every row.
  [[nodiscard]] bool is_zero(std::size_t term) const;
  // Writes the first values.columns() terms of each row.
  void expand_rows(ConstMatrixView numbers, Rows rows, MatrixView values) const;

  // "age^2 * dose".
  [[nodiscard]] std::string format_term_name(std::size_t term, const Schema& schema) const;
  // A term as (index, multiplier) pairs over powers of the unscaled features, which are indexed like the
  // terms.
  using LinearCombination = std::vector<std::pair<std::size_t, double>>;
  static constexpr std::size_t constant_index = std::numeric_limits<std::size_t>::max();
  // Expands the first `count` terms.
  [[nodiscard]] std::vector<LinearCombination> expand_in_raw_powers(std::size_t count) const;
  // Converts `coefficients` to powers of the unscaled features. The constant comes first in both.
  [[nodiscard]] std::vector<double> to_raw_coefficients(std::span<const double> coefficients) const;

  [[nodiscard]] Record store() const;
  [[nodiscard]] static PolynomialTerms load(const Record& record, const Schema& schema);

 private:
  // An earlier term of earlier features (or none), times a polynomial of one more feature.
  struct Term {
    std::size_t parent;
    std::size_t feature;
    std::size_t power;
  };

  PolynomialTerms(std::vector<double> fill, std::size_t degree);
  void fit_recurrence(std::size_t feature, std::span<const double> values);
  // Row k holds the coefficients of 1, x, x^2 ... in the feature's polynomial of degree k.
  [[nodiscard]] Matrix compute_raw_polynomials(std::size_t feature) const;

  std::size_t degree_;
  std::vector<double> fill_;
  // Recurrence coefficients, of shape (features, degree).
  Matrix shift_;
  Matrix lag_;
  Matrix gain_;
  std::vector<Term> terms_;
};

}  // namespace foldwise::linear
