// Custom splits, learner wrappers and metrics that an embedding program supplies.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "learners/learner.h"
#include "metrics/metric.h"
#include "split/explicit_plan.h"

namespace foldwise {

struct ExtensionHooks {
  // Maps `splits` to indices into `table_rows`. A split left without training or held-out rows is omitted.
  [[nodiscard]] SplitPlan make_split_plan(Rows table_rows, Labels clusters) const;

  // Row indices refer to the table. If there are any, they replace the folds of the fold column.
  std::vector<ExplicitSplit> splits;
  // If set, applied to each learner of the search plan, for example to run its sweeps on other machines.
  std::function<std::shared_ptr<const Learner>(std::shared_ptr<const Learner>)> wrap_learner;
  // If set, resolves each name in Options::metrics. The first call, for task inference, has a schema without
  // classes.
  std::function<const Metric&(std::string_view name, const Schema& schema)> find_metric;
};

}  // namespace foldwise
