#include "api/preparation/training_overlap.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/string_format.h"

namespace foldwise {

void check_training_overlap(const RowFilter& training_rows, StudyResult& result) {
  const auto [row_count, is_estimate] = training_rows.count_overlap(result.problem->dataset.data);
  if (row_count == 0) return;
  const std::string rows =
      row_count == result.get_row_count()
          ? "all of these rows"
          : fmt::format("{}{} of these {} rows", is_estimate ? "about " : "", format_with_commas(row_count),
                        format_with_commas(result.get_row_count()));
  result.plan.reason = "The model was trained on " + rows + ".";
  result.diagnostics.findings.push_back(
      {.kind = "duplicates",
       .message = fmt::format("The model was trained on {}, so this score is likely to be too good. Test on "
                              "rows that were not in the training table.",
                              rows),
       .serious = true,
       .figures = {{"copies", row_count}}});
}

bool has_duplicate_rows(const StudyResult& result) {
  return std::ranges::contains(result.diagnostics.findings, "duplicates", &Finding::kind);
}

}  // namespace foldwise
