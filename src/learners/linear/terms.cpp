#include "learners/linear/terms.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/eigen.h"
#include "core/parallel.h"
#include "learners/parameters.h"

namespace foldwise::linear {
namespace {

constexpr std::size_t no_parent = PolynomialTerms::constant_index;

// The number of distinct `values`, capped at `max_count`.
std::size_t count_distinct(std::span<const double> values, std::size_t max_count) {
  std::vector<double> seen;
  for (std::size_t i = 0; i < values.size() && seen.size() < max_count; ++i) {
    if (!std::ranges::contains(seen, values[i])) seen.push_back(values[i]);
  }
  return seen.size();
}

}  // namespace

double count_polynomial_terms(std::size_t features, std::size_t degree) {
  double count = 1;
  for (std::size_t power = 1; power <= degree; ++power)
    count = std::round(count * (features + power) / power);
  return count - 1;
}

PolynomialTerms::PolynomialTerms(std::vector<double> fill, std::size_t degree)
    : degree_(degree),
      fill_(std::move(fill)),
      shift_(fill_.size(), degree, 0.0),
      lag_(fill_.size(), degree, 0.0),
      gain_(fill_.size(), degree, 0.0) {
  for (std::size_t feature = 0; feature < fill_.size(); ++feature) terms_.push_back({no_parent, feature, 1});
  // Each term of the next degree is one of this degree, times its last feature or a later one.
  const auto total_terms = static_cast<std::size_t>(count_polynomial_terms(fill_.size(), degree));
  for (std::size_t index = 0; terms_.size() < total_terms; ++index) {
    const Term term = terms_[index];
    terms_.push_back({term.parent, term.feature, term.power + 1});
    for (std::size_t feature = term.feature + 1; feature < fill_.size(); ++feature)
      terms_.push_back({index, feature, 1});
  }
}

PolynomialTerms PolynomialTerms::make_powers(const Encoder& encoder, std::size_t degree) {
  PolynomialTerms terms(encoder.fill_values, degree);
  for (std::size_t feature = 0; feature < encoder.fill_values.size(); ++feature) {
    std::ranges::fill(terms.shift_.get_row(feature), encoder.centre[feature]);
    std::ranges::fill(terms.gain_.get_row(feature), encoder.scale_factors[feature]);
  }
  return terms;
}

PolynomialTerms PolynomialTerms::make_orthogonal(const Dataset& data, Rows rows, std::size_t degree) {
  PolynomialTerms terms(Encoder::fit(data, rows, Scaling::standard).fill_values, degree);
  parallel_for(terms.fill_.size(), [&](std::size_t feature) {
    std::vector<double> values(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double raw_value = data.inputs.numeric_values(rows[i], feature);
      values[i] = std::isnan(raw_value) ? terms.fill_[feature] : raw_value;
    }
    terms.fit_recurrence(feature, values);
  });
  return terms;
}

PolynomialTerms PolynomialTerms::with_imputed_means(const FeatureSummary& training) const {
  PolynomialTerms changed = *this;
  std::ranges::transform(training.numeric_features, changed.fill_.begin(), &NumericSummary::mean);
  return changed;
}

// Stieltjes' procedure: each polynomial has mean square one, and is orthogonal to the two before it.
void PolynomialTerms::fit_recurrence(std::size_t feature, std::span<const double> values) {
  const auto x = as_eigen_vector(values).array();
  Eigen::ArrayXd previous = Eigen::ArrayXd::Zero(x.size());
  Eigen::ArrayXd current = Eigen::ArrayXd::Ones(x.size());
  const std::size_t attainable_degree = count_distinct(values, degree_ + 1) - 1;
  for (std::size_t k = 0; k < attainable_degree; ++k) {
    shift_(feature, k) = (x * current.square()).mean();
    lag_(feature, k) = k > 0 ? 1 / gain_(feature, k - 1) : 0;
    previous = (x - shift_(feature, k)) * current - lag_(feature, k) * previous;
    const double size = std::sqrt(previous.square().mean());
    if (!std::isnormal(size)) return;
    gain_(feature, k) = 1 / size;
    previous *= gain_(feature, k);
    current.swap(previous);
  }
}

bool PolynomialTerms::is_zero(std::size_t term) const {
  const auto [parent, feature, power] = terms_[term];
  return gain_(feature, power - 1) == 0 || (parent != no_parent && is_zero(parent));
}

void PolynomialTerms::expand_rows(ConstMatrixView numbers, Rows rows, MatrixView values) const {
  // Vectorised across rows, because each step of one row's recurrence depends on the previous step.
  constexpr std::size_t batch = 16;
  using Batch = Eigen::Array<double, batch, 1>;
  const std::size_t powers = std::min(degree_, values.get_column_count());
  std::vector<Batch> polynomials(fill_.size() * powers);
  std::vector<Batch> products(values.get_column_count());
  for (std::size_t first = 0; first < rows.size(); first += batch) {
    const std::size_t count = std::min(batch, rows.size() - first);
    for (const Row row : rows.subspan(first + count, std::min(batch, rows.size() - first - count)))
      __builtin_prefetch(numbers.get_row(row).data());
    for (std::size_t feature = 0; feature < fill_.size(); ++feature) {
      Batch x = Batch::Constant(fill_[feature]);
      for (std::size_t i = 0; i < count; ++i) {
        if (const double raw_value = numbers(rows[first + i], feature); !std::isnan(raw_value))
          x[i] = raw_value;
      }
      Batch previous = Batch::Zero();
      Batch current = Batch::Ones();
      for (std::size_t k = 0; k < powers; ++k) {
        Batch& next = polynomials[feature * powers + k];
        next = ((x - shift_(feature, k)) * current - lag_(feature, k) * previous) * gain_(feature, k);
        previous = current;
        current = next;
      }
    }
    for (std::size_t index = 0; index < products.size(); ++index) {
      const Term& term = terms_[index];
      products[index] = polynomials[term.feature * powers + term.power - 1];
      if (term.parent != no_parent) products[index] *= products[term.parent];
      for (std::size_t i = 0; i < count; ++i) values(first + i, index) = products[index][i];
    }
  }
}

std::string PolynomialTerms::format_term_name(std::size_t term, const Schema& schema) const {
  const auto [parent, feature, power] = terms_[term];
  return (parent == no_parent ? "" : format_term_name(parent, schema) + " * ") +
         schema.numeric_features[feature].name + (power > 1 ? "^" + std::to_string(power) : "");
}

Matrix PolynomialTerms::compute_raw_polynomials(std::size_t feature) const {
  Matrix raw(degree_ + 1, degree_ + 1, 0.0);
  raw(0, 0) = 1;
  for (std::size_t k = 0; k < degree_; ++k) {
    for (std::size_t power = 0; power <= k + 1; ++power) {
      const double raised = power > 0 ? raw(k, power - 1) : 0;
      const double lagged = k > 0 ? lag_(feature, k) * raw(k - 1, power) : 0;
      raw(k + 1, power) = (raised - shift_(feature, k) * raw(k, power) - lagged) * gain_(feature, k);
    }
  }
  return raw;
}

std::vector<PolynomialTerms::LinearCombination> PolynomialTerms::expand_in_raw_powers(
    std::size_t count) const {
  std::vector<Matrix> raw(fill_.size());
  for (std::size_t feature = 0; feature < fill_.size(); ++feature)
    raw[feature] = compute_raw_polynomials(feature);
  std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::size_t> term_indices;
  const LinearCombination one = {{constant_index, 1.0}};
  std::vector<LinearCombination> sums(count);
  for (std::size_t index = 0; index < sums.size(); ++index) {
    const auto [parent, feature, degree] = terms_[index];
    term_indices[{parent, feature, degree}] = index;
    for (const auto& [part, multiplier] : parent == no_parent ? one : sums[parent]) {
      for (std::size_t power = 0; power <= degree; ++power) {
        sums[index].emplace_back(power == 0 ? part : term_indices.at({part, feature, power}),
                                 multiplier * raw[feature](degree, power));
      }
    }
  }
  return sums;
}

std::vector<double> PolynomialTerms::to_raw_coefficients(std::span<const double> coefficients) const {
  const std::vector<LinearCombination> sums = expand_in_raw_powers(coefficients.size() - 1);
  std::vector<double> result(coefficients.size(), 0.0);
  result[0] = coefficients[0];
  for (std::size_t index = 0; index < sums.size(); ++index) {
    for (const auto& [part, multiplier] : sums[index])
      result[part == constant_index ? 0 : 1 + part] += multiplier * coefficients[1 + index];
  }
  return result;
}

Record PolynomialTerms::store() const {
  return Record()
      .set("degree", static_cast<double>(degree_))
      .set("fill", fill_)
      .set("shift", shift_.as_view())
      .set("lag", lag_.as_view())
      .set("gain", gain_.as_view());
}

PolynomialTerms PolynomialTerms::load(const Record& record, const Schema& schema) {
  const std::size_t features = schema.numeric_features.size();
  const std::size_t degree = record.get_index("degree", max_degree + 1);
  Record::require_valid_field(
      degree == 1 || (degree > 1 && count_polynomial_terms(features, degree) <= max_terms), "degree");
  PolynomialTerms terms(record.get_numbers("fill", features), degree);
  terms.shift_ = record.get_matrix("shift", features, degree);
  terms.lag_ = record.get_matrix("lag", features, degree);
  terms.gain_ = record.get_matrix("gain", features, degree);
  return terms;
}

}  // namespace foldwise::linear
