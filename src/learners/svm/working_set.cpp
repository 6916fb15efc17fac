#include "learners/svm/working_set.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "learners/svm/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/svm/working_set.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::svm::HWY_NAMESPACE::inline working_set_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Integers = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr std::size_t panel_size = PointPanels::panel_size;
constexpr std::size_t lanes = hn::MaxLanes(Floats());
constexpr float infinity = std::numeric_limits<float>::infinity();
// Replaces the curvature between duplicate points, or of an indefinite kernel (libsvm's tau).
constexpr float min_curvature = 1e-12F;

template <std::size_t Pairs>
using PairIndices = std::array<std::size_t, Pairs>;

// An increase of one coefficient and an equal decrease of another, with their kernel rows.
struct PairStep {
  float length;
  const float* up_row;
  const float* down_row;
};

// The largest value in each SIMD lane, and the offset of its vector.
class LaneArgmax {
 public:
  HWY_INLINE LaneArgmax() : values_(hn::Set(Floats(), -infinity)), starts_(hn::Zero(Integers())) {}

  HWY_INLINE void update_maxima(Vector values, std::size_t start) {
    const auto is_greater = hn::RebindMask(Integers(), hn::Gt(values, values_));
    starts_ = hn::IfThenElse(is_greater, hn::Set(Integers(), static_cast<std::int32_t>(start)), starts_);
    values_ = hn::Max(values_, values);
  }

  // The start plus the lane.
  [[nodiscard]] HWY_INLINE std::size_t get_lane_index(std::size_t lane) const {
    HWY_ALIGN std::int32_t starts[lanes];
    hn::Store(starts_, Integers(), starts);
    return starts[lane] + lane;
  }

  [[nodiscard]] HWY_INLINE std::size_t find_best_index() const {
    const auto is_best = hn::Eq(values_, hn::MaxOfLanes(Floats(), values_));
    return get_lane_index(std::max<std::intptr_t>(0, hn::FindFirstTrue(Floats(), is_best)));
  }

  HWY_INLINE void exclude_index(std::size_t index) {
    const auto point_indices = hn::Add(starts_, hn::Iota(Integers(), 0));
    const auto same = hn::Eq(point_indices, hn::Set(Integers(), static_cast<std::int32_t>(index)));
    values_ = hn::IfThenElse(hn::RebindMask(Floats(), same), hn::Set(Floats(), -infinity), values_);
  }

 private:
  Vector values_;
  hn::Vec<Integers> starts_;
};

// An argmax update takes three instructions, and a maximum one. So a pass tracks only each panel's maxima,
// and the best lane of the best panel is searched again.
HWY_INLINE Vector compute_panel_maxima(std::size_t start, const auto& load_values) {
  Vector maxima = load_values(start);
  HWY_UNROLL(8)
  for (std::size_t at = lanes; at < panel_size; at += lanes)
    maxima = hn::Max(maxima, load_values(start + at));
  return maxima;
}

HWY_INLINE std::size_t find_argmax_in_panel(const WorkingSet& set, std::size_t index,
                                            const auto& load_values) {
  const std::size_t lane = index % lanes;
  LaneArgmax argmax;
  HWY_UNROLL(8)
  for (std::size_t at = 0; at < panel_size; at += lanes)
    argmax.update_maxima(load_values(index - lane + at), at);
  // The maximum can be in the padding once values have overflowed.
  return std::min(index - lane + argmax.get_lane_index(lane), set.rows.size() - 1);
}

// Residuals plus offsets.
struct SlopeLoader {
  const float* residuals;
  const float* offsets;

  HWY_INLINE Vector operator()(std::size_t at) const {
    return hn::Add(hn::Load(Floats(), residuals + at), hn::Load(Floats(), offsets + at));
  }
};

// The square root of the gain from pairing each member with the increased one, with the slope's sign.
struct GainEvaluator {
  SlopeLoader down_slopes;
  const float* diagonal;
  const float* row;
  float up_slope;
  float up_diagonal;

  HWY_INLINE Vector operator()(std::size_t at) const {
    const Floats tag;
    const auto curvature = hn::NegMulAdd(hn::Set(tag, 2.0F), hn::Load(tag, row + at),
                                         hn::Add(hn::Set(tag, up_diagonal), hn::Load(tag, diagonal + at)));
    // Against a positive float, the integer maximum is the same, and runs on more execution ports.
    const auto positive =
        hn::Max(hn::BitCast(Integers(), curvature), hn::BitCast(Integers(), hn::Set(tag, min_curvature)));
    return hn::Mul(hn::Sub(hn::Set(tag, up_slope), down_slopes(at)),
                   hn::ApproximateReciprocalSqrt(hn::BitCast(tag, positive)));
  }
};

// Applies `steps` to the residuals, and returns the members with the largest up slopes, largest first.
template <std::size_t Pairs>
HWY_INLINE PairIndices<Pairs> update_and_select_up(WorkingSet& set, const std::array<PairStep, Pairs> steps) {
  float* const residuals = set.residuals.data();
  const SlopeLoader up_slopes{residuals, set.up_offsets.data()};
  const auto update_residuals = [&](std::size_t at) HWY_ATTR {
    const Floats tag;
    auto residual = hn::Load(tag, residuals + at);
    for (const PairStep& step : steps) {
      const auto change = hn::Sub(hn::Load(tag, step.up_row + at), hn::Load(tag, step.down_row + at));
      residual = hn::NegMulAdd(hn::Set(tag, step.length), change, residual);
    }
    hn::Store(residual, tag, residuals + at);
    return up_slopes(at);
  };
  LaneArgmax argmax;
  for (std::size_t start = 0, size = set.residuals.size(); start < size; start += panel_size)
    argmax.update_maxima(compute_panel_maxima(start, update_residuals), start);
  PairIndices<Pairs> up_indices;
  for (std::size_t& member : up_indices) {
    const std::size_t index = argmax.find_best_index();
    argmax.exclude_index(index);
    member = find_argmax_in_panel(set, index, up_slopes);
  }
  return up_indices;
}

// For each of `up_indices`, the member to decrease for the largest gain, excluding those already selected.
template <std::size_t Pairs>
HWY_INLINE PairIndices<Pairs> select_down_indices(const WorkingSet& set,
                                                  const PairIndices<Pairs>& up_indices) {
  const SlopeLoader down_slopes{set.residuals.data(), set.down_offsets.data()};
  std::array<GainEvaluator, Pairs> gains;
  for (std::size_t i = 0; i < Pairs; ++i)
    gains[i] = {down_slopes, set.diagonal.data(), set.rows[up_indices[i]], set.get_up_slope(up_indices[i]),
                set.diagonal[up_indices[i]]};
  LaneArgmax argmax[Pairs];
  for (std::size_t start = 0; start < set.residuals.size(); start += panel_size) {
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < Pairs; ++i)
      argmax[i].update_maxima(compute_panel_maxima(start, gains[i]), start);
  }
  PairIndices<Pairs> down_indices;
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < Pairs; ++i) {
    const std::size_t index = argmax[i].find_best_index();
    for (std::size_t later = i + 1; later < Pairs; ++later) argmax[later].exclude_index(index);
    down_indices[i] = find_argmax_in_panel(set, index, gains[i]);
  }
  return down_indices;
}

float compute_min_down_slope(const WorkingSet& set) {
  const SlopeLoader down_slopes{set.residuals.data(), set.down_offsets.data()};
  auto least = hn::Set(Floats(), infinity);
  for (std::size_t at = 0; at < set.residuals.size(); at += lanes) least = hn::Min(least, down_slopes(at));
  return hn::GetLane(hn::MinOfLanes(Floats(), least));
}

std::size_t count_violators(const WorkingSet& set, float up_slope, float down_slope) {
  const Floats tag;
  const SlopeLoader up_slopes{set.residuals.data(), set.up_offsets.data()};
  const SlopeLoader down_slopes{set.residuals.data(), set.down_offsets.data()};
  std::size_t count = 0;
  for (std::size_t at = 0; at < set.residuals.size(); at += lanes) {
    const auto is_increasing = hn::Ge(up_slopes(at), hn::Set(tag, down_slope));
    count += hn::CountTrue(tag, hn::Or(is_increasing, hn::Le(down_slopes(at), hn::Set(tag, up_slope))));
  }
  return count;
}

// Snaps to `end` within `tolerance`: a coefficient just inside its bound would determine the bias.
HWY_INLINE void update_coefficient(WorkingSet& set, std::size_t index, double change, double end,
                                   double tolerance) {
  DualCoefficient& coefficient = set.coefficients[index];
  coefficient.value += change;
  if (std::abs(end - coefficient.value) <= tolerance) coefficient.value = end;
  set.set_offsets(index);
}

// The decrease in a pair's slope from `steps`, which the residuals do not yet include.
HWY_INLINE float compute_slope_decrease(std::span<const PairStep> steps, std::size_t up_index,
                                        std::size_t down_index) {
  float slope_decrease = 0;
  for (const auto& [length, up_row, down_row] : steps)
    slope_decrease +=
        length * ((up_row[up_index] - down_row[up_index]) - (up_row[down_index] - down_row[down_index]));
  return slope_decrease;
}

HWY_INLINE PairStep take_step(WorkingSet& set, std::size_t up_index, std::size_t down_index, double slope) {
  const float* const up_row = set.rows[up_index];
  const float* const down_row = set.rows[down_index];
  if (!(slope > 0)) return {0, up_row, up_row};
  const DualCoefficient up = set.coefficients[up_index];
  const DualCoefficient down = set.coefficients[down_index];
  const double curvature =
      static_cast<double>(up_row[up_index]) + down_row[down_index] - 2.0 * up_row[down_index];
  const double length = std::min({set.relaxation_factor * slope / std::max<double>(curvature, min_curvature),
                                  up.get_up_limit() - up.value, down.value - down.get_down_limit()});
  const double tolerance = 1e-13 * (std::abs(up.value) + std::abs(down.value) + length);
  update_coefficient(set, up_index, length, up.get_up_limit(), tolerance);
  update_coefficient(set, down_index, -length, down.get_down_limit(), tolerance);
  return {static_cast<float>(length), up_row, down_row};
}

template <std::size_t Pairs>
SmoSummary run_smo_with_pairs(WorkingSet& set, FunctionRef<const float*(std::size_t)> make_row,
                              double tolerance, std::size_t max_steps) {
  // The rows of a large set come from main memory. Where a pass is much faster than that, prefetching a
  // single row in full keeps more loads in flight.
  constexpr std::size_t per_line = 16;
  const std::size_t fetched = Pairs == 1 && lanes == per_line && set.rows.size() > 1000 ? set.rows.size() : 0;
  const auto make_rows = [&](const PairIndices<Pairs>& members) {
    for (const std::size_t member : members) {
      if (set.rows[member] == nullptr) set.rows[member] = make_row(member);
      for (std::size_t at = 0; at < fetched; at += per_line) __builtin_prefetch(set.rows[member] + at, 0, 2);
    }
  };
  std::array<PairStep, Pairs> last;
  last.fill({0, set.diagonal.data(), set.diagonal.data()});
  double slopes = 0;
  double changes = 0;
  for (std::size_t steps = 0;; steps += Pairs) {
    const PairIndices<Pairs> up_indices = update_and_select_up(set, last);
    make_rows(up_indices);
    const PairIndices<Pairs> down_indices = select_down_indices(set, up_indices);
    const float up_slope = set.get_up_slope(up_indices[0]);
    // The gap is at least the first pair's slope, so it is seldom needed.
    if (!(up_slope - set.get_down_slope(down_indices[0]) > tolerance) || steps >= max_steps) {
      const float down_slope = compute_min_down_slope(set);
      if (!(up_slope - down_slope > tolerance) || steps >= max_steps)
        return {steps, slopes > 0 ? changes / slopes : 0, count_violators(set, up_slope, down_slope)};
    }
    make_rows(down_indices);
    for (std::size_t i = 0; i < Pairs; ++i) {
      const float slope = set.get_up_slope(up_indices[i]) - set.get_down_slope(down_indices[i]);
      const float slope_decrease =
          compute_slope_decrease(std::span(last).first(i), up_indices[i], down_indices[i]);
      last[i] = take_step(set, up_indices[i], down_indices[i], slope - slope_decrease);
      if (i > 0 && slope > 0) {
        slopes += slope;
        changes += std::abs(slope_decrease);
      }
    }
  }
}

SmoSummary run_smo_simd(WorkingSet& set, FunctionRef<const float*(std::size_t)> make_row, double tolerance,
                        std::size_t max_steps) {
  // Each lane supplies one member to increase.
  constexpr std::size_t pairs = std::min<std::size_t>(4, lanes);
  return set.use_multiple_pairs ? run_smo_with_pairs<pairs>(set, make_row, tolerance, max_steps)
                                : run_smo_with_pairs<1>(set, make_row, tolerance, max_steps);
}

}  // namespace
}  // namespace foldwise::svm::HWY_NAMESPACE::inline working_set_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::svm {

HWY_EXPORT(run_smo_simd);

SmoSummary run_smo(WorkingSet& set, FunctionRef<const float*(std::size_t)> make_row, double tolerance,
                   std::size_t max_steps) {
  return HWY_DYNAMIC_DISPATCH(run_smo_simd)(set, make_row, tolerance, max_steps);
}

}  // namespace foldwise::svm
#endif
