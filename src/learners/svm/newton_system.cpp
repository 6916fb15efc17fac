#include "learners/svm/newton_system.h"

#include <algorithm>
#include <utility>

#include "core/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/svm/newton_system.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::svm::HWY_NAMESPACE::inline newton_system_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr std::size_t block = NewtonSystem::block;
using Doubles = hn::CappedTag<double, block>;
constexpr std::size_t lanes = hn::MaxLanes(Doubles());

void substitute_forward(ConstMatrixView upper, double* values) {
  const Doubles tag;
  for (std::size_t first = 0; first < upper.get_row_count(); first += block) {
    double solved[block];
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < block; ++i) {
      solved[i] = values[first + i];
      for (std::size_t j = 0; j < i; ++j) solved[i] -= upper(first + j, first + i) * solved[j];
    }
    std::copy_n(solved, block, values + first);
    for (std::size_t at = first + block; at < upper.get_row_count(); at += lanes) {
      auto rest = hn::Load(tag, values + at);
      for (std::size_t i = 0; i < block; ++i)
        rest = hn::NegMulAdd(hn::Set(tag, solved[i]), hn::Load(tag, &upper(first + i, at)), rest);
      hn::Store(rest, tag, values + at);
    }
  }
}

void substitute_backward(ConstMatrixView upper, double* values) {
  const Doubles tag;
  for (std::size_t end = upper.get_row_count(); end > 0; end -= block) {
    const std::size_t first = end - block;
    hn::Vec<Doubles> sums[block];
    for (auto& sum : sums) sum = hn::Zero(tag);
    // The values that were solved last are needed last.
    for (std::size_t at = upper.get_row_count() - lanes; at >= end; at -= lanes) {
      for (std::size_t i = 0; i < block; ++i)
        sums[i] = hn::MulAdd(hn::Load(tag, &upper(first + i, at)), hn::Load(tag, values + at), sums[i]);
    }
    double solved[block];
    HWY_UNROLL(8)
    for (std::size_t back = 1; back <= block; ++back) {
      const std::size_t i = block - back;
      solved[i] = values[first + i] - hn::GetLane(hn::SumOfLanes(tag, sums[i]));
      for (std::size_t j = block - 1; j > i; --j) solved[i] -= upper(first + i, first + j) * solved[j];
    }
    std::copy_n(solved, block, values + first);
  }
}

// One row of a rank-one update. Both vectors are zero before `first`.
void update_row(std::span<double> row, std::size_t first, double gain, double* rest) {
  const Doubles tag;
  const auto lead = hn::Set(tag, rest[first]);
  for (std::size_t at = first / lanes * lanes; at < row.size(); at += lanes) {
    const auto elements = hn::Load(tag, &row[at]);
    const auto left = hn::NegMulAdd(lead, elements, hn::Load(tag, rest + at));
    hn::Store(left, tag, rest + at);
    hn::Store(hn::MulAdd(hn::Set(tag, gain), left, elements), tag, &row[at]);
  }
}

}  // namespace
}  // namespace foldwise::svm::HWY_NAMESPACE::inline newton_system_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::svm {

HWY_EXPORT(substitute_forward);
HWY_EXPORT(substitute_backward);
HWY_EXPORT(update_row);

// A row length of an odd number of blocks avoids cache set conflicts.
NewtonSystem::NewtonSystem(std::size_t max_slots)
    : work_((divide_round_up(max_slots, block) | 1) * block), upper_(work_.size(), work_.size()) {}

MatrixView NewtonSystem::get_used_block() {
  const std::size_t size = divide_round_up(pivots_.size(), block) * block;
  return upper_.as_view().slice_rows(0, size).slice_columns(0, size);
}

void NewtonSystem::solve_lower(std::span<const double> values) {
  std::fill(std::ranges::copy(values, work_.begin()).out, work_.begin() + get_used_block().get_row_count(),
            0.0);
  HWY_DYNAMIC_DISPATCH(substitute_forward)(get_used_block(), work_.data());
}

bool NewtonSystem::add(std::span<const double> column, double diagonal, double min_pivot) {
  const std::size_t slot = pivots_.size();
  solve_lower(column);
  double pivot = diagonal;
  double ones_entry = 1;
  for (std::size_t i = 0; i < slot; ++i) {
    ones_entry -= work_[i] * ones_[i];
    const double element = work_[i] / pivots_[i];
    pivot -= std::exchange(work_[i], element) * element;
  }
  if (!(pivot >= min_pivot)) return false;
  if (slot % block == 0) {
    for (std::size_t i = 0; i < slot + block; ++i) std::fill_n(&upper_(i, slot), block, 0.0);
  }
  for (std::size_t i = 0; i < slot; ++i) upper_(i, slot) = work_[i];
  upper_(slot, slot) = 1;
  pivots_.push_back(pivot);
  ones_.push_back(ones_entry / pivot);
  slopes_.push_back(0);
  return true;
}

void NewtonSystem::remove(std::size_t slot) {
  const MatrixView upper = get_used_block();
  const std::span<double> row = upper.get_row(slot).subspan(slot + 1);
  std::ranges::copy(row, std::fill_n(work_.begin(), slot + 1, 0.0));
  std::ranges::fill(row, 0.0);
  for (std::size_t i = 0; i < slot; ++i) upper(i, slot) = 0;
  double weight = pivots_[slot];
  double ones_entry = std::exchange(ones_[slot], 0);
  double slope = std::exchange(slopes_[slot], 0);
  for (std::size_t i = slot + 1; i < pivots_.size(); ++i) {
    const double lead = work_[i];
    if (lead == 0) continue;
    const double before = std::exchange(pivots_[i], pivots_[i] + weight * lead * lead);
    const double fraction = weight / pivots_[i];
    weight = fraction * before;
    ones_[i] += fraction * lead * (ones_entry -= lead * ones_[i]);
    slopes_[i] += fraction * lead * (slope -= lead * slopes_[i]);
    HWY_DYNAMIC_DISPATCH(update_row)(upper.get_row(i), i, fraction * lead, work_.data());
  }
}

void NewtonSystem::set_slopes(std::span<const double> slopes) {
  solve_lower(slopes);
  for (std::size_t i = 0; i < slopes_.size(); ++i) slopes_[i] = work_[i] / pivots_[i];
}

std::span<double> NewtonSystem::compute_step() {
  double sum = 0;
  double sum_for_ones = 0;
  for (std::size_t i = 0; i < pivots_.size(); ++i) {
    sum += pivots_[i] * ones_[i] * slopes_[i];
    sum_for_ones += pivots_[i] * ones_[i] * ones_[i];
  }
  const double bias = sum / sum_for_ones;
  for (std::size_t i = 0; i < pivots_.size(); ++i) slopes_[i] -= bias * ones_[i];
  std::fill(std::ranges::copy(slopes_, work_.begin()).out, work_.begin() + get_used_block().get_row_count(),
            0.0);
  HWY_DYNAMIC_DISPATCH(substitute_backward)(get_used_block(), work_.data());
  return std::span(work_).first(pivots_.size());
}

void NewtonSystem::apply_step_fraction(double fraction) {
  for (double& slope : slopes_) slope *= 1 - fraction;
}

}  // namespace foldwise::svm
#endif
