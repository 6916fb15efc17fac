#include "learners/trees/forest/forest_grower.h"

#include <algorithm>

#include "core/random.h"
#include "learners/trees/cart/parallel_workers.h"
#include "learners/trees/cart/tree_parameters.h"

namespace foldwise::trees {

SplitSettings read_forest_settings(ForestKind kind, const Dataset& data, std::size_t row_count,
                                   const Params& params) {
  SplitSettings settings = read_split_settings(data, row_count, params);
  settings.has_random_thresholds = kind == ForestKind::extra_trees;
  // Rarer levels have no reliable mean by which to sort them.
  if (kind == ForestKind::random_forest) settings.min_level_rows = 5;
  return settings;
}

std::size_t read_draw_count(std::size_t row_count, const Params& params) {
  if (params.has_keyword("bootstrap", "false")) return 0;
  if (params.has_keyword("max_samples", "none")) return row_count;
  const double max_samples = params.get_number("max_samples");
  return static_cast<std::size_t>(std::max(1.0, max_samples <= 1 ? max_samples * row_count : max_samples));
}

ForestGrower::ForestGrower(ForestKind kind, const Dataset& data, const FeatureColumns& columns, Rows rows,
                           const Params& params, const FitContext& context)
    : training_(data, columns, rows, read_forest_settings(kind, data, rows.size(), params), context),
      draw_count_(read_draw_count(rows.size(), params)),
      balances_samples_(draw_count_ > 0 && params.has_keyword("class_weight", "balanced_subsample")) {
  if (!balances_samples_ && !params.has_keyword("class_weight", "none"))
    training_.scale_class_weights(compute_balancing_factors(data, rows, data.weights));
  if (draw_count_ == 0) return;
  const bool has_weights = training_.weight_kind != WeightKind::row_counts;
  sampler_.emplace(training_.rows, has_weights ? training_.weights : std::span<const double>());
}

// The rows' weights have decided the draws, so a tree weights each row by its draw count alone.
TreeSample ForestGrower::draw_bootstrap_sample(std::uint64_t key, BootstrapSample& bootstrap) const {
  const Dataset& data = training_.data;
  bootstrap.counts.resize(data.get_row_count());
  sampler_->draw_sample(draw_count_, KeyedRandom(key), bootstrap);
  if (balances_samples_) {
    const std::vector<double> factors = compute_balancing_factors(data, bootstrap.rows, bootstrap.counts);
    for (const Row row : bootstrap.rows) bootstrap.counts[row] *= factors[data.get_class(row)];
  }
  return {bootstrap.rows, data.target, bootstrap.counts,
          balances_samples_ ? WeightKind::reals : WeightKind::integers};
}

void ForestGrower::visit_trees(std::size_t first, std::size_t count,
                               FunctionRef<void(std::size_t, IncrementalTree&)> use_tree) {
  parallel_for_workers(
      count, workers_, [&] { return std::make_unique<Worker>(training_); },
      [&](Worker& worker, std::size_t index) {
        training_.context.check_interrupt();
        Random random(training_.context.seed, "forest", {first + index});
        const std::uint64_t root_key = random.draw_bits();
        worker.tree.start_tree(sampler_ ? draw_bootstrap_sample(random.draw_bits(), worker.bootstrap)
                                        : training_.get_full_sample(),
                               root_key);
        use_tree(index, worker.tree);
      });
}

}  // namespace foldwise::trees
