#pragma once

#include "api/preparation/preparation.h"
#include "diagnostics/leaks.h"

namespace foldwise {

// A finding for each leaking column that --keep does not list, with the screening models' score without those
// columns. An exact leak is always reported. An inexact one is omitted if the other columns score nearly as
// well, since the task is then easy without it.
[[nodiscard]] std::vector<Finding> make_leak_findings(const LeakageReport& leaks,
                                                      const CrossValidationProblem& problem,
                                                      const Table& table);

}  // namespace foldwise
