#include "learners/objectives/loss_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/objectives/loss_kernels.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "learners/objectives/padded_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::objectives::HWY_NAMESPACE::inline loss_kernels {
namespace {

using namespace padded::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles doubles;

// Clamping keeps the result finite, and keeps its products out of the slow subnormal range.
HWY_INLINE Vector compute_clamped_exp(Vector power) {
  return hn::Exp(doubles, hn::Min(hn::Max(power, hn::Set(doubles, -300.0)), hn::Set(doubles, 300.0)));
}

void write_exponentials(std::span<const double> scores, std::span<double> means) {
  for (std::size_t offset = 0; offset < scores.size(); offset += hn::Lanes(doubles))
    store_padded(compute_clamped_exp(load_padded(doubles, scores, offset)), doubles, means, offset);
}

void write_logistic(std::span<const double> scores, std::span<double> probabilities) {
  const Vector one = hn::Set(doubles, 1.0);
  for (std::size_t offset = 0; offset < scores.size(); offset += hn::Lanes(doubles)) {
    const Vector inverse_odds = compute_clamped_exp(hn::Neg(load_padded(doubles, scores, offset)));
    store_padded(hn::Div(one, hn::Add(one, inverse_odds)), doubles, probabilities, offset);
  }
}

void write_softmax(ConstMatrixView scores, MatrixView probabilities) {
  for (std::size_t offset = 0; offset < scores.get_column_count(); offset += hn::Lanes(doubles)) {
    Vector largest = load_padded(doubles, scores.get_row(0), offset);
    for (std::size_t label = 1; label < scores.get_row_count(); ++label)
      largest = hn::Max(largest, load_padded(doubles, scores.get_row(label), offset));
    Vector total = hn::Zero(doubles);
    for (std::size_t label = 0; label < scores.get_row_count(); ++label) {
      const Vector odds =
          compute_clamped_exp(hn::Sub(load_padded(doubles, scores.get_row(label), offset), largest));
      total = hn::Add(total, odds);
      store_padded(odds, doubles, probabilities.get_row(label), offset);
    }
    for (std::size_t label = 0; label < scores.get_row_count(); ++label) {
      const std::span<double> row = probabilities.get_row(label);
      store_padded(hn::Div(load_padded(doubles, row, offset), total), doubles, row, offset);
    }
  }
}

// Unweighted. Both are finite in a padding lane, where `prediction` and `target` are zero.
template <LossKind Kind>
HWY_INLINE void compute_row_derivatives(const LossSpec& loss, Vector prediction, Vector target,
                                        Vector& gradient, Vector& hessian) {
  const Vector one = hn::Set(doubles, 1.0);
  gradient = hn::Sub(target, prediction);
  hessian = one;
  if constexpr (Kind == LossKind::pinball) {
    gradient = hn::IfThenElse(hn::Ge(target, prediction), hn::Set(doubles, loss.upper_gradient),
                              hn::Set(doubles, loss.lower_gradient));
  } else if constexpr (Kind == LossKind::poisson) {
    hessian = prediction;
  } else if constexpr (Kind == LossKind::gamma) {
    hessian = hn::Div(target, hn::Max(prediction, hn::Set(doubles, 1e-300)));
    gradient = hn::Sub(hessian, one);
  } else if constexpr (Kind == LossKind::log_loss) {
    gradient = hn::Sub(hn::IfThenElseZero(hn::Eq(target, hn::Set(doubles, loss.label)), one), prediction);
    hessian = hn::Mul(prediction, hn::Sub(one, prediction));
  }
}

HWY_INLINE double reduce_sum(Vector lanes) { return hn::GetLane(hn::SumOfLanes(doubles, lanes)); }

template <LossKind Kind>
Derivatives write_loss_derivatives(const LossSpec loss, std::span<const double> predictions,
                                   const Targets targets, const DerivativeBuffers buffers) {
  constexpr bool has_constant_hessian = Kind == LossKind::squared_error || Kind == LossKind::pinball;
  Vector absolute_sum = hn::Zero(doubles);
  Vector squared_sum = hn::Zero(doubles);
  Vector hessian_sum = hn::Zero(doubles);
  for (std::size_t offset = 0; offset < predictions.size(); offset += hn::Lanes(doubles)) {
    Vector gradient;
    Vector hessian;
    compute_row_derivatives<Kind>(loss, load_padded(doubles, predictions, offset),
                                  load_padded(doubles, targets.values, offset), gradient, hessian);
    const Vector weight = load_padded_or_ones(doubles, targets.weights, predictions.size(), offset);
    gradient = hn::Mul(weight, gradient);
    hessian = hn::Mul(weight, hessian);
    store_padded(gradient, doubles, buffers.gradients, offset);
    if constexpr (!has_constant_hessian) store_padded(hessian, doubles, buffers.hessians, offset);
    absolute_sum = hn::Add(absolute_sum, hn::Abs(gradient));
    squared_sum = hn::MulAdd(gradient, gradient, squared_sum);
    hessian_sum = hn::Add(hessian_sum, hessian);
  }
  return {buffers.gradients,
          has_constant_hessian ? targets.weights : std::span<const double>(buffers.hessians),
          {reduce_sum(absolute_sum), reduce_sum(squared_sum), reduce_sum(hessian_sum)}};
}

}  // namespace

void apply_inverse_link(Link link, ConstMatrixView scores, MatrixView predictions) {
  if (link == Link::identity) {
    if (scores.data() != predictions.data()) std::ranges::copy(scores.get_row(0), predictions.data());
  } else if (link == Link::log) {
    write_exponentials(scores.get_row(0), predictions.get_row(0));
  } else if (scores.get_row_count() == 1) {
    write_logistic(scores.get_row(0), predictions.get_row(0));
  } else {
    write_softmax(scores, predictions);
  }
}

Derivatives write_derivatives(const LossSpec& loss, std::span<const double> predictions,
                              const Targets& targets, const DerivativeBuffers& buffers) {
  switch (loss.kind) {
    case LossKind::squared_error:
      return write_loss_derivatives<LossKind::squared_error>(loss, predictions, targets, buffers);
    case LossKind::pinball:
      return write_loss_derivatives<LossKind::pinball>(loss, predictions, targets, buffers);
    case LossKind::poisson:
      return write_loss_derivatives<LossKind::poisson>(loss, predictions, targets, buffers);
    case LossKind::gamma:
      return write_loss_derivatives<LossKind::gamma>(loss, predictions, targets, buffers);
    default:
      return write_loss_derivatives<LossKind::log_loss>(loss, predictions, targets, buffers);
  }
}

}  // namespace foldwise::objectives::HWY_NAMESPACE::inline loss_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::objectives {

HWY_EXPORT(apply_inverse_link);
HWY_EXPORT(write_derivatives);

void apply_inverse_link(Link link, ConstMatrixView scores, MatrixView predictions) {
  HWY_DYNAMIC_DISPATCH(apply_inverse_link)(link, scores, predictions);
}

Derivatives write_derivatives(const LossSpec& loss, std::span<const double> predictions,
                              const Targets& targets, const DerivativeBuffers& buffers) {
  return HWY_DYNAMIC_DISPATCH(write_derivatives)(loss, predictions, targets, buffers);
}

}  // namespace foldwise::objectives
#endif
