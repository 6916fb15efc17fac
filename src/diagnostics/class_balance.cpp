#include "diagnostics/class_balance.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/string_format.h"
#include "diagnostics/levels.h"

namespace foldwise {
namespace {

constexpr double imbalance_ratio = 9;

std::optional<Finding> check_imbalance(const Dataset& data, const Metric& metric, bool has_threshold) {
  const std::vector<double> weights = sum_class_weights(data, make_indices(data.get_row_count()));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto [minority, majority] = std::ranges::minmax_element(weights);
  if (*majority <= imbalance_ratio * *minority) return std::nullopt;
  const auto format_class = [&](auto index) {
    return quote_text(data.schema.classes[index - weights.begin()]);
  };
  const bool is_accuracy = metric.statistic == MetricStatistic::misclassification;
  if (!is_accuracy && (has_threshold || weights.size() > 2)) return std::nullopt;
  const std::string advice =
      is_accuracy
          ? "--metric balanced_accuracy counts every class alike."
          : fmt::format("Models are scored by {}; to predict {} more often, use --threshold or --cost.",
                        metric.name, format_class(minority));
  return Finding{
      .kind = "imbalance",
      .column = data.schema.target,
      .message = fmt::format("{} is only {}% of the rows, and always saying {} has accuracy {}. {}",
                             format_class(minority), format_significant(100 * *minority / total, 2),
                             format_class(majority), format_significant(*majority / total), advice),
      .figures = {{"smallest_share", *minority / total}, {"largest_share", *majority / total}}};
}

std::optional<Finding> check_rare_classes(const Dataset& data) {
  const std::vector<std::string>& classes = data.schema.classes;
  const std::vector<double> sizes =
      count_rows_per_label({{data.target.begin(), data.target.end()}, classes.size()});
  // In a tiny table every class is small, and only one well below the mean class size is rare.
  const double min_class_size = std::clamp(0.5 * data.get_row_count() / classes.size(), 3.0, 10.0);
  std::vector<std::string> rare;
  for (std::size_t label = 0; label < classes.size(); ++label) {
    if (sizes[label] < min_class_size)
      rare.push_back(fmt::format("{} ({})", quote_text(classes[label]), format_count(sizes[label], "row")));
  }
  if (rare.empty()) return std::nullopt;
  return Finding{
      .kind = "rare_class",
      .column = data.schema.target,
      .message = fmt::format("Too few rows to learn or score {} {}. Gather more, or merge classes.",
                             rare.size() == 1 ? "the class" : "the classes", format_list(rare, "and", 5)),
      .figures = {{"classes", rare.size()}, {"fewest_rows", std::ranges::min(sizes)}}};
}

}  // namespace

std::vector<Finding> check_class_balance(const Dataset& data, const Metric& metric, bool has_threshold) {
  std::vector<Finding> findings;
  for (const std::optional<Finding>& finding :
       {check_imbalance(data, metric, has_threshold), check_rare_classes(data)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace foldwise
