// scikit-learn scorers as custom metrics, computed in Python.
#pragma once

#include "binding.h"

namespace foldwise::python {

// For ExtensionHooks::find_metric. find(name, classes, positive) returns the name of a built-in metric, a
// foldwise._sklearn.metrics.SecondaryMetric, or a foldwise._sklearn.scorers.SklearnScorerAdapter.
[[nodiscard]] decltype(ExtensionHooks::find_metric) make_metric_finder(nb::handle find);

// The sums of MetricStatistic::confusion for predicted class indices.
[[nodiscard]] nb::object sum_confusion(const Vector<double>& truth, const Vector<std::uint32_t>& labels,
                                       const Vector<double>& weights, std::size_t class_count);

}  // namespace foldwise::python
