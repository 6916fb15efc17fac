#include "learners/svm/pair_selection.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/svm/pair_selection.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::svm::HWY_NAMESPACE::inline pair_selection_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles tag;
constexpr std::size_t lanes = hn::MaxLanes(tag);
constexpr double infinity = std::numeric_limits<double>::infinity();

// The index of the last maximum of consecutive vectors.
class LastArgmax {
 public:
  HWY_INLINE LastArgmax()
      : maxima_(hn::Set(tag, -infinity)), best_indices_(hn::Zero(tag)), next_indices_(hn::Iota(tag, 0)) {}

  HWY_INLINE void append_values(Vector values) {
    best_indices_ = hn::IfThenElse(hn::Ge(values, maxima_), next_indices_, best_indices_);
    maxima_ = hn::Max(maxima_, values);
    next_indices_ = hn::Add(next_indices_, hn::Set(tag, lanes));
  }

  // no_variable if every value is minus infinity.
  [[nodiscard]] HWY_INLINE std::size_t find_index() const {
    const Vector maximum = hn::MaxOfLanes(tag, maxima_);
    if (!(hn::GetLane(maximum) > -infinity)) return no_variable;
    return static_cast<std::size_t>(
        hn::GetLane(hn::MaxOfLanes(tag, hn::IfThenElseZero(hn::Eq(maxima_, maximum), best_indices_))));
  }

 private:
  Vector maxima_;
  Vector best_indices_;
  Vector next_indices_;
};

HWY_INLINE Vector load_kernel_values(const float* values) {
  return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Doubles>(), values));
}

std::size_t select_up_variable_simd(const MaskedSlopes& slopes) {
  LastArgmax argmax;
  for (std::size_t i = 0; i < slopes.values.size(); i += lanes)
    argmax.append_values(hn::Add(hn::LoadU(tag, &slopes.values[i]), hn::LoadU(tag, &slopes.up_masks[i])));
  return argmax.find_index();
}

std::size_t update_slopes_simd(MaskedSlopes& slopes, VariableChange up, VariableChange down) {
  LastArgmax argmax;
  for (std::size_t offset = 0; offset < slopes.values.size(); offset += up.kernel_row.size()) {
    double* const values = &slopes.values[offset];
    const double* const masks = &slopes.up_masks[offset];
    for (std::size_t i = 0; i < up.kernel_row.size(); i += lanes) {
      const Vector change =
          hn::MulAdd(load_kernel_values(&up.kernel_row[i]), hn::Set(tag, up.change),
                     hn::Mul(load_kernel_values(&down.kernel_row[i]), hn::Set(tag, down.change)));
      const Vector slope = hn::Sub(hn::LoadU(tag, values + i), change);
      hn::StoreU(slope, tag, values + i);
      argmax.append_values(hn::Add(slope, hn::LoadU(tag, masks + i)));
    }
  }
  return argmax.find_index();
}

std::size_t select_down_variable_simd(const MaskedSlopes& slopes, std::size_t up_index, const float* up_row,
                                      std::span<const double> diagonal, double tolerance) {
  const Vector up_slope = hn::Set(tag, slopes.values[up_index]);
  const Vector up_diagonal = hn::Set(tag, diagonal[up_index % diagonal.size()]);
  const Vector zero = hn::Zero(tag);
  Vector max_gaps = hn::Set(tag, -infinity);
  LastArgmax argmax;
  for (std::size_t offset = 0; offset < slopes.values.size(); offset += diagonal.size()) {
    const double* const values = &slopes.values[offset];
    const double* const masks = &slopes.down_masks[offset];
    for (std::size_t i = 0; i < diagonal.size(); i += lanes) {
      const Vector gap = hn::Sub(up_slope, hn::Add(hn::LoadU(tag, values + i), hn::LoadU(tag, masks + i)));
      max_gaps = hn::Max(max_gaps, gap);
      const Vector curvature = hn::NegMulAdd(hn::Set(tag, 2), load_kernel_values(up_row + i),
                                             hn::Add(up_diagonal, hn::LoadU(tag, &diagonal[i])));
      const Vector gain = hn::Div(hn::Mul(gap, gap), hn::IfThenElse(hn::Gt(curvature, zero), curvature,
                                                                    hn::Set(tag, indefinite_curvature)));
      argmax.append_values(hn::IfThenElse(hn::Gt(gap, zero), gain, hn::Set(tag, -infinity)));
    }
  }
  return hn::GetLane(hn::MaxOfLanes(tag, max_gaps)) < tolerance ? no_variable : argmax.find_index();
}

}  // namespace
}  // namespace foldwise::svm::HWY_NAMESPACE::inline pair_selection_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::svm {

HWY_EXPORT(select_up_variable_simd);
HWY_EXPORT(update_slopes_simd);
HWY_EXPORT(select_down_variable_simd);

std::size_t select_up_variable(const MaskedSlopes& slopes) {
  return HWY_DYNAMIC_DISPATCH(select_up_variable_simd)(slopes);
}

std::size_t update_slopes(MaskedSlopes& slopes, VariableChange up, VariableChange down) {
  return HWY_DYNAMIC_DISPATCH(update_slopes_simd)(slopes, up, down);
}

std::size_t select_down_variable(const MaskedSlopes& slopes, std::size_t up_index, const float* up_row,
                                 std::span<const double> diagonal, double tolerance) {
  return HWY_DYNAMIC_DISPATCH(select_down_variable_simd)(slopes, up_index, up_row, diagonal, tolerance);
}

}  // namespace foldwise::svm
#endif
