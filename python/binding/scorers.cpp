#include "scorers.h"

#include <deque>

#include "callbacks.h"
#include "metrics/cluster_scores.h"

namespace foldwise::python {
namespace {

std::optional<Task> parse_task(nb::handle source) {
  const auto classifies = nb::cast<std::optional<bool>>(source.attr("classifies"));
  if (!classifies) return std::nullopt;
  return *classifies ? Task::classification : Task::regression;
}

MetricRange parse_metric_range(nb::handle source) {
  const auto range = nb::cast<std::string>(source.attr("range"));
  if (range == "proportion") return MetricRange::proportion;
  if (range == "positive") return MetricRange::positive;
  return range == "at_most_one" ? MetricRange::at_most_one : MetricRange::unknown;
}

class PythonMetric final : public CustomMetric {
 public:
  explicit PythonMetric(nb::handle source)
      : source_(share_object(source)),
        name_(nb::cast<std::string>(source.attr("name"))),
        takes_margins_(nb::cast<bool>(source.attr("takes_margins"))),
        takes_any_output_(nb::cast<bool>(source.attr("takes_any_output"))),
        metric_(make_custom_metric(name_, parse_task(source), nb::cast<int>(source.attr("sign")) > 0,
                                   parse_metric_range(source), *this)) {}

  [[nodiscard]] const Metric& get_metric() const { return metric_; }

  [[nodiscard]] bool supports_output(const MetricContext& metric_context) const override {
    return metric_context.has_probabilities || takes_any_output_ ||
           (takes_margins_ && metric_context.class_count == 2);
  }

  [[nodiscard]] double compute_score(const MetricContext& metric_context,
                                     const LabeledPredictions& rows) const override {
    const std::size_t count = rows.targets.size();
    std::vector<std::uint32_t> labels(metric_context.class_count > 0 ? count : 0);
    for (std::size_t i = 0; i < labels.size(); ++i)
      labels[i] = metric_context.predict_label(rows.predictions + i * metric_context.get_output_count());
    double value = missing;
    // BLAS stays single-threaded, because other splits are being fitted concurrently.
    run_with_gil([&] {
      value = nb::cast<double>(source_->attr("score")(
          to_array(rows.targets), to_array(rows.weights),
          to_array(
              std::vector(rows.predictions, rows.predictions + count * metric_context.get_output_count()),
              count),
          to_array(std::move(labels)), metric_context.has_probabilities));
    });
    return value;
  }

 private:
  SharedPyObject source_;
  std::string name_;
  bool takes_margins_;
  bool takes_any_output_;
  Metric metric_;
};

// One of the engine's metrics, on the predictions that source.get_predictions() gives unless that is None.
// It lets a secondary metric read another response method of an external estimator than the primary one.
class SecondaryMetric final : public CustomMetric {
 public:
  explicit SecondaryMetric(nb::handle source)
      : source_(share_object(source)),
        inner_(find_metric(nb::cast<std::string>(source.attr("name")))),
        metric_(make_custom_metric(inner_.name, inner_.task, inner_.higher_is_better, inner_.range, *this)) {}

  [[nodiscard]] const Metric& get_metric() const { return metric_; }

  [[nodiscard]] bool supports_output(const MetricContext& metric_context) const override {
    return inner_.supports_output(metric_context);
  }

  [[nodiscard]] double compute_score(const MetricContext& metric_context,
                                     const LabeledPredictions& rows) const override {
    std::vector<double> predictions;
    run_with_gil([&] {
      const nb::object values = source_->attr("get_predictions")();
      if (!values.is_none()) predictions = to_vector(nb::cast<Vector<double>>(values));
    });
    if (predictions.size() != rows.targets.size() * metric_context.get_output_count())
      return compute_score_on_rows({&inner_, metric_context}, rows);
    return compute_score_on_rows({&inner_, metric_context}, {rows.targets, rows.weights, predictions.data()});
  }

 private:
  SharedPyObject source_;
  const Metric& inner_;
  Metric metric_;
};

}  // namespace

decltype(ExtensionHooks::find_metric) make_metric_finder(nb::handle find) {
  return [find = share_object(find), scores = std::make_shared<std::deque<PythonMetric>>(),
          secondary_scores = std::make_shared<std::deque<SecondaryMetric>>()](
             std::string_view name, const Schema& schema) -> const Metric& {
    const Metric* metric = nullptr;
    run_with_gil([&] {
      const nb::object found = (*find)(name, schema.classes, schema.positive_class);
      if (nb::isinstance<nb::str>(found)) {
        metric = &find_metric(nb::cast<std::string>(found));
      } else if (nb::hasattr(found, "get_predictions")) {
        metric = &secondary_scores->emplace_back(found).get_metric();
      } else {
        metric = &scores->emplace_back(found).get_metric();
      }
    });
    return *metric;
  };
}

nb::object sum_confusion(const Vector<double>& truth, const Vector<std::uint32_t>& labels,
                         const Vector<double>& weights, std::size_t class_count) {
  const MetricContext metric_context{.class_count = class_count};
  std::vector<double> predictions(labels.size() * metric_context.get_output_count(), 0.0);
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (class_count == 2) {
      predictions[row] = labels(row);
    } else {
      predictions[row * class_count + labels(row)] = 1;
    }
  }
  std::vector<double> sums(get_statistic_width(MetricStatistic::confusion, metric_context));
  compute_statistic_sums(MetricStatistic::confusion, metric_context,
                         {{truth.data(), truth.size()}, {weights.data(), weights.size()}, predictions.data()},
                         sums);
  return to_array(std::move(sums));
}

}  // namespace foldwise::python
