#include "api/selection/cross_fit_folds.h"

#include <algorithm>
#include <cmath>

#include "split/time_span.h"

namespace foldwise {
namespace {

// The number of splits in the first partition, or zero if they cannot serve as the folds.
std::size_t count_cross_fit_splits(const SplitPlan& plan) {
  constexpr std::size_t min_fold_count = 3;
  constexpr std::size_t max_fold_count = 20;
  std::size_t split_count = 0;
  while (split_count < plan.get_split_count() && plan.get_split(split_count).partition == 0) ++split_count;
  return split_count >= min_fold_count && split_count <= max_fold_count ? split_count : 0;
}

// The latest time whose outcomes are known when `fold` starts.
double find_cross_fit_cutoff(const CrossValidationProblem& problem, const Labels& folds, std::uint32_t fold) {
  const std::span<const double> times = problem.dataset.data.inputs.times;
  double start = INFINITY;
  for (std::size_t split = 0; split < problem.plan.get_split_count(); ++split) {
    for (const Row row : problem.plan.get_held_out_rows(split)) {
      if (folds.by_row[row] == fold) start = std::min(start, times[row]);
    }
  }
  double origin = -INFINITY;
  for (const double time : times) {
    if (time < start) origin = std::max(origin, time);
  }
  const std::string& gap = problem.options.splits.gap;
  if (gap.empty() || std::isinf(origin)) return origin;
  return TimeSpan::parse(gap, problem.dataset.has_dates, "--gap").subtract_from(origin);
}

}  // namespace

Labels assign_cross_fit_folds(const CrossValidationProblem& problem) {
  constexpr std::size_t default_fold_count = 10;
  const SplitPlan& plan = problem.plan;
  const std::size_t split_count = count_cross_fit_splits(plan);
  const Labels& clusters = plan.get_clusters();
  Labels folds{clusters.by_row,
               split_count > 0 ? split_count : std::clamp(clusters.count, 1UZ, default_fold_count)};
  for (std::uint32_t& label : folds.by_row) {
    label = problem.dataset.has_time() && label < clusters.count ? label * folds.count / clusters.count
                                                                 : label % folds.count;
  }
  for (std::uint32_t split = 0; split < split_count; ++split) {
    for (const Row row : plan.get_held_out_rows(split)) folds.by_row[row] = split;
  }
  return folds;
}

std::vector<char> find_cross_fit_sources(const CrossValidationProblem& problem, const Labels& folds,
                                         std::uint32_t fold) {
  std::vector<char> is_source(folds.by_row.size(), 0);
  if (problem.dataset.has_time()) {
    const double cutoff = find_cross_fit_cutoff(problem, folds, fold);
    std::ranges::transform(problem.dataset.data.inputs.times, is_source.begin(),
                           [&](double time) { return time <= cutoff; });
  } else if (count_cross_fit_splits(problem.plan) > 0) {
    for (const Row row : problem.plan.get_training_rows(fold)) is_source[row] = 1;
  } else {
    std::ranges::transform(folds.by_row, is_source.begin(),
                           [&](std::uint32_t other) { return other != fold; });
  }
  return is_source;
}

}  // namespace foldwise
