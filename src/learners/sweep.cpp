#include "learners/sweep.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/random.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

// Samples one row from each of `count` equal intervals, which avoids aliasing with a periodic row order.
std::vector<Row> sample_rows_evenly(std::vector<Row> rows, std::size_t count, std::size_t split) {
  if (rows.size() <= count) return rows;
  Random random(0, "training sample", {split});
  std::vector<Row> sampled_rows(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i * rows.size() / count;
    sampled_rows[i] = rows[first + random.draw_below((i + 1) * rows.size() / count - first)];
  }
  return sampled_rows;
}

}  // namespace

std::vector<PredictionTarget> SweepRequest::get_targets(const SplitPlan& plan, std::size_t split) const {
  const Rows rows = plan.get_held_out_rows(split);
  std::vector<PredictionTarget> targets = {{{rows.begin(), rows.end()}, held_out_sink}};
  if (training_sink != nullptr)
    targets.push_back(
        {sample_rows_evenly(plan.get_training_rows(split), max_training_rows, split), training_sink});
  return targets;
}

void SweepRequest::report_failure(std::size_t candidate, std::string_view cause) const {
  held_out_sink->report_failure(candidate, cause);
  if (training_sink != nullptr) training_sink->report_failure(candidate, cause);
}

void SweepRequest::run_or_report_failure(std::span<const std::size_t> candidate_indices,
                                         FunctionRef<void()> task) const {
  try {
    task();
  } catch (const FitError& error) {
    for (const std::size_t candidate : candidate_indices) report_failure(candidate, error.what());
  }
}

void SweepRequest::emit_predictions(const SplitPlan& plan, std::size_t split,
                                    std::span<const std::size_t> candidate_indices, std::size_t output_count,
                                    FunctionRef<void(Rows, MatrixView)> predict) const {
  if (candidate_indices.empty()) return;
  constexpr std::size_t max_block_values = 1 << 15;
  const std::size_t block_size = std::clamp<std::size_t>(
      max_block_values / (candidate_indices.size() * output_count) / 64 * 64, 128, 1024);
  for (const PredictionTarget& target : get_targets(plan, split)) {
    parallel_for_blocks(target.rows.size(), block_size, [&](std::size_t begin, std::size_t end) {
      const Rows rows = Rows(target.rows).subspan(begin, end - begin);
      Matrix values(candidate_indices.size(), rows.size() * output_count);
      predict(rows, values);
      target.sink->consume({.split = split, .candidates = candidate_indices, .rows = rows, .values = values});
    });
  }
}

}  // namespace foldwise
