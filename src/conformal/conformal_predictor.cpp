#include "conformal/conformal_predictor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/parallel.h"
#include "core/sorting.h"
#include "core/string_format.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

constexpr std::size_t rows_per_task = 4096;

// The probability at which a QuantileTable of `count` values has rank (count + 1) * `probability`.
double correct_for_sample_size(double probability, double count) {
  return probability + (probability - 0.5) / count;
}

// How many independent rows would estimate the mean of `indicators`, which are 0 or 1, as precisely.
double estimate_effective_count(std::span<const double> indicators, std::span<const double> weights,
                                const Labels& clusters) {
  const double total = std::ranges::fold_left(weights, 0.0, std::plus());
  double mean = 0;
  double squared_weights = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    mean += indicators[i] * weights[i] / total;
    squared_weights += std::pow(weights[i] / total, 2);
  }
  std::vector<double> deviations(clusters.count, 0.0);
  for (std::size_t i = 0; i < weights.size(); ++i)
    deviations[clusters.by_row[i]] += (indicators[i] - mean) * weights[i] / total;
  double variance = 0;
  for (const double deviation : deviations) variance += deviation * deviation;
  constexpr double min_variance = 1e-20;
  const double kish_count = 1 / squared_weights;
  return std::max(1.0,
                  variance > min_variance ? std::min(kish_count, mean * (1 - mean) / variance) : kish_count);
}

// A forecast's errors also share whatever happened in their split's period.
double estimate_effective_count(std::span<const double> indicators, std::span<const double> weights,
                                const CalibrationSample& sample) {
  const double count = estimate_effective_count(indicators, weights, sample.clusters);
  if (sample.held_out.lead_times.empty()) return count;
  return std::min(count, estimate_effective_count(indicators, weights, sample.folds));
}

// A leave-one-out prediction of a mean falls as its own target rises, so among nearly equal predictions it
// reveals the residual. A jitter far above that shift, and well below the errors, hides it.
void add_jitter(std::span<const double> residuals, std::span<double> predictions) {
  std::vector<double> errors(residuals.size());
  std::ranges::transform(residuals, errors.begin(), [](double residual) { return std::abs(residual); });
  const auto median = errors.begin() + errors.size() / 2;
  std::ranges::nth_element(errors, median);
  for (std::size_t i = 0; i < predictions.size(); ++i)
    predictions[i] += *median * (std::fmod(i * std::numbers::phi, 1.0) - 0.5);
}

// The bias of a few past periods says little about that of the next, so a forecast's quantiles are symmetric.
QuantileTable fit_score_quantiles(std::vector<double> scores, std::vector<double> weights,
                                  bool is_symmetric) {
  const std::size_t count = scores.size();
  for (std::size_t i = 0; is_symmetric && i < count; ++i) {
    scores.push_back(-scores[i]);
    weights.push_back(weights[i]);
  }
  return QuantileTable::fit(scores, weights);
}

// The class's probability, margin or votes.
double get_class_output(const MetricContext& metric_context, const double* prediction, std::size_t label) {
  if (metric_context.has_probabilities || metric_context.class_count > 2)
    return metric_context.get_probability(prediction, label);
  return label == 1 ? *prediction : -*prediction;
}

// The predicted class, and the most probable one. They differ where a threshold is not 0.5.
std::array<std::size_t, 2> find_required_labels(const MetricContext& metric_context,
                                                const double* prediction) {
  MetricContext without_threshold = metric_context;
  without_threshold.threshold = MetricContext().threshold;
  return {metric_context.predict_label(prediction), without_threshold.predict_label(prediction)};
}

}  // namespace

ConformalPredictor ConformalPredictor::fit(const CalibrationSample& sample) {
  ConformalPredictor predictor;
  predictor.row_count_ = sample.held_out.rows.size();
  const std::vector<double> weights = gather_weights(sample.data, sample.held_out.rows);
  if (sample.data.is_classification()) {
    predictor.fit_misclassifications(sample, weights);
  } else {
    predictor.fit_residuals(sample, weights);
  }
  return predictor;
}

void ConformalPredictor::fit_residuals(const CalibrationSample& sample, std::span<const double> weights) {
  constexpr double min_rows_per_bin = 200;
  constexpr std::size_t max_bin_count = 10;
  // About where the usual levels cut the errors.
  constexpr double tail_probability = 0.85;
  is_target_non_negative_ = std::ranges::min(sample.data.target) >= 0;
  PredictedRows held_out = sample.held_out;
  std::vector<double> predictions(std::from_range, held_out.predictions);
  std::vector<double> scores = gather_elements(sample.data.target, held_out.rows);
  std::ranges::transform(scores, predictions, scores.begin(), std::minus());
  if (sample.is_leave_one_out) add_jitter(scores, predictions);
  held_out.predictions = predictions;

  auto [error_scale, scales] =
      ErrorScale::fit(sample.data.schema, sample.features, held_out, scores, sample.folds);
  error_scale_ = std::move(error_scale);
  std::ranges::transform(scores, scales, scores.begin(), std::divides());

  std::vector<double> is_large(row_count_);
  std::ranges::transform(scores, is_large.begin(), [](double score) { return std::abs(score); });
  const double cutoff = QuantileTable::fit(is_large, weights).get_quantile(tail_probability);
  for (double& value : is_large) value = value > cutoff ? 1 : 0;
  effective_count_ = estimate_effective_count(is_large, weights, sample);
  const std::size_t bin_count =
      std::clamp(static_cast<std::size_t>(effective_count_ / min_rows_per_bin), 1UZ, max_bin_count);
  const bool is_symmetric = !held_out.lead_times.empty();
  if (is_symmetric) effective_count_ *= 2;
  pooled_quantiles_ = fit_score_quantiles(scores, {std::from_range, weights}, is_symmetric);

  const std::vector<Row> order = argsort(predictions);
  std::size_t start = 0;
  for (const std::size_t end : find_quantile_bin_ends(gather_elements(predictions, order), bin_count)) {
    // Tied predictions may leave a last bin that is too small for quantiles of its own.
    if (start > 0 && end - start < min_rows_per_bin / 2) break;
    const Rows bin = Rows(order).subspan(start, end - start);
    bin_centres_.push_back(predictions[bin[bin.size() / 2]]);
    bin_quantiles_.push_back(
        fit_score_quantiles(gather_elements(scores, bin), gather_elements(weights, bin), is_symmetric));
    start = end;
  }
}

void ConformalPredictor::fit_misclassifications(const CalibrationSample& sample,
                                                std::span<const double> weights) {
  const MetricContext& metric_context = sample.metric_context;
  std::vector<double> is_error(row_count_, 0.0);
  std::vector<double> outputs;
  std::vector<double> error_weights;
  for (std::size_t i = 0; i < row_count_; ++i) {
    const double* prediction = &sample.held_out.predictions[i * metric_context.get_output_count()];
    const std::size_t label = sample.data.get_class(sample.held_out.rows[i]);
    if (std::ranges::contains(find_required_labels(metric_context, prediction), label)) continue;
    is_error[i] = 1;
    outputs.push_back(get_class_output(metric_context, prediction, label));
    error_weights.push_back(weights[i]);
  }
  effective_count_ = estimate_effective_count(is_error, weights, sample);
  error_rate_ = std::ranges::fold_left(error_weights, 0.0, std::plus()) /
                std::ranges::fold_left(weights, 0.0, std::plus());
  if (!outputs.empty()) pooled_quantiles_ = QuantileTable::fit(outputs, error_weights);
}

void ConformalPredictor::require_supported_level(double level, std::size_t tail_count) const {
  if (std::isnan(level) || level <= 0 || level >= 1)
    throw InputError(fmt::format("--interval must be between 0 and 1, such as 0.9, not {}.", level));
  const double min_row_count = std::ceil(tail_count / (1 - level) - 1 - 1e-9);
  if (row_count_ >= min_row_count) return;
  const double max_level = std::floor(1e4 * (1 - static_cast<double>(tail_count) / (row_count_ + 1))) / 1e4;
  throw InputError(
      fmt::format("a coverage of {} needs at least {} held-out rows, but the model was calibrated on {}. The "
                  "highest level "
                  "that it supports is {}.",
                  level, format_with_commas(static_cast<std::size_t>(min_row_count)),
                  format_with_commas(row_count_), max_level));
}

std::vector<Interval> ConformalPredictor::predict_intervals(const PredictedRows& predicted,
                                                            double level) const {
  require_supported_level(level, 2);
  const double pooled_tail = correct_for_sample_size((1 - level) / 2, effective_count_);
  const double bin_tail = correct_for_sample_size((1 - level) / 2, effective_count_ / bin_quantiles_.size());
  std::vector<double> lower_scores;
  std::vector<double> upper_scores;
  for (const QuantileTable& quantiles : bin_quantiles_) {
    double lower = quantiles.get_quantile(bin_tail);
    double upper = quantiles.get_quantile(1 - bin_tail);
    if (bin_tail < quantiles.get_min_probability()) {
      lower = std::min(lower, pooled_quantiles_.get_quantile(pooled_tail));
      upper = std::max(upper, pooled_quantiles_.get_quantile(1 - pooled_tail));
    }
    lower_scores.push_back(lower);
    upper_scores.push_back(upper);
  }

  std::vector<Interval> intervals(predicted.rows.size());
  parallel_for_blocks(intervals.size(), rows_per_task, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const double prediction = predicted.predictions[i];
      const double scale = error_scale_.compute_scale(predicted, i);
      const KnotPosition position = locate_among_knots(bin_centres_, prediction);
      Interval& interval =
          intervals[i] = {prediction + scale * std::min(position.interpolate(lower_scores), 0.0),
                          prediction + scale * std::max(position.interpolate(upper_scores), 0.0)};
      if (is_target_non_negative_ && prediction >= 0) interval.low = std::max(interval.low, 0.0);
    }
  });
  return intervals;
}

std::vector<std::uint8_t> ConformalPredictor::predict_sets(std::span<const double> predictions,
                                                           const MetricContext& metric_context,
                                                           double level) const {
  require_supported_level(level, 1);
  const double miss_rate = std::max(correct_for_sample_size(1 - level, effective_count_), 0.0);
  const double cutoff =
      miss_rate >= error_rate_ ? INFINITY : pooled_quantiles_.get_quantile(miss_rate / error_rate_);
  const std::size_t output_count = metric_context.get_output_count();
  std::vector<std::uint8_t> members;
  members.reserve(predictions.size() / output_count * metric_context.class_count);
  for (std::size_t first = 0; first < predictions.size(); first += output_count) {
    const auto required_labels = find_required_labels(metric_context, &predictions[first]);
    for (std::size_t label = 0; label < metric_context.class_count; ++label) {
      members.push_back(std::ranges::contains(required_labels, label) ||
                                get_class_output(metric_context, &predictions[first], label) >= cutoff
                            ? 1
                            : 0);
    }
  }
  return members;
}

ConformalPredictor ConformalPredictor::load(const Record& record, const Schema& schema) {
  ConformalPredictor predictor;
  predictor.row_count_ = record.get_index("row_count", std::size_t{1} << 32);
  predictor.effective_count_ = record.get_number("effective_count");
  Record::require_valid_field(predictor.effective_count_ >= 1, "effective_count");
  predictor.pooled_quantiles_ = QuantileTable::load(record.get_child("pooled"));
  if (schema.task == Task::classification) {
    predictor.error_rate_ = record.get_number("error_rate");
    Record::require_valid_field(predictor.error_rate_ >= 0, "error_rate");
    return predictor;
  }
  predictor.error_scale_ = ErrorScale::load(record.get_child("scale"), schema);
  predictor.is_target_non_negative_ = record.get_index("is_non_negative", 2) == 1;
  const std::vector<double>& centres = predictor.bin_centres_ = get_finite_numbers(record, "bin_centres");
  for (const Record& bin : record.get_children("bins"))
    predictor.bin_quantiles_.push_back(QuantileTable::load(bin));
  Record::require_valid_field(!centres.empty() && centres.size() == predictor.bin_quantiles_.size() &&
                                  std::ranges::is_sorted(centres),
                              "bin_centres");
  return predictor;
}

Record ConformalPredictor::to_record() const {
  Record record;
  record.set("row_count", static_cast<double>(row_count_))
      .set("effective_count", effective_count_)
      .set("pooled", pooled_quantiles_.to_record());
  if (bin_quantiles_.empty()) return record.set("error_rate", error_rate_);
  std::vector<Record> bins(bin_quantiles_.size());
  std::ranges::transform(bin_quantiles_, bins.begin(), &QuantileTable::to_record);
  return record.set("scale", error_scale_.to_record())
      .set("is_non_negative", is_target_non_negative_ ? 1.0 : 0.0)
      .set("bin_centres", bin_centres_)
      .set("bins", std::move(bins));
}

}  // namespace foldwise
