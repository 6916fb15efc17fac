#include "learners/logistic/link.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/logistic/link.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::logistic::HWY_NAMESPACE::inline link_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, round_up_to_vector(1)>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;

// exp(value) for value <= 0. Clamping at -200 keeps later products out of the slow subnormal range.
HWY_INLINE Vector compute_clamped_exp(Vector value) {
  return hn::Exp(tag, hn::Max(value, hn::Set(tag, -200)));
}

// For a well-fitted row `loss` equals `error_probability`, but only the latter keeps its relative precision,
// which matters when the row's weight is very large.
HWY_INLINE Vector refine_loss(Vector loss, Vector error_probability) {
  return hn::IfThenElse(hn::Lt(error_probability, hn::Set(tag, 1e-8)), error_probability, loss);
}

struct Softmax {
  Vector highest;
  Vector total;
};

// Replaces the scores of one vector of columns with exp(score - highest).
HWY_INLINE Softmax exponentiate_scores(const MatrixView& scores, std::size_t column) {
  Vector highest = hn::LoadU(tag, &scores(0, column));
  for (std::size_t output = 1; output < scores.get_row_count(); ++output) {
    highest = hn::Max(highest, hn::LoadU(tag, &scores(output, column)));
  }
  Vector total = hn::Zero(tag);
  for (std::size_t output = 0; output < scores.get_row_count(); ++output) {
    const Vector odds = compute_clamped_exp(hn::Sub(hn::LoadU(tag, &scores(output, column)), highest));
    hn::StoreU(odds, tag, &scores(output, column));
    total = hn::Add(total, odds);
  }
  return {highest, total};
}

void write_probabilities(MatrixView scores) {
  const Vector one = hn::Set(tag, 1);
  for (std::size_t column = 0; column < scores.get_column_count(); column += hn::Lanes(tag)) {
    if (scores.get_row_count() == 1) {
      const Vector score = hn::LoadU(tag, &scores(0, column));
      const Vector odds = compute_clamped_exp(hn::Neg(hn::Abs(score)));
      const Vector fraction = hn::IfThenElse(hn::Gt(score, hn::Zero(tag)), one, odds);
      hn::StoreU(hn::Div(fraction, hn::Add(one, odds)), tag, &scores(0, column));
      continue;
    }
    const Vector scale = hn::Div(one, exponentiate_scores(scores, column).total);
    for (std::size_t output = 0; output < scores.get_row_count(); ++output) {
      hn::StoreU(hn::Mul(scale, hn::LoadU(tag, &scores(output, column))), tag, &scores(output, column));
    }
  }
}

// Works with the probability of the wrong class, which keeps its precision however well a row is fitted.
double compute_binary_derivatives(MatrixView scores, Outcomes outcomes, MatrixView curvatures) {
  const Vector zero = hn::Zero(tag);
  const Vector one = hn::Set(tag, 1);
  const Vector second_class = hn::Set(tag, outcomes.classes[1]);
  Vector loss = zero;
  for (std::size_t column = 0; column < scores.get_column_count(); column += hn::Lanes(tag)) {
    const Vector weight = hn::LoadU(tag, outcomes.weights + column);
    const auto is_second = hn::Eq(hn::LoadU(tag, outcomes.labels + column), second_class);
    const Vector sign = hn::IfThenElse(is_second, hn::Neg(one), one);
    const Vector wrong_score =
        hn::IfThenElseZero(hn::Gt(weight, zero), hn::Mul(sign, hn::LoadU(tag, &scores(0, column))));
    const Vector odds = compute_clamped_exp(hn::Neg(hn::Abs(wrong_score)));
    const Vector max_probability = hn::Div(one, hn::Add(one, odds));
    const Vector min_probability = hn::Mul(odds, max_probability);
    const Vector error_probability =
        hn::IfThenElse(hn::Gt(wrong_score, zero), max_probability, min_probability);
    hn::StoreU(hn::Mul(hn::Mul(sign, weight), error_probability), tag, &scores(0, column));
    hn::StoreU(hn::Mul(weight, hn::Mul(max_probability, min_probability)), tag, &curvatures(0, column));
    const Vector row_loss = hn::Sub(hn::Max(wrong_score, zero), hn::Log(tag, max_probability));
    loss = hn::MulAdd(weight, refine_loss(row_loss, error_probability), loss);
  }
  return hn::GetLane(hn::SumOfLanes(tag, loss));
}

double compute_softmax_derivatives(MatrixView scores, Outcomes outcomes, MatrixView curvatures) {
  const Vector one = hn::Set(tag, 1);
  Vector loss = hn::Zero(tag);
  for (std::size_t column = 0; column < scores.get_column_count(); column += hn::Lanes(tag)) {
    const Vector weight = hn::LoadU(tag, outcomes.weights + column);
    const Vector label = hn::LoadU(tag, outcomes.labels + column);
    const auto is_true_class = [&](std::size_t output)
                                   HWY_ATTR { return hn::Eq(label, hn::Set(tag, outcomes.classes[output])); };
    const auto counts = hn::Gt(weight, hn::Zero(tag));
    Vector true_class_score = hn::Zero(tag);
    for (std::size_t output = 0; output < scores.get_row_count(); ++output) {
      const Vector score = hn::IfThenElseZero(counts, hn::LoadU(tag, &scores(output, column)));
      hn::StoreU(score, tag, &scores(output, column));
      true_class_score = hn::IfThenElse(is_true_class(output), score, true_class_score);
    }
    const Softmax softmax = exponentiate_scores(scores, column);
    const Vector scale = hn::Div(one, softmax.total);
    // Summing the other classes' probabilities avoids the cancellation in 1 - P(true class).
    Vector error_probability = hn::Zero(tag);
    for (std::size_t output = 0; output < scores.get_row_count(); ++output) {
      error_probability = hn::MulAdd(
          scale, hn::IfThenZeroElse(is_true_class(output), hn::LoadU(tag, &scores(output, column))),
          error_probability);
    }
    for (std::size_t output = 0; output < scores.get_row_count(); ++output) {
      const Vector probability = hn::Mul(scale, hn::LoadU(tag, &scores(output, column)));
      const Vector excess = hn::IfThenElse(is_true_class(output), hn::Neg(error_probability), probability);
      const Vector error = hn::Abs(excess);
      hn::StoreU(hn::Mul(weight, excess), tag, &scores(output, column));
      hn::StoreU(hn::Mul(hn::Mul(weight, error), hn::Abs(hn::Sub(one, error))), tag,
                 &curvatures(output, column));
    }
    const Vector row_loss = hn::Add(hn::Sub(softmax.highest, true_class_score), hn::Log(tag, softmax.total));
    loss = hn::MulAdd(weight, refine_loss(row_loss, error_probability), loss);
  }
  return hn::GetLane(hn::SumOfLanes(tag, loss));
}

}  // namespace
}  // namespace foldwise::logistic::HWY_NAMESPACE::inline link_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::logistic {

HWY_EXPORT(write_probabilities);
HWY_EXPORT(compute_binary_derivatives);
HWY_EXPORT(compute_softmax_derivatives);

void to_probabilities(MatrixView scores) { HWY_DYNAMIC_DISPATCH(write_probabilities)(scores); }

double to_derivatives(MatrixView scores, const Outcomes& outcomes, MatrixView curvatures) {
  return scores.get_row_count() == 1
             ? HWY_DYNAMIC_DISPATCH(compute_binary_derivatives)(scores, outcomes, curvatures)
             : HWY_DYNAMIC_DISPATCH(compute_softmax_derivatives)(scores, outcomes, curvatures);
}

}  // namespace foldwise::logistic
#endif
