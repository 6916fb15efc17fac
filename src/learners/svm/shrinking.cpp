#include "learners/svm/shrinking.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "learners/svm/active_set.h"
#include "learners/svm/row_arithmetic.h"
#include "learners/svm/working_set.h"

namespace foldwise::svm {
namespace {

WorkingSet make_working_set(const DualState& state, Rows members, double bias,
                            std::span<const float> diagonal) {
  const std::size_t padded = round_up_to_panels(members.size());
  constexpr auto blocked_offset = static_cast<float>(DualCoefficient::blocked_offset);
  WorkingSet set{.coefficients = gather_elements(state.coefficients, members),
                 .epsilon = state.epsilon,
                 .residuals = Buffer<float>(padded, 0.0F),
                 .up_offsets = Buffer<float>(padded, -blocked_offset),
                 .down_offsets = Buffer<float>(padded, blocked_offset),
                 .diagonal = Buffer<float>(padded, 0.0F)};
  for (std::size_t i = 0; i < members.size(); ++i) {
    const double residual = state.residuals[members[i]] - bias;
    set.shifts.push_back(-std::copysign(set.epsilon, residual));
    set.residuals[i] = residual + set.shifts[i];
    set.set_offsets(i);
    set.diagonal[i] = diagonal[members[i]];
  }
  return set;
}

// Tracks the SMO steps of one solve, to decide when to switch to the active-set method.
class ConvergenceMonitor {
 public:
  explicit ConvergenceMonitor(std::size_t points) : point_count_(points) {}

  void record_steps(const WorkingSet& set, SmoSummary summary) {
    steps_ += static_cast<double>(summary.steps);
    estimated_ns_ += static_cast<double>(summary.steps) * (50 + 0.2 * static_cast<double>(set.rows.size()));
    violator_count_ = summary.violator_count;
    if (estimated_ns_ < next_check_ns_) return;
    is_stalled_ = estimated_ns_ > estimate_active_set_cost(set.coefficients, violator_count_, point_count_);
    // Exponential backoff, in case the active-set method does not finish the solve.
    next_check_ns_ = (is_stalled_ ? 2 : 1.2) * estimated_ns_;
  }

  // Over-relaxation speeds up convergence once steps revisit the same coefficients.
  [[nodiscard]] double get_relaxation_factor() const {
    return 1 + 0.6 * std::min(1.0, steps_ / static_cast<double>(6 * violator_count_ + 100));
  }
  // Whether the SMO steps have cost as much as `run_active_set` would.
  [[nodiscard]] bool is_stalled() const { return is_stalled_; }
  void clear_stall() { is_stalled_ = false; }

 private:
  std::size_t point_count_;
  std::size_t violator_count_ = 0;
  double steps_ = 0;
  // Estimated from the sizes: a clock would make results nondeterministic.
  double estimated_ns_ = 0;
  double next_check_ns_ = 0;
  bool is_stalled_ = false;
};

// The active coefficients of a round, and a buffer for their kernel matrix.
class ShrunkKernelCache {
 public:
  ShrunkKernelCache(KernelRowCache& kernel, std::size_t points, Workspace& workspace)
      : kernel_(kernel),
        point_count_(points),
        scratch_(workspace, points / 2 * round_up_to_panels(points / 2)) {}

  [[nodiscard]] Rows get_active_indices() const { return Rows(indices_).first(rows_.size()); }
  [[nodiscard]] bool has_all_points() const { return rows_.size() == point_count_; }
  // The rows that earlier rounds copied, and null for the rest.
  [[nodiscard]] const std::vector<const float*>& get_cached_rows() const { return rows_; }

  // Activates the ascending `violators`, and other points where that avoids copying rows.
  void include_violators(std::vector<Row> violators) {
    if (violators.size() >= 0.8 * rows_.size() && std::ranges::includes(get_active_indices(), violators))
      return;
    indices_ = violators.size() > point_count_ / 2 ? make_indices(point_count_) : std::move(violators);
    rows_.assign(indices_.size(), nullptr);
    indices_.resize(round_up_to_panels(indices_.size()), 0);
    next_ = scratch_.data();
  }

  const float* make_row(std::size_t member) {
    const float* const row = kernel_.get_row(indices_[member]);
    if (has_all_points()) return row;
    gather_values(row, indices_, next_);
    return rows_[member] = std::exchange(next_, next_ + indices_.size());
  }

 private:
  KernelRowCache& kernel_;
  std::size_t point_count_;
  Workspace::ScratchBuffer scratch_;
  float* next_ = nullptr;
  // The active indices, padded to whole panels.
  std::vector<Row> indices_;
  std::vector<const float*> rows_;
};

// Runs SMO until it reaches `gap` or stalls, or a much smaller working set would suffice and the cost of
// building `set` is amortized.
std::size_t run_smo_until(WorkingSet& set, ShrunkKernelCache& subset, double gap, ConvergenceMonitor& monitor,
                          const FitContext& context) {
  constexpr std::size_t check_interval = 128;
  constexpr std::size_t max_steps = 100'000;
  // Beyond this, pairs that are chosen together take over twice the steps.
  constexpr double max_interference = 0.4;
  const auto make_row = [&](std::size_t member) { return subset.make_row(member); };
  set.use_multiple_pairs = set.rows.size() >= 500;
  double interference = 0;
  std::size_t steps = 0;
  while (true) {
    context.check_interrupt();
    const SmoSummary summary = run_smo(set, make_row, gap, check_interval);
    steps += summary.steps;
    monitor.record_steps(set, summary);
    set.relaxation_factor = monitor.get_relaxation_factor();
    interference = std::lerp(interference, summary.interference, 0.3);
    if (interference > max_interference) set.use_multiple_pairs = false;
    const bool should_shrink =
        summary.violator_count < 0.45 * set.rows.size() && steps >= summary.violator_count;
    if (summary.steps < check_interval || monitor.is_stalled() || should_shrink || steps >= max_steps)
      return steps;
  }
}

std::size_t run_round(DualState& state, KernelRowCache& kernel, SlopeBounds slopes, StoppingCriteria criteria,
                      ShrunkKernelCache& subset, ConvergenceMonitor& monitor, const FitContext& context) {
  subset.include_violators(state.find_violators(slopes, state.coefficients.size()));
  WorkingSet set =
      make_working_set(state, subset.get_active_indices(), slopes.get_bias(), kernel.get_diagonal());
  set.rows = subset.get_cached_rows();
  // The slopes of inactive coefficients drift meanwhile, so a tighter tolerance is wasted. With all points
  // active, single precision is the limit.
  const double gap = std::max(0.8 * criteria.gap, (subset.has_all_points() ? 1e-5 : 0.01) * slopes.get_gap());
  const std::size_t steps = run_smo_until(set, subset, gap, monitor, context);

  const CoefficientChanges changes = state.update_coefficients(subset.get_active_indices(), set.coefficients);
  std::vector<const float*> rows;
  rows.reserve(changes.indices.size());
  for (const Row index : changes.indices) rows.push_back(kernel.get_row(index));
  subtract_rows(rows, changes.deltas, state.residuals);
  return steps;
}

}  // namespace

std::size_t run_rounds(DualState& state, KernelRowCache& kernel, StoppingCriteria criteria,
                       Workspace& workspace, const FitContext& context) {
  ShrunkKernelCache subset(kernel, state.coefficients.size(), workspace);
  std::size_t steps = 0;
  ConvergenceMonitor monitor(state.coefficients.size());
  for (SlopeBounds slopes = state.compute_slope_bounds();
       slopes.get_gap() > criteria.gap && steps < criteria.max_steps; slopes = state.compute_slope_bounds()) {
    const std::size_t step_count = run_round(state, kernel, slopes, criteria, subset, monitor, context);
    if (step_count == 0) break;
    steps += step_count;
    if (monitor.is_stalled()) steps += run_active_set(state, kernel, criteria.gap, context);
    monitor.clear_stall();
  }
  return steps;
}

}  // namespace foldwise::svm
