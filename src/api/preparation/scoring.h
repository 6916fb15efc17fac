// The metrics of a run, and the settings that they are computed with.
#pragma once

#include <string_view>

#include "data/dataset.h"
#include "foldwise/options.h"
#include "model_selection/score_accumulator.h"

namespace foldwise {

// A built-in metric, or one that `options.hooks` defines. Throws InputError for an unknown name.
[[nodiscard]] const Metric& resolve_metric(std::string_view name, const Options& options,
                                           const Schema& schema);

// The metrics that were requested, or the default one. Throws InputError for one that does not suit the
// target.
[[nodiscard]] Scoring choose_scoring(const Dataset& data, const Options& options);

// Whether it scores predicted classes.
[[nodiscard]] inline bool depends_on_threshold(const Metric& metric) {
  return metric.statistic == MetricStatistic::confusion ||
         metric.statistic == MetricStatistic::misclassification;
}

}  // namespace foldwise
