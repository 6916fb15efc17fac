// Scores every tree count and size limit from one forest a split, grown on the columns of a sparse matrix.
#include <algorithm>
#include <map>
#include <stdexcept>

#include "core/parallel.h"
#include "core/random.h"
#include "data/sparse_encoder.h"
#include "foldwise/error.h"
#include "learners/drop_in/drop_in_learners.h"
#include "learners/drop_in/sparse_tree.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/forest/forest.h"

namespace foldwise::drop_in {
namespace {

// One split's rows, numbered from zero: the training rows, and apart from them those of all the targets.
struct ForestSplit {
  std::size_t index = 0;
  // With no features.
  Dataset training;
  std::vector<PredictionTarget> targets;
  // Subtracted from a numeric target, so that no digits cancel in a node's variance.
  double target_mean = 0;
  SparseTreeInputs inputs;
};

ForestSplit make_forest_split(const Dataset& data, const SplitPlan& plan, const SweepRequest& request,
                              std::size_t split) {
  const std::vector<Row> rows = plan.get_training_rows(split);
  std::vector<PredictionTarget> targets = request.get_targets(plan, split);
  std::vector<Row> predicted;
  for (const PredictionTarget& target : targets) predicted.append_range(target.rows);
  const SparseBlock& block = *data.inputs.sparse_blocks.front();
  const SparseEncoder encoder = SparseEncoder::fit(block, rows, Scaling::none);
  SparseMatrix encoded = encoder.encode(block, rows);
  SortedSparseColumns columns(encoded);
  ForestSplit result{.index = split,
                     .training = {.schema = data.schema,
                                  .target = gather_elements(data.target, rows),
                                  .weights = gather_weights(data, rows)},
                     .targets = std::move(targets),
                     .target_mean = data.is_classification() ? 0 : compute_target_moments(data, rows).mean,
                     .inputs = {.training = std::move(encoded),
                                .training_columns = std::move(columns),
                                .predicted_columns = SortedSparseColumns(encoder.encode(block, predicted)),
                                .predicted_row_count = predicted.size(),
                                .feature_count = block.matrix->column_count,
                                .sum_count = std::max<std::size_t>(1, data.schema.classes.size())}};
  for (const Row row : rows) {
    result.inputs.sum_indices.push_back(data.is_classification() ? data.get_class(row) : 0);
    result.inputs.targets.push_back(data.is_classification() ? 1 : data.target[row] - result.target_mean);
  }
  return result;
}

// The weights of each tree's rows, by the rules of trees::ForestGrower.
class TreeWeights {
 public:
  TreeWeights(const Dataset& training, const Params& params)
      : training_(training),
        rows_(make_indices(training.get_row_count())),
        draw_count_(trees::read_draw_count(rows_.size(), params)),
        balances_samples_(draw_count_ > 0 && params.has_keyword("class_weight", "balanced_subsample")),
        weights_(balances_samples_ || params.has_keyword("class_weight", "none")
                     ? training.weights
                     : balance_classes(training.weights)),
        sampler_(rows_, weights_) {}

  [[nodiscard]] std::vector<double> draw_weights(std::uint64_t key) const {
    if (draw_count_ == 0) return weights_;
    trees::BootstrapSample sample{.counts = std::vector<double>(rows_.size(), 0.0)};
    sampler_.draw_sample(draw_count_, trees::KeyedRandom(key), sample);
    return balances_samples_ ? balance_classes(std::move(sample.counts)) : std::move(sample.counts);
  }

 private:
  [[nodiscard]] std::vector<double> balance_classes(std::vector<double> weights) const {
    const std::vector<double> factors = trees::compute_balancing_factors(training_, rows_, weights);
    for (const Row row : rows_)
      weights[row] = weights[row] > 0 ? weights[row] * factors[training_.get_class(row)] : 0;
    return weights;
  }

  const Dataset& training_;
  std::vector<Row> rows_;
  std::size_t draw_count_;
  bool balances_samples_;
  std::vector<double> weights_;
  trees::BootstrapSampler sampler_;
};

void emit_forest_means(const ForestSplit& split, const Matrix& totals, std::size_t tree_count,
                       std::size_t candidate) {
  const bool is_classification = split.training.is_classification();
  const std::size_t output_count = split.training.schema.get_output_count();
  std::size_t first = 0;
  for (const PredictionTarget& target : split.targets) {
    Matrix values(1, target.rows.size() * output_count);
    for (std::size_t i = 0; i < target.rows.size(); ++i) {
      std::ranges::transform(totals.get_row(first + i).last(output_count), &values(0, i * output_count),
                             [&](double total) {
                               return is_classification ? std::clamp(total / tree_count, 0.0, 1.0)
                                                        : split.target_mean + total / tree_count;
                             });
    }
    target.sink->consume({split.index, {&candidate, 1}, target.rows, values});
    first += target.rows.size();
  }
}

class SparseForestSweep final : public Sweep {
 public:
  SparseForestSweep(trees::ForestKind kind, const Dataset& data, const SplitPlan& plan,
                    const FitContext& context)
      : kind_(kind), data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    // Each distinct set of size limits holds a sum for every row.
    constexpr std::size_t max_candidates_per_forest = 64;
    const std::vector<std::vector<std::size_t>> groups = trees::group_by_shared_tree(request.candidates);
    parallel_for(request.splits.size(), [&](std::size_t i) {
      const ForestSplit split = make_forest_split(data_, plan_, request, request.splits[i]);
      for (const std::span<const std::size_t> group : groups) {
        for (std::size_t first = 0; first < group.size(); first += max_candidates_per_forest)
          score_forest(split, request.candidates,
                       group.subspan(first, std::min(max_candidates_per_forest, group.size() - first)));
      }
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "one forest a split, on sparse columns";
  }

 private:
  void score_forest(const ForestSplit& split, std::span<const Params> candidates,
                    std::span<const std::size_t> group) const {
    constexpr std::size_t batch_size = 16;
    const std::size_t row_count = split.training.get_row_count();
    const auto get_limits = [&](std::size_t candidate) {
      return trees::read_size_limits(row_count, candidates[candidate]);
    };
    const auto get_tree_count = [&](std::size_t candidate) {
      return candidates[candidate].get_count("n_estimators");
    };
    std::map<trees::TreeSizeLimits, Matrix> totals;
    trees::TreeSizeLimits loosest = get_limits(group.front());
    std::size_t tree_count = 0;
    for (const std::size_t candidate : group) {
      const trees::TreeSizeLimits limits = get_limits(candidate);
      totals.try_emplace(limits, split.inputs.predicted_row_count, split.inputs.sum_count, 0.0);
      loosest.max_depth = std::max(loosest.max_depth, limits.max_depth);
      loosest.min_split_rows = std::min(loosest.min_split_rows, limits.min_split_rows);
      tree_count = std::max(tree_count, get_tree_count(candidate));
    }
    const trees::SplitSettings settings =
        trees::read_forest_settings(kind_, data_, row_count, candidates[group.front()]);
    const TreeWeights weights(split.training, candidates[group.front()]);
    for (std::size_t first = 0; first < tree_count; first += batch_size) {
      std::vector<RoutedTree> batch(std::min(batch_size, tree_count - first));
      parallel_for(batch.size(), [&](std::size_t i) {
        context_.check_interrupt();
        Random random(context_.seed, "forest", {first + i});
        const std::uint64_t root_key = random.draw_bits();
        batch[i] = grow_sparse_tree(split.inputs, weights.draw_weights(random.draw_bits()), settings, loosest,
                                    root_key);
      });
      for (std::size_t i = 0; i < batch.size(); ++i) {
        for (auto& [limits, sums] : totals) batch[i].add_predictions(limits, sums);
        for (const std::size_t candidate : group) {
          if (get_tree_count(candidate) == first + i + 1)
            emit_forest_means(split, totals.at(get_limits(candidate)), first + i + 1, candidate);
        }
      }
    }
  }

  trees::ForestKind kind_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
};

LearnerInfo make_sparse_forest_info(LearnerInfo info) {
  info.name = "sparse_" + info.name;
  info.accepts_sparse = true;
  return info;
}

class SparseForestLearner final : public LearnerWrapper {
 public:
  SparseForestLearner(trees::ForestKind kind, const std::shared_ptr<const Learner>& dense)
      : LearnerWrapper(make_sparse_forest_info(dense->get_info()), dense), kind_(kind) {}

  void validate_params(const Dataset& data, const Params& params) const override {
    // Each tree marks the columns that it draws.
    constexpr std::size_t max_column_count = 1 << 22;
    inner_->validate_params(data, params);
    if (data.schema.get_feature_count() > 0 || data.schema.sparse_features.size() != 1 ||
        data.schema.get_total_feature_count() > max_column_count)
      throw InputError("the engine's sparse forest needs one sparse matrix of at most 4,194,304 columns.");
    if (!trees::read_size_limits(data.get_row_count(), params).is_local() ||
        params.has_keyword("criterion", "poisson"))
      throw InputError("the engine's sparse forest has no max_leaf_nodes, ccp_alpha or criterion=poisson.");
  }

  // The drop-ins refit with scikit-learn itself.
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& /*data*/, Rows /*rows*/, const Params& /*params*/,
                                           const FitContext& /*context*/) const override {
    throw std::logic_error("a sparse forest stores no model");
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<SparseForestSweep>(kind_, data, plan, context);
  }

 private:
  trees::ForestKind kind_;
};

}  // namespace

std::shared_ptr<const Learner> make_sparse_forest_learner(trees::ForestKind kind) {
  return std::make_shared<SparseForestLearner>(kind, std::make_shared<trees::ForestLearner>(kind));
}

}  // namespace foldwise::drop_in
