#include "learners/trees/boosting/boosting_sweep.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/parallel.h"
#include "learners/trees/boosting/booster.h"

namespace foldwise::trees {
namespace {

// The scores of one PredictionTarget.
struct TargetScores {
  std::vector<Row> rows;
  // Outputs × rows.
  Matrix scores;
};

// One configuration on one split.
struct Fit {
  // It holds the trees only with FitContext::keeps_models.
  BoostingModelParts model;
  // Outputs × training rows, after `grown_round_count` rounds. Empty if they were not retained.
  Matrix training_scores;
  std::size_t grown_round_count = 0;
  // After `scored_round_count` rounds.
  std::vector<TargetScores> targets;
  std::size_t scored_round_count = 0;

  [[nodiscard]] std::size_t get_score_bytes() const {
    std::size_t total = training_scores.get_values().size_bytes();
    for (const TargetScores& target : targets)
      total += target.scores.get_values().size_bytes() + Rows(target.rows).size_bytes();
    return total;
  }
};

// The candidates of a request that differ only in max_iter.
struct Configuration {
  std::vector<Params::Entry> key;
  BoostingOptions options;
  // Sorted by round count.
  std::vector<std::size_t> candidates;
  std::vector<std::size_t> round_counts;
};

// The trees of consecutive rounds, and the candidates whose last round is among them.
struct RoundBatch {
  std::size_t split = 0;
  std::size_t first_round = 0;
  std::size_t round_count = 0;
  BoostedTrees trees;
  std::span<const std::size_t> candidates;
  std::span<const std::size_t> round_counts;
};

// A training set that the first of its configurations builds.
struct SharedTrainingSet {
  std::mutex mutex;
  std::shared_ptr<const TrainingSet> training;
  std::size_t user_count = 0;
};

std::vector<Params::Entry> make_configuration_key(const Params& params) {
  std::vector<Params::Entry> key(params.get_entries().begin(), params.get_entries().end());
  std::erase_if(key, [](const Params::Entry& entry) { return entry.first == "max_iter"; });
  return key;
}

class BoostingSweep final : public Sweep {
 public:
  BoostingSweep(const Dataset& data, const SplitPlan& plan, const FitContext& context,
                std::size_t cache_budget)
      : data_(data), plan_(plan), context_(context), cache_budget_(cache_budget) {}

  void run(const SweepRequest& request) override {
    const std::vector<Configuration> configurations = list_configurations(request.candidates);
    const auto needs_sorting = [](const Configuration& one) { return !one.options.binning.target_encoding; };
    if (!sorted_ && std::ranges::any_of(configurations, needs_sorting))
      sorted_.emplace(data_.inputs, make_indices(data_.get_row_count()), context_);

    // Consecutive tasks take different splits, so that no thread waits while another builds their bins.
    const std::size_t wave_size = get_thread_count();
    std::vector<std::pair<std::size_t, const Configuration*>> tasks;
    std::map<TrainingKey, SharedTrainingSet> shared_sets;
    for (std::size_t first = 0; first < request.splits.size(); first += wave_size) {
      for (const Configuration& configuration : configurations) {
        for (std::size_t i = first; i < std::min(first + wave_size, request.splits.size()); ++i) {
          tasks.emplace_back(request.splits[i], &configuration);
          ++shared_sets[{request.splits[i], configuration.options.binning}].user_count;
        }
      }
    }
    parallel_for(tasks.size(), [&](std::size_t task) {
      const auto [split, configuration] = tasks[task];
      const TrainingKey key(split, configuration->options.binning);
      SharedTrainingSet& shared = shared_sets.at(key);
      request.run_or_report_failure(configuration->candidates, [&] {
        Fit fit = take_fit({split, configuration->key});
        continue_fit(request, split, *configuration, fit, [&] { return get_training_set(key, shared); });
        retain_fit({split, configuration->key}, std::move(fit));
      });
      const std::scoped_lock lock(shared.mutex);
      if (--shared.user_count == 0 && shared.training != nullptr)
        retain_training_set(key, std::move(shared.training));
    });
  }

  [[nodiscard]] std::unique_ptr<Model> get_model(std::size_t split, const Params& params) const override {
    const auto found = fits_.find({split, make_configuration_key(params)});
    const std::size_t round_count = params.get_count("max_iter");
    if (!context_.keeps_models || found == fits_.end() || round_count > found->second.grown_round_count)
      return nullptr;
    BoostingModelParts parts = found->second.model;
    parts.trees.resize(parts.trees.size() / found->second.grown_round_count * round_count);
    return make_boosting_model(std::move(parts));
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "one sort, and one ensemble a split";
  }

 private:
  using FitKey = std::pair<std::size_t, std::vector<Params::Entry>>;
  using TrainingKey = std::pair<std::size_t, BinningOptions>;

  [[nodiscard]] std::vector<Configuration> list_configurations(std::span<const Params> candidates) const {
    const auto get_round_count = [&](std::size_t index) { return candidates[index].get_count("max_iter"); };
    std::vector<Configuration> configurations;
    for (std::vector<std::size_t>& group : group_candidates_ignoring(candidates, {"max_iter"})) {
      std::ranges::stable_sort(group, {}, get_round_count);
      std::vector<std::size_t> round_counts(group.size());
      std::ranges::transform(group, round_counts.begin(), get_round_count);
      const Params& params = candidates[group.front()];
      configurations.push_back({make_configuration_key(params), parse_boosting_options(params, data_.schema),
                                std::move(group), std::move(round_counts)});
    }
    // Equal bins are then used consecutively, and freed.
    std::ranges::stable_sort(configurations, {},
                             [](const Configuration& one) { return one.options.binning; });
    return configurations;
  }

  void continue_fit(const SweepRequest& request, std::size_t split, const Configuration& configuration,
                    Fit& fit, FunctionRef<std::shared_ptr<const TrainingSet>()> get_training) const {
    std::vector<PredictionTarget> targets = request.get_targets(plan_, split);
    const std::span<const std::size_t> round_counts = configuration.round_counts;
    const bool emits_training_scores = can_emit_training_scores(request, split, configuration, fit);
    if (emits_training_scores) targets.pop_back();
    const bool can_continue =
        fit.scored_round_count > 0 && fit.scored_round_count < round_counts.front() &&
        std::ranges::equal(fit.targets, targets, {}, &TargetScores::rows, &PredictionTarget::rows);
    if (!can_continue && !context_.keeps_models) fit = {};

    std::shared_ptr<const TrainingSet> training;
    std::optional<Booster> booster;
    if (fit.grown_round_count < round_counts.back()) {
      training = get_training();
      booster.emplace(*training, data_.schema, configuration.options, context_);
      if (fit.grown_round_count == 0) fit.model = booster->make_initial_model();
      if (fit.training_scores.get_row_count() == 0) restore_training_scores(*training, fit);
    }
    if (!can_continue) {
      fit.scored_round_count = 0;
      fit.targets.clear();
      for (const PredictionTarget& target : targets)
        fit.targets.push_back({target.rows, fit.model.make_initial_scores(target.rows.size())});
    }

    const std::size_t batch_size = get_batch_size(configuration.options);
    for (std::size_t next = 0; next < round_counts.size();) {
      RoundBatch batch{split, fit.scored_round_count,
                       std::min(batch_size, round_counts.back() - fit.scored_round_count)};
      fit.scored_round_count += batch.round_count;
      collect_trees(fit, batch, [&](BoostedTrees& trees) {
        booster->grow_round(fit.grown_round_count++, fit.training_scores, trees);
        if (emits_training_scores)
          emit_training_predictions(split, configuration, fit, training->rows, *request.training_sink);
      });
      const std::size_t end =
          std::ranges::upper_bound(round_counts, fit.scored_round_count) - round_counts.begin();
      batch.candidates = std::span(configuration.candidates).subspan(next, end - next);
      batch.round_counts = round_counts.subspan(next, end - next);
      next = end;
      for (std::size_t i = 0; i < targets.size(); ++i)
        apply_batch(batch, fit.model, fit.targets[i], *targets[i].sink);
    }
  }

  // A block of rows is transformed once for a whole batch, and stays in the cache. The leafwise trees of a
  // large dataset may be large, so their batches are shorter.
  [[nodiscard]] std::size_t get_batch_size(const BoostingOptions& options) const {
    if (options.is_symmetric) return 256;
    if (options.binning.target_encoding) return 64;
    return std::clamp<std::size_t>((1 << 21) / data_.get_row_count(), 4, 16);
  }

  // Whether the predictions for request.training_sink can come from the fit's own scores, without evaluating
  // the trees. With target encoding they cannot: a fit encodes each training row without its own target.
  [[nodiscard]] bool can_emit_training_scores(const SweepRequest& request, std::size_t split,
                                              const Configuration& configuration, const Fit& fit) const {
    return request.training_sink != nullptr && !configuration.options.binning.target_encoding &&
           plan_.get_training_size(split) <= request.max_training_rows &&
           (!context_.keeps_models || fit.grown_round_count < configuration.round_counts.front());
  }

  // Emits the predictions of the candidates whose last round has just been grown.
  void emit_training_predictions(std::size_t split, const Configuration& configuration, const Fit& fit,
                                 Rows rows, PredictionSink& sink) const {
    const auto matches = std::ranges::equal_range(configuration.round_counts, fit.grown_round_count);
    if (matches.empty()) return;
    const std::span candidates =
        std::span(configuration.candidates)
            .subspan(matches.begin() - configuration.round_counts.begin(), matches.size());
    parallel_for_blocks(rows.size(), get_block_size(), [&](std::size_t begin, std::size_t end) {
      const ConstMatrixView scores = fit.training_scores.as_view().slice_columns(begin, end - begin);
      Matrix values(1, scores.get_row_count() * (end - begin));
      write_boosting_predictions(fit.model.link, scores, values.get_values());
      for (std::size_t i = 0; i < candidates.size(); ++i)
        sink.consume({split, candidates.subspan(i, 1), rows.subspan(begin, end - begin), values});
    });
  }

  // Fills batch.trees from the retained trees, and then by calling `grow_round`, which appends one round's.
  void collect_trees(Fit& fit, RoundBatch& batch, FunctionRef<void(BoostedTrees&)> grow_round) const {
    const std::size_t end_round = batch.first_round + batch.round_count;
    BoostedTrees& trees = context_.keeps_models ? fit.model.trees : batch.trees;
    while (fit.grown_round_count < end_round) grow_round(trees);
    if (!context_.keeps_models) return;
    const std::size_t trees_per_round = trees.size() / fit.grown_round_count;
    batch.trees.assign(trees.begin() + batch.first_round * trees_per_round,
                       trees.begin() + end_round * trees_per_round);
  }

  [[nodiscard]] std::size_t get_block_size() const {
    return std::clamp<std::size_t>((1 << 15) / data_.schema.get_output_count(), 128, 2048);
  }

  // A rule sends a training row to the same side as its bin did, so the result equals the original scores.
  void restore_training_scores(const TrainingSet& training, Fit& fit) const {
    fit.training_scores = fit.model.make_initial_scores(training.rows.size());
    if (fit.model.trees.empty()) return;
    parallel_for_blocks(training.rows.size(), get_block_size(), [&](std::size_t begin, std::size_t end) {
      context_.check_interrupt();
      BlockPredictor(nullptr, training.inputs, Rows(training.rows).subspan(begin, end - begin))
          .add_trees(fit.model.trees, fit.training_scores.as_view().slice_columns(begin, end - begin));
    });
  }

  void apply_batch(const RoundBatch& batch, const BoostingModelParts& model, TargetScores& target,
                   PredictionSink& sink) const {
    const std::size_t trees_per_round = batch.trees.size() / batch.round_count;
    parallel_for_blocks(target.rows.size(), get_block_size(), [&](std::size_t begin, std::size_t end) {
      context_.check_interrupt();
      const Rows rows = Rows(target.rows).subspan(begin, end - begin);
      const MatrixView scores = target.scores.as_view().slice_columns(begin, rows.size());
      BlockPredictor predictor(model.transformer.get(), data_.inputs, rows);
      constexpr std::size_t max_block_candidates = 16;
      Matrix values(std::min(batch.candidates.size(), max_block_candidates),
                    rows.size() * scores.get_row_count());
      std::size_t added_count = 0;
      for (std::size_t i = 0; i < batch.candidates.size(); ++i) {
        const std::size_t tree_count = (batch.round_counts[i] - batch.first_round) * trees_per_round;
        predictor.add_trees(std::span(batch.trees).first(tree_count).subspan(added_count), scores);
        added_count = tree_count;
        const std::size_t offset = i % max_block_candidates;
        write_boosting_predictions(model.link, scores, values.get_row(offset));
        if (offset + 1 < max_block_candidates && i + 1 < batch.candidates.size()) continue;
        sink.consume({batch.split, batch.candidates.subspan(i - offset, offset + 1), rows,
                      values.as_view().slice_rows(0, offset + 1)});
      }
      predictor.add_trees(std::span(batch.trees).subspan(added_count), scores);
    });
  }

  std::shared_ptr<const TrainingSet> get_training_set(const TrainingKey& key, SharedTrainingSet& shared) {
    const std::scoped_lock shared_lock(shared.mutex);
    if (shared.training == nullptr) shared.training = take_training_set(key);
    if (shared.training == nullptr) {
      shared.training = std::make_shared<const TrainingSet>(make_training_set(
          data_, sorted_ ? &*sorted_ : nullptr, plan_.get_training_rows(key.first), key.second, context_));
    }
    return shared.training;
  }

  std::shared_ptr<const TrainingSet> take_training_set(const TrainingKey& key) {
    const std::scoped_lock lock(mutex_);
    auto node = training_sets_.extract(key);
    if (node.empty()) return nullptr;
    training_set_bytes_ -= node.mapped()->get_size_in_bytes();
    return std::move(node.mapped());
  }

  void retain_training_set(const TrainingKey& key, std::shared_ptr<const TrainingSet> training) {
    const std::scoped_lock lock(mutex_);
    if (score_bytes_ + training_set_bytes_ + training->get_size_in_bytes() > cache_budget_) return;
    training_set_bytes_ += training->get_size_in_bytes();
    training_sets_.emplace(key, std::move(training));
  }

  Fit take_fit(const FitKey& key) {
    const std::scoped_lock lock(mutex_);
    auto node = fits_.extract(key);
    if (node.empty()) return {};
    score_bytes_ -= node.mapped().get_score_bytes();
    return std::move(node.mapped());
  }

  void retain_fit(FitKey key, Fit fit) {
    const std::scoped_lock lock(mutex_);
    if (score_bytes_ + fit.get_score_bytes() > cache_budget_) {
      if (!context_.keeps_models) return;
      fit = {.model = std::move(fit.model), .grown_round_count = fit.grown_round_count};
    }
    score_bytes_ += fit.get_score_bytes();
    fits_.emplace(std::move(key), std::move(fit));
    while (score_bytes_ + training_set_bytes_ > cache_budget_) {
      training_set_bytes_ -= training_sets_.begin()->second->get_size_in_bytes();
      training_sets_.erase(training_sets_.begin());
    }
  }

  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  std::size_t cache_budget_;
  std::optional<SortedColumns> sorted_;

  std::mutex mutex_;
  std::map<FitKey, Fit> fits_;
  std::map<TrainingKey, std::shared_ptr<const TrainingSet>> training_sets_;
  std::size_t score_bytes_ = 0;
  std::size_t training_set_bytes_ = 0;
};

}  // namespace

std::size_t get_boosting_cache_budget(const Dataset& data) {
  const std::size_t table_bytes = data.get_row_count() * data.schema.get_feature_count() * sizeof(double);
  return (std::size_t{112} << 20) + table_bytes;
}

std::unique_ptr<Sweep> make_boosting_sweep(const Dataset& data, const SplitPlan& plan,
                                           const FitContext& context, std::size_t cache_budget) {
  return std::make_unique<BoostingSweep>(data, plan, context, cache_budget);
}

}  // namespace foldwise::trees
