// Detects group columns, whose levels each identify one patient, user or device.
//
// The held-out residuals of a group are correlated. So are those of an ordinary category, such as a region,
// so a group must also resemble repeated measurements: its rows are contiguous in the file, or other columns
// distinguish it. A numeric column must behave as a code: a repeated quantity, such as an engine size, is
// recognised by its name or by a trend along its values.
#pragma once

#include "diagnostics/levels.h"

namespace foldwise {

struct GroupEvidence {
  Evidence evidence = Evidence::none;
  // The intraclass correlation of held-out residuals.
  double correlation = 0;
};

[[nodiscard]] bool is_named_like_group(const Column& column);

[[nodiscard]] GroupEvidence assess_grouping(const Column& column, const LevelSample& sample,
                                            const DiagnosticModel& diagnostic_model);

// Whether each level's rows are contiguous, or nearly so.
[[nodiscard]] bool is_contiguous(const Labels& levels);

}  // namespace foldwise
