#include "learners/meta/lags/lagged_splits.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/interruption.h"
#include "core/parallel.h"

namespace foldwise {
namespace {

void copy_lag_rows(const AnchoredLags& source, std::size_t first_row, AnchoredLags& destination) {
  std::ranges::copy(source.values.get_values(),
                    destination.values.data() + first_row * destination.values.get_column_count());
  if (!source.offsets.empty()) std::ranges::copy(source.offsets, &destination.offsets[first_row]);
}

}  // namespace

double get_prediction_floor(const Dataset& data, Rows training_rows) {
  return std::ranges::min(gather_elements(data.target, training_rows)) == 0 ? 0 : -INFINITY;
}

LaggedSplits::LaggedSplits(const LagLayout& layout, const Dataset& data, const SplitPlan& plan,
                           bool allows_anchor)
    : layout_(layout), training_ends_(plan.get_split_count()) {
  parallel_for(training_ends_.size(), [&](std::size_t split) {
    training_ends_[split] =
        std::ranges::max(gather_elements(data.inputs.times, plan.get_training_rows(split)));
  });
  group_splits(data, plan, allows_anchor);

  constexpr double max_value_count = 2e7;
  constexpr double max_table_copies = 4;
  double row_count = 0;
  for (const Group& group : groups_) {
    row_count += plan.get_training_size(group.splits.back());
    for (const std::size_t split : group.splits) row_count += plan.get_held_out_rows(split).size();
  }
  const double width =
      data.schema.get_feature_count() + data.schema.get_output_count() * layout.features.size();
  if (row_count * width > max_value_count && row_count > max_table_copies * data.get_row_count()) return;
  parallel_for(groups_.size(), [&](std::size_t index) {
    groups_[index].problem = build_problem(groups_[index], data, plan);
  });
}

void LaggedSplits::group_splits(const Dataset& data, const SplitPlan& plan, bool allows_anchor) {
  std::vector<std::size_t> remaining = make_indices<std::size_t>(plan.get_split_count());
  std::ranges::stable_sort(remaining, {}, [&](std::size_t split) {
    return std::pair(training_ends_[split], plan.get_training_size(split));
  });
  while (!remaining.empty()) {
    const std::vector<Row> rows = plan.get_training_rows(remaining.back());
    std::vector<double> times = gather_elements(data.inputs.times, rows);
    std::ranges::sort(times);
    const auto is_earlier_part = [&](std::size_t split) {
      const std::size_t count = std::ranges::upper_bound(times, training_ends_[split]) - times.begin();
      return count == plan.get_training_size(split) &&
             std::ranges::includes(rows, plan.get_training_rows(split));
    };
    const bool has_anchors = allows_anchor && !data.is_classification();
    const Matrix values =
        has_anchors ? compute_lag_values(layout_, TargetHistory(data, rows), data.inputs, rows) : Matrix();
    std::map<std::optional<std::size_t>, std::vector<std::size_t>> splits_by_anchor;
    std::vector<std::size_t> others;
    for (const std::size_t split : remaining) {
      check_interruption();
      if (!is_earlier_part(split)) {
        others.push_back(split);
        continue;
      }
      const auto anchor =
          has_anchors ? choose_anchor(layout_, values, data, rows, training_ends_[split]) : std::nullopt;
      splits_by_anchor[anchor].push_back(split);
    }
    for (auto& [anchor, splits] : splits_by_anchor) groups_.push_back({std::move(splits), anchor});
    remaining = std::move(others);
  }
}

std::shared_ptr<const LaggedProblem> LaggedSplits::build_problem(const Group& group, const Dataset& data,
                                                                 const SplitPlan& plan) const {
  if (group.problem) return group.problem;
  const auto split_count = static_cast<std::uint32_t>(group.splits.size());
  std::vector<Row> rows = plan.get_training_rows(group.splits.back());
  // Block i has the training rows that split i adds, and block split_count + i its held-out rows.
  Labels blocks{.count = 2 * group.splits.size()};
  for (const Row row : rows) {
    const auto first_split = std::ranges::lower_bound(
        group.splits, data.inputs.times[row], {}, [&](std::size_t split) { return training_ends_[split]; });
    blocks.by_row.push_back(first_split - group.splits.begin());
  }
  std::vector<std::size_t> first_held_out_rows;
  for (std::uint32_t i = 0; i < split_count; ++i) {
    first_held_out_rows.push_back(rows.size());
    rows.append_range(plan.get_held_out_rows(group.splits[i]));
    blocks.by_row.resize(rows.size(), split_count + i);
  }

  AnchoredLags lags{Matrix(rows.size(), data.schema.get_output_count() * layout_.features.size() + 1),
                    std::vector<double>(group.anchor ? rows.size() : 0)};
  std::vector<double> floors(split_count);
  parallel_for(split_count, [&](std::size_t i) {
    const std::vector<Row> training_rows = plan.get_training_rows(group.splits[i]);
    const LagEncoder encoder(layout_, TargetHistory(data, training_rows), group.anchor);
    copy_lag_rows(encoder.encode_rows(data.inputs, plan.get_held_out_rows(group.splits[i])),
                  first_held_out_rows[i], lags);
    if (i + 1 == split_count) copy_lag_rows(encoder.encode_rows(data.inputs, training_rows), 0, lags);
    floors[i] = get_prediction_floor(data, training_rows);
  });

  SplitPlan lagged_plan(PlanKind::time,
                        {gather_elements(plan.get_clusters().by_row, rows), plan.get_clusters().count});
  lagged_plan.add_partition(blocks);
  for (std::uint32_t i = 0; i < split_count; ++i)
    lagged_plan.add_split(std::array{BlockRange{0, i + 1}}, {split_count + i, split_count + i + 1});
  Dataset lagged_data = make_lagged_dataset(layout_, data, rows, lags);
  return std::make_shared<const LaggedProblem>(std::move(lagged_data), std::move(lagged_plan),
                                               std::move(rows), std::move(lags.offsets), std::move(floors));
}

}  // namespace foldwise
