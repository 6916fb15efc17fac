#include "diagnostics/exact_function.h"

#include <algorithm>
#include <cmath>

#include "core/sorting.h"
#include "diagnostics/levels.h"
#include "diagnostics/resolution.h"

namespace foldwise {
namespace {

constexpr std::size_t min_row_count = 20;
// Of the variance of the target's ranks. It allows for a column that was rounded.
constexpr double max_unexplained_fraction = 1e-3;

// The arguments of the next three functions are sorted by the column's value.

bool is_monotone(const std::vector<double>& targets) {
  const Labels labels = label_by_value(targets);
  std::vector<double> ranks(labels.by_row.begin(), labels.by_row.end());
  standardize_values(ranks);
  double squared_rises = 0;
  double squared_falls = 0;
  for (std::size_t index = 1; index < ranks.size(); ++index) {
    const double step = ranks[index] - ranks[index - 1];
    (step > 0 ? squared_rises : squared_falls) += step * step;
  }
  return labels.count > 2 &&
         std::min(squared_rises, squared_falls) <= max_unexplained_fraction * ranks.size();
}

bool has_one_target_per_value(std::span<const double> values, std::span<const double> targets) {
  for (std::size_t index = 1; index < values.size(); ++index) {
    if (values[index] == values[index - 1] && targets[index] != targets[index - 1]) return false;
  }
  return true;
}

// Whether each class is one interval of `values`, with no margin between it and the next.
bool is_thresholded(const std::vector<double>& values, const std::vector<double>& targets) {
  std::vector<std::size_t> starts = {0};
  for (std::size_t index = 1; index < targets.size(); ++index) {
    if (targets[index] != targets[index - 1]) starts.push_back(index);
  }
  if (starts.size() < 2 || starts.size() != label_by_value(targets).count) return false;
  starts.push_back(targets.size());

  // Rows are about as dense at a threshold as inside the classes. Between clusters they are much sparser.
  constexpr double max_width_ratio = 1.7;
  const double resolution = estimate_resolution(values);
  for (std::size_t index = 1; index + 1 < starts.size(); ++index) {
    const std::size_t first = starts[index - 1];
    const std::size_t boundary = starts[index];
    const std::size_t last = starts[index + 1];
    // A column that is constant in one class, such as a refund of zero, was filled in after the outcome.
    if (values[first] == values[boundary - 1] || values[boundary] == values[last - 1]) continue;
    const std::size_t radius = std::max<std::size_t>(1, std::min(boundary - first, last - boundary) / 4);
    const auto get_width = [&](std::size_t centre) {
      return values[centre + radius - 1] - values[centre - radius];
    };
    const double class_width = std::max(get_width((first + boundary) / 2), get_width((boundary + last) / 2));
    if (get_width(boundary) > max_width_ratio * class_width + resolution) return false;
  }
  return true;
}

}  // namespace

bool is_exact_function(std::span<const double> values, bool is_category, std::span<const double> targets,
                       Task task) {
  std::vector<Row> rows = make_indices(values.size());
  std::erase_if(rows, [&](Row row) { return std::isnan(values[row]); });
  if (rows.size() < std::max(min_row_count, values.size() / 2)) return false;
  rows = gather_elements(rows, argsort(gather_elements(values, rows)));
  const std::vector<double> sorted_values = gather_elements(values, rows);
  const std::vector<double> sorted_targets = gather_elements(targets, rows);
  if (!is_category && task == Task::regression) return is_monotone(sorted_targets);
  if (!has_one_target_per_value(sorted_values, sorted_targets)) return false;
  const bool is_relabelling = label_by_value(sorted_values).count == label_by_value(sorted_targets).count;
  return is_category || (is_relabelling && sorted_values.front() < sorted_values.back()) ||
         is_thresholded(sorted_values, sorted_targets);
}

}  // namespace foldwise
