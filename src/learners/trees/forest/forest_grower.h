// Grows the trees of one forest. A tree depends on the seed and its index alone.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/function_ref.h"
#include "learners/trees/cart/bootstrap.h"
#include "learners/trees/cart/incremental_tree.h"

namespace foldwise::trees {

enum class ForestKind { random_forest, extra_trees };

[[nodiscard]] SplitSettings read_forest_settings(ForestKind kind, const Dataset& data, std::size_t row_count,
                                                 const Params& params);
// The draws of one bootstrap sample from `row_count` rows, or zero if every tree gets all rows.
[[nodiscard]] std::size_t read_draw_count(std::size_t row_count, const Params& params);

class ForestGrower {
 public:
  // `data` and `columns`, which covers `rows`, must outlive this.
  ForestGrower(ForestKind kind, const Dataset& data, const FeatureColumns& columns, Rows rows,
               const Params& params, const FitContext& context);

  // In parallel, for each i below `count`: starts tree `first` + i, and calls use_tree(i, tree).
  void visit_trees(std::size_t first, std::size_t count,
                   FunctionRef<void(std::size_t, IncrementalTree&)> use_tree);
  // Frees the threads' scratch memory.
  void release_workers() { workers_.clear(); }
  [[nodiscard]] std::size_t get_size_in_bytes() const { return 3 * training_.get_size_in_bytes(); }

 private:
  struct Worker {
    explicit Worker(const TreeTrainingSet& training) : tree(training) {}

    IncrementalTree tree;
    BootstrapSample bootstrap;
  };

  [[nodiscard]] TreeSample draw_bootstrap_sample(std::uint64_t key, BootstrapSample& bootstrap) const;

  TreeTrainingSet training_;
  std::size_t draw_count_;
  // Whether the classes are balanced in each bootstrap sample.
  bool balances_samples_;
  std::optional<BootstrapSampler> sampler_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace foldwise::trees
