#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/string_format.h"
#include "learners/learner.h"
#include "learners/neighbors/knn_index.h"
#include "learners/neighbors/leave_one_out.h"

namespace foldwise::neighbors {
namespace {

KnnParameters make_knn_parameters(const Params& params) {
  return {.neighbor_count = params.get_count("n_neighbors"),
          .is_distance_weighted = params.has_keyword("weights", "distance")};
}

TieDetection get_tie_detection(const Params& params) {
  if (params.has_keyword("ties", "share")) return TieDetection::none;
  return params.has_keyword("ties", "fail_on_class") ? TieDetection::changed_class
                                                     : TieDetection::changed_value;
}

PairwiseMetric get_metric(const Params& params) {
  return params.get_count("p") == 1 ? PairwiseMetric::manhattan_distance : PairwiseMetric::squared_distance;
}

void require_rows(KnnParameters parameters, std::size_t rows) {
  if (parameters.neighbor_count <= rows) return;
  throw FitError(fmt::format("n_neighbors is {}, but a training set has only {}",
                             format_with_commas(parameters.neighbor_count), format_count(rows, "row")));
}

class KnnModel final : public Model {
 public:
  KnnModel(const Params& params, const Dataset& data, Rows rows, Scaling scaling)
      : parameters_(make_knn_parameters(params)),
        knn_index_(data, rows, scaling, parameters_.neighbor_count, get_metric(params)) {}

  KnnModel(const Record& record, const Schema& schema)
      : parameters_{record.get_index("n_neighbors", std::numeric_limits<Row>::max()),
                    record.get_index("by_distance", 2) == 1},
        knn_index_(record, schema, parameters_.neighbor_count) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    knn_index_.predict(inputs, rows, {&parameters_, 1}, {predictions.data(), 1, predictions.size()});
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    return {.summary = fmt::format(
                "{} of the {} nearest of {}{}.", schema.task == Task::regression ? "The mean" : "A vote",
                format_with_commas(parameters_.neighbor_count),
                format_count(knn_index_.get_row_count(), "row"),
                parameters_.is_distance_weighted ? ", in which nearer ones count for more" : "")};
  }

  [[nodiscard]] Record to_record() const override {
    return knn_index_.to_record()
        .set("n_neighbors", static_cast<double>(parameters_.neighbor_count))
        .set("by_distance", parameters_.is_distance_weighted ? 1.0 : 0.0);
  }

 private:
  KnnParameters parameters_;
  KnnIndex knn_index_;
};

// The candidates of one metric that a training set is large enough for. Its other candidates fail.
struct FeasibleCandidates {
  std::vector<std::size_t> candidates;
  std::vector<KnnParameters> parameter_sets;

  FeasibleCandidates(const SweepRequest& request, PairwiseMetric metric, std::size_t training_rows) {
    for (std::size_t candidate = 0; candidate < request.candidates.size(); ++candidate) {
      if (get_metric(request.candidates[candidate]) != metric) continue;
      request.run_or_report_failure({&candidate, 1}, [&] {
        KnnParameters parameters = make_knn_parameters(request.candidates[candidate]);
        parameters.tie_detection = get_tie_detection(request.candidates[candidate]);
        require_rows(parameters, training_rows);
        candidates.push_back(candidate);
        parameter_sets.push_back(parameters);
      });
    }
  }

  // `indices` are into `parameter_sets`.
  void report_ties(const SweepRequest& request, std::span<const std::size_t> indices) const {
    for (const std::size_t index : indices)
      request.report_failure(candidates[index],
                             "neighbours tie, and a prediction depends on which of them vote");
  }
};

class KnnSweep final : public Sweep {
 public:
  KnnSweep(const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    if (plan_.is_leave_one_out() && request.training_sink == nullptr) {
      run_leave_one_out(request);
    } else {
      run_splits(request, PairwiseMetric::squared_distance);
    }
    run_splits(request, PairwiseMetric::manhattan_distance);
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return searched_once_ ? "one search for all splits, ranked again in each split's own scaling"
                          : "one search a split for every k";
  }

 private:
  void run_splits(const SweepRequest& request, PairwiseMetric metric) const {
    if (!std::ranges::contains(request.candidates, metric, get_metric)) return;
    // Each running split holds a copy of the table. Where the copies would be large, one split runs at a
    // time.
    constexpr std::size_t max_values_per_thread = 1 << 22;
    constexpr std::size_t max_total_values = 1 << 24;
    if (data_.get_row_count() * data_.schema.get_feature_count() >
        std::max(max_values_per_thread, max_total_values / get_thread_count())) {
      for (const std::size_t split : request.splits) run_split(request, metric, split);
    } else {
      parallel_for(request.splits.size(),
                   [&](std::size_t i) { run_split(request, metric, request.splits[i]); });
    }
  }

  void run_split(const SweepRequest& request, PairwiseMetric metric, std::size_t split) const {
    const FeasibleCandidates feasible(request, metric, plan_.get_training_size(split));
    if (feasible.candidates.empty()) return;
    const KnnIndex knn_index(data_, plan_.get_training_rows(split), context_.scaling,
                             get_max_neighbors(feasible.parameter_sets), metric);
    request.emit_predictions(plan_, split, feasible.candidates, data_.schema.get_output_count(),
                             [&](Rows rows, MatrixView values) {
                               context_.check_interrupt();
                               feasible.report_ties(
                                   request,
                                   knn_index.predict(data_.inputs, rows, feasible.parameter_sets, values));
                             });
  }

  void run_leave_one_out(const SweepRequest& request) {
    const Rows rows = plan_.get_partitions()[0].rows;
    const FeasibleCandidates feasible(request, PairwiseMetric::squared_distance, rows.size() - 1);
    if (feasible.candidates.empty()) return;
    const LeaveOneOutKnn predictor(data_, rows, context_.scaling, get_max_neighbors(feasible.parameter_sets));
    parallel_for_blocks(request.splits.size(), 256, [&](std::size_t begin, std::size_t end) {
      context_.check_interrupt();
      const std::vector<Row> row_indices(request.splits.begin() + begin, request.splits.begin() + end);
      Matrix values(feasible.candidates.size(), row_indices.size() * data_.schema.get_output_count());
      feasible.report_ties(request, predictor.predict(row_indices, feasible.parameter_sets, values));
      request.held_out_sink->consume(
          {PredictionBlock::per_row_splits, feasible.candidates, gather_elements(rows, row_indices), values});
    });
    searched_once_ = true;
  }

  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  bool searched_once_ = false;
};

LearnerInfo make_learner_info() {
  return {.name = "knn",
          .summary = "Nearest neighbours: the vote, or the mean, of the most similar training rows.",
          .supports_regression = true,
          .supports_classification = true,
          .memorization_rank = 2,
          .parameters = {{.name = "n_neighbors",
                          .help = "How many training rows vote.",
                          .default_value = 5.0,
                          .number_kind = NumberKind::integer,
                          .min_value = 1,
                          .simpler_direction = SimplerDirection::higher},
                         {.name = "weights",
                          .help = "Whether votes are equal, or divided by the distance.",
                          .default_value = "uniform",
                          .keywords = {"uniform", "distance"}},
                         {.name = "p",
                          .help = "The power of the Minkowski distance: 1 is Manhattan, and 2 is Euclidean.",
                          .default_value = 2.0,
                          .number_kind = NumberKind::integer,
                          .min_value = 1,
                          .max_value = 2,
                          .is_keyed_only_if_set = true},
                         {.name = "ties",
                          .help = "Rows tied at the k-th distance share its vote. The other values fail the "
                                  "candidate in cross-validation if a choice among them could change a "
                                  "predicted class, or any predicted value.",
                          .default_value = "share",
                          .keywords = {"share", "fail_on_class", "fail_on_value"},
                          .is_keyed_only_if_set = true}}};
}

class KnnLearner final : public Learner {
 public:
  KnnLearner() : Learner(make_learner_info()) {}

  // Every k to 20, then steps of a tenth. The best k grows with the table, and no training set should be
  // too small for the largest.
  [[nodiscard]] bool can_interpolate(const Params& params) const override {
    return params.get_count("n_neighbors") == 1 || params.has_keyword("weights", "distance");
  }

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const auto root = static_cast<std::size_t>(std::sqrt(data.get_row_count()));
    const std::size_t max_count = std::min(std::clamp<std::size_t>(root, 50, 100), data.get_row_count() / 4);
    std::vector<ParameterValue> counts = {1.0};
    for (std::size_t count = 2; count <= max_count; count += std::max<std::size_t>(1, count / 10))
      counts.emplace_back(static_cast<double>(count));
    return {{"n_neighbors", counts}};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    std::size_t max_count = 1;
    for (const Params& params : candidates)
      max_count = std::max(max_count, make_knn_parameters(params).neighbor_count);
    max_count = std::min(max_count, data.get_row_count());
    const std::size_t features = data.schema.get_feature_count();
    const double voting_seconds =
        2e-9 * candidates.size() * (3 + data.schema.get_output_count()) + 1e-9 * max_count * (70 + features);
    const auto estimate_seconds = [&](double queries, std::size_t points, double pair_cost) {
      const double search =
          should_use_kd_tree(points, features, max_count)
              ? 2e-6 + 1e-7 * std::exp2(features)
              : pair_cost * points * (4 + features + data.schema.categorical_features.size());
      return 2e-8 * points * (10 + features) + queries * (search + voting_seconds);
    };
    CostEstimate cost{.bytes = data.get_row_count() * (100.0 + 16 * features)};
    for (const PairwiseMetric metric :
         {PairwiseMetric::squared_distance, PairwiseMetric::manhattan_distance}) {
      if (!std::ranges::contains(candidates, metric, get_metric)) continue;
      const bool is_euclidean = metric == PairwiseMetric::squared_distance;
      const double pair_cost = is_euclidean ? 3e-11 : 8e-11;
      if (is_euclidean && plan.is_leave_one_out()) {
        cost.seconds += 1.5 * estimate_seconds(plan.get_split_count(), plan.get_split_count(), pair_cost);
        continue;
      }
      for (std::size_t split = 0; split < plan.get_split_count(); ++split)
        cost.seconds +=
            estimate_seconds(plan.get_held_out_rows(split).size(), plan.get_training_size(split), pair_cost);
    }
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    require_rows(make_knn_parameters(params), rows.size());
    return std::make_unique<KnnModel>(params, data, rows, context.scaling);
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<KnnModel>(record, schema);
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<KnnSweep>(data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_knn_learner() { return std::make_shared<KnnLearner>(); }

}  // namespace foldwise::neighbors
