#include "learners/logistic/problem.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foldwise::logistic {

Problem::Problem(const Design& design, const Partition& partition, std::span<const BlockRange> training,
                 const FeatureSummary& summary, Scaling scaling, const ObjectiveOptions& options)
    : design_(&design),
      intercept_(options.intercept),
      encoder_(Encoder::fit(summary, Scaling::standard)),
      penalties_(get_width(), 1.0) {
  for (const BlockRange blocks : training) {
    ranges_.push_back(RowRange::from_blocks(partition, blocks));
    row_count_ += ranges_.back().size();
  }
  if (has_intercept()) penalties_[0] = intercept_.is_penalized ? std::pow(intercept_.column_value, -2) : 0;
  add_numeric_features(summary, scaling);
  add_levels();
  add_classes(options.class_weight);
}

void Problem::add_numeric_features(const FeatureSummary& summary, Scaling scaling) {
  for (std::size_t number = 0; number < summary.numeric_features.size(); ++number) {
    const NumericSummary& feature = summary.numeric_features[number];
    double& factor = encoder_.scale_factors[number];
    double& centre = encoder_.centre[number];
    if (scaling == Scaling::none && intercept_.is_penalized) {
      const double root_mean_square = std::hypot(centre, factor > 0 ? 1 / factor : 0);
      factor = root_mean_square > 0 ? 1 / root_mean_square : 0;
      centre = 0;
    }
    offsets_.push_back(centre - design_->get_centre(number));
    fill_offsets_.push_back(feature.mean - design_->get_centre(number));
    extremes_.push_back(factor > 0 ? factor * std::max(feature.max_value - centre, centre - feature.min_value)
                                   : 0);
    if (scaling == Scaling::none && factor > 0) penalties_[1 + number] = factor * factor;
    score_change_bound_ = std::max(score_change_bound_, extremes_.back() / std::sqrt(penalties_[1 + number]));
  }
}

void Problem::add_levels() {
  category_starts_.push_back(1 + get_numeric_count());
  for (std::size_t category = 0; category < encoder_.level_columns.size(); ++category) {
    const std::vector<std::int32_t>& encoded_columns = encoder_.level_columns[category];
    for (std::size_t code = 0; code < encoded_columns.size(); ++code) {
      if (encoded_columns[code] != unseen_level)
        level_columns_.push_back(design_->get_level_column(category, code));
    }
    category_starts_.push_back(1 + get_numeric_count() + level_columns_.size());
  }
}

void Problem::add_classes(const ClassWeight& class_weight) {
  std::vector<double> weights;
  for (const RowRange range : ranges_) {
    for (std::size_t row = range.begin; row < range.end; ++row) {
      const auto label = static_cast<std::size_t>(design_->get_labels()[row]);
      if (label >= weights.size()) weights.resize(label + 1, 0.0);
      weights[label] += design_->get_weights()[row];
      min_weight_ = std::min(min_weight_, design_->get_weights()[row]);
    }
  }
  if (!class_weight.is_uniform()) {
    class_factors_ = class_weight.compute_factors(weights);
    std::ranges::transform(weights, class_factors_, weights.begin(), std::multiplies());
    min_weight_ *= std::ranges::min(class_factors_);
  }
  for (int label = 0; label < std::ssize(weights); ++label) {
    if (weights[label] == 0) continue;
    classes_.push_back(label);
    class_weights_.push_back(weights[label]);
  }
}

double Problem::compute_weight_distance(const Problem& other) const {
  double distance = 0;
  for (std::size_t label = 0; label < class_factors_.size(); ++label)
    distance = std::max(distance, std::abs(std::log(class_factors_[label] / other.class_factors_[label])));
  return distance;
}

bool Problem::is_near_design_centre() const {
  // A Hessian loses the square of this to cancellation.
  constexpr double max_deviations = 1e3;
  return std::ranges::equal(offsets_, encoder_.scale_factors, [](double offset, double factor) {
    return std::abs(offset) * factor <= max_deviations;
  });
}

Matrix Problem::fit_intercepts_only() const {
  Matrix coefficients(get_output_count(), get_width(), 0.0);
  if (!has_intercept()) return coefficients;
  for (std::size_t output = 0; output < get_output_count(); ++output) {
    coefficients(output, 0) =
        std::log(class_weights_[get_output_count() == 1 ? 1 : output] / class_weights_[0]);
  }
  centre_coefficients(coefficients);
  return coefficients;
}

void Problem::to_design(ConstMatrixView encoded, MatrixView shared) const {
  const std::span<const std::size_t> incomplete = design_->get_incomplete_features();
  for (std::size_t output = 0; output < get_output_count(); ++output) {
    std::ranges::fill(shared.get_row(output), 0.0);
    double intercept = encoded(output, 0);
    for (std::size_t number = 0; number < get_numeric_count(); ++number) {
      const double slope = encoded(output, 1 + number) * encoder_.scale_factors[number];
      shared(output, 1 + number) = slope;
      intercept -= slope * offsets_[number];
    }
    shared(output, 0) = intercept;
    for (std::size_t level = 0; level < level_columns_.size(); ++level) {
      shared(output, level_columns_[level]) = encoded(output, 1 + get_numeric_count() + level);
    }
    std::ranges::transform(
        incomplete, shared.get_row(output).last(incomplete.size()).begin(),
        [&](std::size_t number) { return shared(output, 1 + number) * fill_offsets_[number]; });
  }
}

Matrix Problem::to_design(ConstMatrixView encoded) const {
  Matrix shared(get_output_count(), design_->get_width());
  to_design(encoded, shared);
  return shared;
}

Matrix Problem::from_design(ConstMatrixView shared) const {
  Matrix encoded(get_output_count(), get_width());
  for (std::size_t output = 0; output < get_output_count(); ++output) {
    encoded(output, 0) = shared(output, 0);
    for (std::size_t number = 0; number < get_numeric_count(); ++number) {
      const double factor = encoder_.scale_factors[number];
      encoded(output, 1 + number) = factor > 0 ? shared(output, 1 + number) / factor : 0;
      encoded(output, 0) += shared(output, 1 + number) * offsets_[number];
    }
    for (std::size_t level = 0; level < level_columns_.size(); ++level) {
      encoded(output, 1 + get_numeric_count() + level) = shared(output, level_columns_[level]);
    }
  }
  centre_coefficients(encoded);
  return encoded;
}

void Problem::map_derivatives(ConstMatrixView shared_derivatives, MatrixView encoded_derivatives) const {
  const std::span<const std::size_t> incomplete = design_->get_incomplete_features();
  for (std::size_t output = 0; output < shared_derivatives.get_row_count(); ++output) {
    const std::span<const double> shared = shared_derivatives.get_row(output);
    const std::span<double> encoded = encoded_derivatives.get_row(output);
    encoded[0] = has_intercept() ? shared[0] : 0;
    for (std::size_t number = 0; number < get_numeric_count(); ++number) {
      encoded[1 + number] =
          encoder_.scale_factors[number] * (shared[1 + number] - offsets_[number] * shared[0]);
    }
    for (std::size_t level = 0; level < level_columns_.size(); ++level) {
      encoded[1 + get_numeric_count() + level] = shared[level_columns_[level]];
    }
    const std::span<const double> missing_derivatives = shared.last(incomplete.size());
    for (std::size_t i = 0; i < incomplete.size(); ++i) {
      encoded[1 + incomplete[i]] +=
          encoder_.scale_factors[incomplete[i]] * fill_offsets_[incomplete[i]] * missing_derivatives[i];
    }
  }
}

Matrix Problem::approximate_diagonal(ConstMatrixView indicator_curvatures) const {
  // With more numeric features than rows, the solution lies in the span of the rows, where curvature is
  // concentrated. Steps stay in that span if the diagonal is proportional to the penalties.
  std::vector<double> factors(1 + get_numeric_count(), 1.0);
  if (get_numeric_count() >= row_count_) {
    const std::span<const double> numeric_penalties = get_penalties().subspan(1, get_numeric_count());
    double variance = 0;
    for (const double penalty : numeric_penalties) variance += 1 / penalty;
    std::ranges::transform(numeric_penalties, factors.begin() + 1,
                           [&](double penalty) { return penalty * variance / row_count_; });
  }
  Matrix diagonal(get_output_count(), get_width());
  for (std::size_t output = 0; output < get_output_count(); ++output) {
    const std::span<const double> shared = indicator_curvatures.get_row(output);
    const auto levels =
        std::ranges::transform(factors, diagonal.get_row(output).begin(), [&](double fraction) {
          return fraction * shared[0];
        }).out;
    std::ranges::transform(level_columns_, levels, [&](std::size_t column) { return shared[column]; });
  }
  return diagonal;
}

void Problem::centre_coefficients(MatrixView coefficients) const {
  for (std::size_t output = 0; !intercept_.is_penalized && output < get_output_count(); ++output) {
    for (std::size_t category = 0; category + 1 < category_starts_.size(); ++category) {
      const std::span<double> levels = get_level_span(category, coefficients.get_row(output));
      const double mean = std::reduce(levels.begin(), levels.end()) / levels.size();
      for (double& level : levels) level -= mean;
      coefficients(output, 0) += mean;
    }
  }
  if (get_output_count() < 2) return;
  for (std::size_t column = 0; column < get_width(); ++column) {
    double mean = 0;
    for (std::size_t output = 0; output < get_output_count(); ++output) mean += coefficients(output, column);
    mean /= get_output_count();
    for (std::size_t output = 0; output < get_output_count(); ++output) coefficients(output, column) -= mean;
  }
}

double Problem::estimate_score_change(ConstMatrixView change) const {
  // A row is seldom extreme in many columns at once, so their effects add as squares.
  const auto square = [](double value) { return value * value; };
  double largest = 0;
  for (std::size_t output = 0; output < get_output_count(); ++output) {
    double squares = square(change(output, 0));
    for (std::size_t number = 0; number < get_numeric_count(); ++number) {
      squares += square(change(output, 1 + number) * extremes_[number]);
    }
    for (std::size_t category = 0; category + 1 < category_starts_.size(); ++category) {
      squares += square(std::ranges::max(get_level_span(category, change.get_row(output)), {}, square));
    }
    largest = std::max(squares, largest);
  }
  return std::sqrt(largest);
}

}  // namespace foldwise::logistic
