// A table of scores, each drawn with its interval on a common axis.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "metrics/metric.h"
#include "report/html/markup.h"

namespace foldwise::html {

struct IntervalRow {
  // "tr", with any CSS classes.
  std::string_view selector = "tr";
  Markup name;
  // Nothing is drawn for NaN.
  double score = 0;
  std::optional<Interval> interval;
  std::string score_text;
  Markup remark;
};

struct IntervalTableFrame {
  // "table.scores", with any further CSS classes.
  std::string_view selector;
  std::string name_heading;
  std::string remark_heading;
  // Drawn as a vertical line through every row.
  double reference_score = 0;
};

[[nodiscard]] Markup render_interval_table(const IntervalTableFrame& frame, const Metric& metric,
                                           std::span<const IntervalRow> rows);

}  // namespace foldwise::html
