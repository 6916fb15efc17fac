#include "api/explanation/weak_segments.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <ranges>
#include <utility>

#include "api/explanation/rate_comparison.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/sorting.h"
#include "core/string_format.h"
#include "split/time_plan.h"

namespace foldwise {
namespace {

constexpr double family_error_rate = 0.05;
constexpr double null_odds_ratio = 1.5;
constexpr double min_loss_ratio = 1.8;
constexpr double min_rate_difference = 0.1;
// Of the rows that a criterion applies to, in the segment and outside it.
constexpr std::size_t min_tested_row_count = 8;
constexpr std::size_t max_searched_row_count = 100'000;
constexpr std::size_t max_weak_count = 3;

enum class Criterion { recall, ranking, accuracy, absolute_error };

const Metric& get_criterion_metric(Criterion criterion) {
  constexpr std::array names = {"recall", "roc_auc", "accuracy", "mae"};
  return find_metric(names.at(std::to_underlying(criterion)));
}

// A sample of the held-out rows, with each row's mean over the repeats.
struct HeldOutErrors {
  std::vector<Row> rows;
  // The absolute error, or 1 for a wrong class.
  std::vector<double> losses;
  // The prediction. For two classes, it is higher for the positive class.
  std::vector<double> scores;
};

HeldOutErrors sample_errors(const CrossValidationProblem& problem, const OutOfFoldPredictions& predictions) {
  const Dataset& data = problem.dataset.data;
  const MetricContext& metric_context = predictions.metric_context;
  std::vector<double> counts(data.get_row_count(), 0.0);
  std::vector<double> losses = counts;
  std::vector<double> scores = counts;
  for (std::size_t entry = 0; entry < predictions.rows.size(); ++entry) {
    const Row row = predictions.rows[entry];
    const double* prediction = &predictions.values[entry * metric_context.get_output_count()];
    ++counts[row];
    scores[row] +=
        metric_context.class_count == 2 && metric_context.positive_class == 0 ? -*prediction : *prediction;
    if (!data.is_classification()) {
      losses[row] += std::abs(*prediction - data.target[row]);
    } else if (metric_context.predict_label(prediction) != data.get_class(row)) {
      ++losses[row];
    }
  }
  std::vector<Row> rows = make_indices(data.get_row_count());
  std::erase_if(rows, [&](Row row) { return counts[row] == 0 || !std::isfinite(scores[row]); });
  HeldOutErrors errors{gather_elements(
      rows,
      Random(problem.options.seed, "segment rows").sample_indices(rows.size(), max_searched_row_count))};
  for (const Row row : errors.rows) {
    errors.losses.push_back(losses[row] / counts[row]);
    errors.scores.push_back(scores[row] / counts[row]);
  }
  return errors;
}

// The sets within which the errors of `rows` may be correlated. The one with the largest design effect
// counts.
std::vector<Labels> list_clusterings(const CrossValidationProblem& problem, Rows rows) {
  const StudyDataset& dataset = problem.dataset;
  if (!dataset.has_time()) {
    if (dataset.groups.by_row.empty()) return {};
    return {Labels{gather_elements(dataset.groups.by_row, rows), dataset.groups.count}};
  }
  const Inputs& inputs = dataset.data.inputs;
  std::vector<Labels> clusterings = {make_time_clusters(gather_elements(inputs.times, rows)),
                                     assign_periods(problem, rows)};
  if (dataset.data.schema.series.name.empty()) return clusterings;
  for (Labels spans : std::vector(clusterings)) {
    for (std::size_t i = 0; i < rows.size(); ++i) spans.by_row[i] += spans.count * inputs.series[rows[i]];
    spans.count *= dataset.data.schema.series.get_code_count();
    clusterings.push_back(std::move(spans));
  }
  return clusterings;
}

// Weighted sums over the rows that a criterion applies to.
struct FailureSums {
  std::size_t row_count = 0;
  double weight = 0;
  double squared_weight = 0;
  double failure = 0;
  double loss = 0;
  // The sum of a regression's target, or the weight of each class.
  std::vector<double> targets;

  [[nodiscard]] FailureSums subtract_part(const FailureSums& part) const {
    FailureSums rest{row_count - part.row_count, weight - part.weight, squared_weight - part.squared_weight,
                     failure - part.failure,     loss - part.loss,     targets};
    std::ranges::transform(targets, part.targets, rest.targets.begin(), std::minus());
    return rest;
  }
  // The effective count is Kish's.
  [[nodiscard]] FailureRate compute_rate(double design_effect) const {
    return {failure / weight, std::min<double>(row_count, weight * weight / squared_weight) / design_effect};
  }
};

struct SegmentTest {
  Row label = 0;
  double p_value = 1;
  double mean_loss = 0;
};

// One criterion on one segmentation.
struct ColumnTests {
  std::size_t column = 0;
  Criterion criterion = Criterion::recall;
  std::size_t test_count = 0;
  // Those that are far worse.
  std::vector<SegmentTest> segments;
};

// Rows are indices into the sample.
class SegmentTester {
 public:
  SegmentTester(const CrossValidationProblem& problem, const OutOfFoldPredictions& predictions)
      : data_(problem.dataset.data),
        metric_context_(predictions.metric_context),
        errors_(sample_errors(problem, predictions)),
        clusterings_(errors_.rows.empty() ? std::vector<Labels>() : list_clusterings(problem, errors_.rows)) {
    if (!data_.is_classification()) {
      criteria_ = {Criterion::absolute_error};
      is_target_nonnegative_ = std::ranges::min(data_.target) >= 0;
      if (!errors_.rows.empty())
        upper_quartile_ = errors_.losses[argsort(errors_.losses)[errors_.losses.size() * 3 / 4]];
    } else if (metric_context_.class_count > 2) {
      criteria_ = {Criterion::accuracy};
    } else if (is_ranking(problem.scoring.metrics.front()->statistic)) {
      criteria_ = {Criterion::recall, Criterion::ranking};
      ascending_rows_ = argsort(errors_.scores);
    } else {
      criteria_ = {Criterion::recall, Criterion::accuracy};
    }
  }

  // In the dataset.
  [[nodiscard]] Rows get_sampled_rows() const { return errors_.rows; }
  [[nodiscard]] std::span<const Criterion> get_criteria() const { return criteria_; }

  [[nodiscard]] ColumnTests test_segments(const Labels& labels, Criterion criterion) const {
    const std::vector<double> failures = compute_failures(labels, criterion);
    std::vector<Row> rows = make_indices(failures.size());
    std::erase_if(rows, [&](Row row) { return std::isnan(failures[row]); });
    const Partition segments = group_rows(rows, labels);
    const FailureSums total = sum_failures(rows, failures);
    std::vector<ClusterCorrelation> correlations;
    ColumnTests tests{.criterion = criterion};
    for (Row label = 0; label < labels.count; ++label) {
      const Rows segment_rows = segments.get_block_rows(label);
      if (std::min(segment_rows.size(), rows.size() - segment_rows.size()) < min_tested_row_count) continue;
      ++tests.test_count;
      FailureSums segment = sum_failures(segment_rows, failures);
      const FailureSums rest = total.subtract_part(segment);
      if (!is_far_worse(segment, rest, criterion)) continue;
      if (criterion == Criterion::absolute_error)
        segment.failure = sum_failures_without_outlier_shift(segment_rows);
      while (correlations.size() < clusterings_.size())
        correlations.emplace_back(clusterings_[correlations.size()], failures);
      double design_effect = 1;
      for (const ClusterCorrelation& correlation : correlations)
        design_effect = std::max(design_effect, correlation.compute_design_effect(segment_rows));
      const double p_value = compute_rate_p_value(segment.compute_rate(design_effect),
                                                  rest.compute_rate(design_effect), null_odds_ratio);
      const double loss = criterion == Criterion::absolute_error ? segment.loss : segment.failure;
      tests.segments.push_back({label, p_value, loss / segment.weight});
    }
    return tests;
  }

 private:
  [[nodiscard]] bool is_positive(Row row) const {
    return data_.get_class(errors_.rows[row]) == metric_context_.positive_class;
  }

  // NaN for a row that the criterion does not apply to.
  [[nodiscard]] std::vector<double> compute_failures(const Labels& labels, Criterion criterion) const {
    if (criterion == Criterion::ranking) return compute_ranking_failures(labels);
    std::vector<double> failures = errors_.losses;
    for (Row row = 0; row < failures.size(); ++row) {
      if (criterion == Criterion::recall && !is_positive(row)) failures[row] = missing;
      if (criterion == Criterion::absolute_error) failures[row] = failures[row] > upper_quartile_ ? 1 : 0;
    }
    return failures;
  }

  // For each row of its segment's rarer class, the fraction of the other class that is ranked on the wrong
  // side of it. Their mean is 1 - AUC, and most of its variance comes from the rarer class.
  [[nodiscard]] std::vector<double> compute_ranking_failures(const Labels& labels) const {
    const auto count_positives = [&](Rows rows) -> double {
      return std::ranges::count_if(rows, [&](Row row) { return is_positive(row); });
    };
    const auto have_equal_scores = [&](Row a, Row b) { return errors_.scores[a] == errors_.scores[b]; };
    const Partition segments = group_rows(ascending_rows_, labels);
    std::vector<double> failures(errors_.rows.size(), missing);
    for (std::size_t label = 0; label < labels.count; ++label) {
      const Rows rows = segments.get_block_rows(label);
      const double positive_count = count_positives(rows);
      const bool is_positive_rarer = 2 * positive_count <= rows.size();
      const double other_count = std::max(positive_count, rows.size() - positive_count);
      double others_below = 0;
      for (const Rows tied : rows | std::views::chunk_by(have_equal_scores)) {
        const double tied_others =
            is_positive_rarer ? tied.size() - count_positives(tied) : count_positives(tied);
        const double fraction_below = (others_below + tied_others / 2) / other_count;
        for (const Row row : tied) {
          if (is_positive(row) == is_positive_rarer)
            failures[row] = is_positive_rarer ? 1 - fraction_below : fraction_below;
        }
        others_below += tied_others;
      }
    }
    return failures;
  }

  [[nodiscard]] FailureSums sum_failures(Rows rows, std::span<const double> failures) const {
    FailureSums sums{.row_count = rows.size(),
                     .targets = std::vector(std::max<std::size_t>(1, metric_context_.class_count), 0.0)};
    for (const Row row : rows) {
      const Row data_row = errors_.rows[row];
      const double weight = data_.get_weight(data_row);
      sums.weight += weight;
      sums.squared_weight += weight * weight;
      sums.failure += weight * failures[row];
      sums.loss += weight * errors_.losses[row];
      if (data_.is_classification()) {
        sums.targets[data_.get_class(data_row)] += weight;
      } else {
        sums.targets[0] += weight * data_.target[data_row];
      }
    }
    return sums;
  }

  // One outlier among the training rows shifts the predictions of its whole segment, so that many rows fail
  // for one cause. That moves the segment's median error and not its mean, in which the outlier cancels it.
  // Only the shift that both show counts.
  [[nodiscard]] double sum_failures_without_outlier_shift(Rows rows) const {
    const auto get_error = [&](Row row) { return errors_.scores[row] - data_.target[errors_.rows[row]]; };
    const std::vector<double> errors(std::from_range, rows | std::views::transform(get_error));
    const double mean = std::ranges::fold_left(errors, 0.0, std::plus()) / errors.size();
    const double median = errors[argsort(errors)[errors.size() / 2]];
    const double shift = median - std::clamp(mean, std::min(0.0, median), std::max(0.0, median));
    double failure = 0;
    for (const Row row : rows) {
      if (std::min(errors_.losses[row], std::abs(get_error(row) - shift)) > upper_quartile_)
        failure += data_.get_weight(errors_.rows[row]);
    }
    return failure;
  }

  // What any model's loss is about proportional to: the mean of a target that is never negative, or the error
  // rate of always predicting the most frequent class.
  [[nodiscard]] double compute_loss_scale(const FailureSums& sums, Criterion criterion) const {
    if (criterion == Criterion::accuracy) return 1 - std::ranges::max(sums.targets) / sums.weight;
    return criterion == Criterion::absolute_error && is_target_nonnegative_ ? sums.targets[0] / sums.weight
                                                                            : 1;
  }

  [[nodiscard]] bool is_far_worse(const FailureSums& segment, const FailureSums& rest,
                                  Criterion criterion) const {
    const double min_ratio = min_loss_ratio * std::fmax(1.0, compute_loss_scale(segment, criterion) /
                                                                 compute_loss_scale(rest, criterion));
    if (criterion == Criterion::absolute_error) {
      constexpr double min_error_in_deviations = 0.01;
      return segment.loss / segment.weight >=
             std::max(min_ratio * rest.loss / rest.weight,
                      min_error_in_deviations * metric_context_.target_deviation);
    }
    const double rate = segment.failure / segment.weight;
    const double rest_rate = rest.failure / rest.weight;
    // Where most rows fail, the failures cannot double, and the successes are compared.
    return rate - rest_rate >= min_rate_difference &&
           (rate >= min_ratio * rest_rate || 1 - rest_rate >= min_ratio * (1 - rate));
  }

  const Dataset& data_;
  const MetricContext& metric_context_;
  HeldOutErrors errors_;
  std::vector<Labels> clusterings_;
  std::vector<Criterion> criteria_;
  std::vector<Row> ascending_rows_;
  double upper_quartile_ = 0;
  bool is_target_nonnegative_ = false;
};

// Keeps the tests that are significant among all of them, in the order of reporting.
void keep_significant_tests(std::vector<ColumnTests>& columns) {
  std::size_t test_count = 0;
  for (const ColumnTests& tests : columns) test_count += tests.test_count;
  for (ColumnTests& tests : columns) {
    std::erase_if(tests.segments,
                  [&](const SegmentTest& test) { return !(test.p_value * test_count <= family_error_rate); });
    std::ranges::stable_sort(tests.segments, std::greater(), &SegmentTest::mean_loss);
  }
  std::erase_if(columns, [](const ColumnTests& tests) { return tests.segments.empty(); });
  std::ranges::stable_sort(columns, {}, [](const ColumnTests& tests) {
    return std::pair(tests.criterion, std::ranges::min(tests.segments, {}, &SegmentTest::p_value).p_value);
  });
}

// Marks the rows of `weak` in `is_reported`, unless most of them are already.
bool claim_rows(const WeakSegments& weak, Rows rows, std::vector<char>& is_reported) {
  std::vector<char> is_weak(weak.segmentation.labels.count, 0);
  for (const Row label : weak.labels) is_weak[label] = 1;
  std::vector<Row> weak_rows(rows.begin(), rows.end());
  std::erase_if(weak_rows, [&](Row row) { return is_weak[weak.segmentation.labels.by_row[row]] == 0; });
  const std::size_t reported_count = std::ranges::count(gather_elements(is_reported, weak_rows), 1);
  if (2 * reported_count > weak_rows.size()) return false;
  for (const Row row : weak_rows) is_reported[row] = 1;
  return true;
}

}  // namespace

std::vector<WeakSegments> find_weak_segments(const CrossValidationProblem& problem,
                                             const OutOfFoldPredictions& predictions,
                                             std::span<const Segmentation> segmentations) {
  const Dataset& data = problem.dataset.data;
  std::vector<DiscreteFeature> features = find_discrete_features(data);
  std::erase_if(features, [&](const DiscreteFeature& feature) {
    const std::string& name = feature.is_categorical ? data.schema.categorical_features[feature.index].name
                                                     : data.schema.numeric_features[feature.index].column;
    return std::ranges::contains(segmentations, name, &Segmentation::column);
  });
  const auto make_segmentation = [&](std::size_t column, Rows rows) {
    if (column >= segmentations.size())
      return segment_by_feature(data, features[column - segmentations.size()], rows);
    const Segmentation& given = segmentations[column];
    return Segmentation{
        given.column, {gather_elements(given.labels.by_row, rows), given.labels.count}, given.values};
  };
  const std::size_t column_count = segmentations.size() + features.size();
  if (column_count == 0) return {};

  const SegmentTester tester(problem, predictions);
  const std::span<const Criterion> criteria = tester.get_criteria();
  std::vector<ColumnTests> columns(column_count * criteria.size());
  parallel_for(column_count, [&](std::size_t column) {
    const Segmentation segmentation = make_segmentation(column, tester.get_sampled_rows());
    // Errors always depend on the target's own value.
    if (segmentation.column == data.schema.target) return;
    for (std::size_t i = 0; i < criteria.size(); ++i) {
      ColumnTests& tests = columns[column * criteria.size() + i] =
          tester.test_segments(segmentation.labels, criteria[i]);
      tests.column = column;
    }
  });
  keep_significant_tests(columns);

  std::vector<WeakSegments> found;
  std::vector<char> is_reported(data.get_row_count(), 0);
  for (const ColumnTests& tests : columns) {
    if (found.size() == max_weak_count) break;
    WeakSegments weak{make_segmentation(tests.column, make_indices(data.get_row_count())),
                      &get_criterion_metric(tests.criterion)};
    for (const SegmentTest& test : tests.segments) weak.labels.push_back(test.label);
    if (claim_rows(weak, tester.get_sampled_rows(), is_reported)) found.push_back(std::move(weak));
  }
  return found;
}

Finding describe_weak_segments(const WeakSegments& weak, const SegmentScorer& scorer, const Schema& schema) {
  constexpr std::size_t max_named_count = 3;
  const Segmentation& segmentation = weak.segmentation;
  const auto format_score = [&](double score) {
    return schema.task == Task::regression ? format_significant(score) : fmt::format("{:.2f}", score);
  };
  Finding finding{.kind = "segment", .column = segmentation.column};
  std::vector<std::string> parts;
  for (const Row label : weak.labels | std::views::take(max_named_count)) {
    std::vector<char> is_included(segmentation.labels.count, 0);
    is_included[label] = 1;
    const SegmentScore segment = scorer.score_union(segmentation, is_included, *weak.metric);
    if (parts.empty()) finding.figures = {{"score", segment.score}, {"rows", segment.row_count}};
    parts.push_back(fmt::format("{} for {} ({})", format_score(segment.score),
                                quote_text(segmentation.values[label]),
                                format_count(segment.row_count, "row")));
  }
  if (weak.labels.size() > parts.size())
    parts.push_back("also poor for " + format_count(weak.labels.size() - parts.size(), "more value"));
  std::vector<char> is_other(segmentation.labels.count, 1);
  for (const Row label : weak.labels) is_other[label] = 0;
  const double other_score = scorer.score_union(segmentation, is_other, *weak.metric).score;
  finding.figures.emplace_back("score_elsewhere", other_score);
  finding.message =
      fmt::format("Weak segment in {}: {} is {}, against {} elsewhere.", quote_text(segmentation.column),
                  weak.metric->name, format_list(parts), format_score(other_score));
  return finding;
}

}  // namespace foldwise
