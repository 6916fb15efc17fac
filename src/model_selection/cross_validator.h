// Cross-validates one learner's candidates as a search requests them.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "learners/learner.h"
#include "learners/prediction_store.h"
#include "model_selection/prediction_shortlist.h"
#include "model_selection/ranking_centering.h"
#include "model_selection/score_accumulator.h"

namespace foldwise {

class CheckpointStore;
class CheckpointedSweep;
struct SubsetPlan;

// The data, splits and metrics that every model in a run is evaluated with.
struct EvaluationContext {
  const Dataset& data;
  const SplitPlan& plan;
  Scoring scoring;
  FitContext context;
  CheckpointStore* checkpoint_store = nullptr;
  bool training_scores = false;
  // Whether the held-out predictions of each learner's best candidates are retained as they are scored.
  bool keeps_predictions = false;
};

// `scoring`, adapted to whether the learner predicts probabilities.
[[nodiscard]] Scoring make_learner_scoring(const LearnerInfo& learner_info, Scoring scoring);

struct Candidate {
  Params params;
  // One for each metric. `training` is empty unless it was requested.
  std::vector<MetricScore> held_out;
  std::vector<MetricScore> training;
  // The primary metric's sums for each resampling cluster.
  Matrix cluster_sums;
  // With two classes, the confusion matrix of all held-out predictions.
  std::vector<double> confusion;
  // Empty unless it failed.
  std::string failure;
  // Less than the plan's split count if a racing search eliminated the candidate.
  std::size_t completed_split_count = 0;
  bool is_eliminated = false;
  // Retained for a few of the best candidates, if EvaluationContext::keeps_predictions is set.
  std::shared_ptr<const SplitPredictions> predictions;
  // By split, the models that made those predictions. Null or absent where the sweep does not retain them.
  std::vector<std::shared_ptr<const Model>> split_models;

  [[nodiscard]] double get_score() const { return held_out.front().mean; }
  [[nodiscard]] bool is_selectable() const { return failure.empty() && !is_eliminated; }
};

[[nodiscard]] std::vector<Params> collect_params(std::span<const Candidate> candidates);

class CrossValidator {
 public:
  CrossValidator(const Learner& learner, const EvaluationContext& evaluation);
  ~CrossValidator();

  // Returns the new candidates' indices.
  std::vector<std::size_t> add_candidates(std::span<const Params> candidates);
  void run_splits(std::span<const std::size_t> candidates, std::span<const std::size_t> splits);
  // Adds the candidates, and runs them on every split.
  std::vector<std::size_t> evaluate_candidates(std::span<const Params> candidates);

  // Returns [size][candidate]: the held-out and training scores of `candidates` on the nested subsets of a
  // learning curve. One request covers every size of a plan, so that the sweep can share work between sizes.
  [[nodiscard]] std::vector<std::vector<Candidate>> evaluate_on_subsets(std::span<const Params> candidates,
                                                                        std::span<const SubsetPlan> plans,
                                                                        std::size_t size_count);

  // Excludes the candidate from selection, and frees its sums and predictions.
  void eliminate_candidate(std::size_t candidate);
  // The held-out predictions on the first `split_count` splits. Those that were not retained are computed.
  [[nodiscard]] SplitPredictions get_predictions(std::size_t candidate, std::size_t split_count);
  // Sets Candidate::predictions, and Candidate::split_models for the plan's last partition.
  void retain_predictions(std::size_t candidate);

  // `observer` is called from any thread with each block that a sweep computes. Its `candidates` are indices
  // into get_candidates().
  using Observer = std::function<void(const PredictionBlock& block, bool is_training)>;
  void set_observer(Observer observer) { observer_ = std::move(observer); }

  // Their scores cover the splits that have run so far.
  [[nodiscard]] const std::vector<Candidate>& get_candidates() const { return candidates_; }
  [[nodiscard]] std::vector<Candidate> release_candidates() { return std::move(candidates_); }
  [[nodiscard]] const Learner& get_learner() const { return learner_; }
  [[nodiscard]] const EvaluationContext& get_evaluation_context() const { return evaluation_; }
  [[nodiscard]] ConfiguredMetric get_primary_metric() const { return scoring_.get_primary_metric(); }
  [[nodiscard]] std::string get_algorithm() const;

 private:
  // Candidates that receive the predictions of one request: those of one training size.
  struct ScoreGroup;
  class Router;

  void run_group(std::span<const std::size_t> candidates, std::span<const std::size_t> splits);
  void reset_accumulators(std::size_t candidate);
  void accumulate_scores(CheckpointedSweep& sweep, const SplitPlan& plan, std::span<const ScoreGroup> groups,
                         bool with_training);
  void update_scores(std::size_t candidate);

  const Learner& learner_;
  const EvaluationContext& evaluation_;
  Scoring scoring_;
  // The targets and weights that the metrics read, if they differ from those of the fits.
  std::optional<Dataset> unweighted_data_;
  AccumulatorLayout layout_;
  RankingCentering centering_;
  std::unique_ptr<CheckpointedSweep> sweep_;
  std::vector<Candidate> candidates_;
  // Empty before a candidate's first split, and again after its last.
  std::deque<ScoreAccumulator> held_out_;
  std::deque<ScoreAccumulator> training_;
  Observer observer_;
  PredictionShortlist shortlist_;
  // Set while a request that fits in the shortlist runs.
  std::optional<PredictionStore> request_predictions_;
};

// Runs one candidate on every split.
[[nodiscard]] SplitPredictions predict_splits(const Learner& learner, const Params& params,
                                              const EvaluationContext& evaluation);

// Scores the predictions of the plan's first splits, as `evaluation.scoring` describes them.
[[nodiscard]] Candidate score_splits(const SplitPredictions& predictions,
                                     const EvaluationContext& evaluation);

}  // namespace foldwise
