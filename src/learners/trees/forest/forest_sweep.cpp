// Scores every tree count and all size limits from one forest per split. Each tree is added to running sums
// for the rows to predict, and then discarded.
#include <algorithm>
#include <map>

#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/cart/warm_start_sweep.h"
#include "learners/trees/forest/forest.h"
#include "learners/trees/forest/routed_rows.h"

namespace foldwise::trees {
namespace {

// The running sums of one split. A larger grid is evaluated in several passes.
constexpr std::size_t max_sum_count = 1 << 22;

// The candidates of one pass over the trees.
struct ForestPass {
  struct Candidate {
    std::size_t index;
    std::size_t tree_count;
    // An index into `limits`.
    std::size_t subtree;
  };

  std::vector<TreeSizeLimits> limits;
  // Sorted by tree count.
  std::vector<Candidate> candidates;
};

struct ForestFit {
  std::unique_ptr<ForestGrower> grower;
  // The rows of all prediction targets, concatenated.
  std::vector<Row> rows;
  std::vector<TreeSizeLimits> limits;
  // For each of `limits`, the sums of the first `tree_count` trees, in the layout of Model::predict.
  Matrix sums;
  // no_limit if the rows of `sums` have stopped at different counts.
  std::size_t tree_count = no_limit;

  [[nodiscard]] std::size_t get_size_in_bytes() const {
    return grower->get_size_in_bytes() + Rows(rows).size_bytes() + sums.get_values().size_bytes();
  }
};

class ForestSweep final : public WarmStartSweep<ForestFit> {
 public:
  ForestSweep(ForestKind kind, const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : WarmStartSweep(data, plan, context), kind_(kind), output_count_(data.schema.get_output_count()) {}

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "one sort, and one ensemble a split";
  }

 private:
  [[nodiscard]] Params reset_size_params(const Params& params) const override {
    return reset_size_limits(params).with_value("n_estimators", 1.0);
  }

  void evaluate_group(const SweepRequest& request, std::size_t split, std::vector<std::size_t> group,
                      std::unique_ptr<ForestFit>& fit) const override {
    if (!fit) {
      fit = std::make_unique<ForestFit>(
          std::make_unique<ForestGrower>(kind_, data_, *columns_, plan_.get_training_rows(split),
                                         request.candidates[group.front()], context_));
    }
    const std::vector<PredictionTarget> targets = request.get_targets(plan_, split);
    std::vector<Row> rows;
    for (const PredictionTarget& target : targets) rows.append_range(target.rows);
    for (const ForestPass& pass : plan_passes(request, split, group, rows.size())) {
      if (fit->tree_count > pass.candidates.front().tree_count || fit->limits != pass.limits ||
          fit->rows != rows) {
        fit->rows = rows;
        fit->limits = pass.limits;
        fit->sums = Matrix(pass.limits.size(), rows.size() * output_count_, 0.0);
        fit->tree_count = 0;
      }
      run_pass(pass, split, targets, *fit);
    }
    fit->grower->release_workers();
  }

  [[nodiscard]] std::vector<ForestPass> plan_passes(const SweepRequest& request, std::size_t split,
                                                    std::span<const std::size_t> group,
                                                    std::size_t row_count) const {
    std::map<TreeSizeLimits, std::vector<std::size_t>> candidates_by_limits;
    const std::size_t training_size = plan_.get_training_size(split);
    for (const std::size_t index : group)
      candidates_by_limits[read_size_limits(training_size, request.candidates[index])].push_back(index);
    const std::size_t pass_size =
        std::clamp<std::size_t>(max_sum_count / (row_count * output_count_ + 1), 1, max_subtrees);
    std::vector<ForestPass> passes(1);
    for (const auto& [limits, indices] : candidates_by_limits) {
      if (passes.back().limits.size() == pass_size) passes.emplace_back();
      ForestPass& pass = passes.back();
      for (const std::size_t index : indices)
        pass.candidates.push_back(
            {index, request.candidates[index].get_count("n_estimators"), pass.limits.size()});
      pass.limits.push_back(limits);
    }
    for (ForestPass& pass : passes)
      std::ranges::stable_sort(pass.candidates, {}, &ForestPass::Candidate::tree_count);
    return passes;
  }

  // Trees are grown in parallel and added in order, so the sums do not depend on the thread count.
  void run_pass(const ForestPass& pass, std::size_t split, std::span<const PredictionTarget> targets,
                ForestFit& fit) const {
    std::vector<std::size_t> offset_by_row(data_.get_row_count());
    for (std::size_t i = 0; i < fit.rows.size(); ++i) offset_by_row[fit.rows[i]] = i * output_count_;
    std::vector<std::size_t> last_counts(pass.limits.size());
    for (const ForestPass::Candidate& candidate : pass.candidates)
      last_counts[candidate.subtree] = candidate.tree_count;

    std::span pending(pass.candidates);
    const auto emit_completed = [&] {
      const auto is_complete = [&](const auto& candidate) { return candidate.tree_count == fit.tree_count; };
      const std::size_t count = std::ranges::find_if_not(pending, is_complete) - pending.begin();
      if (count > 0) emit_means(pending.first(count), split, targets, fit.sums);
      pending = pending.subspan(count);
    };
    emit_completed();
    std::vector<RoutedRows> routed(get_thread_count() *
                                   std::clamp<std::size_t>((1 << 16) / fit.rows.size(), 1, 8));
    while (!pending.empty()) {
      const std::size_t count = std::min(routed.size(), pending.back().tree_count - fit.tree_count);
      fit.grower->visit_trees(fit.tree_count, count, [&](std::size_t index, IncrementalTree& tree) {
        SubtreeMask subtrees = 0;
        for (std::size_t subtree = 0; subtree < last_counts.size(); ++subtree)
          subtrees |= static_cast<SubtreeMask>(fit.tree_count + index < last_counts[subtree]) << subtree;
        routed[index].route_rows(tree, pass.limits, subtrees, data_.inputs, *columns_, fit.rows);
      });
      for (const RoutedRows& tree_rows : std::span(routed).first(count)) {
        tree_rows.add_outputs(offset_by_row, fit.sums);
        ++fit.tree_count;
        emit_completed();
      }
    }
    if (std::ranges::min(last_counts) < fit.tree_count) fit.tree_count = no_limit;
  }

  void emit_means(std::span<const ForestPass::Candidate> candidates, std::size_t split,
                  std::span<const PredictionTarget> targets, ConstMatrixView sums) const {
    std::vector<std::size_t> indices;
    indices.reserve(candidates.size());
    for (const ForestPass::Candidate& candidate : candidates) indices.push_back(candidate.index);
    const auto tree_count = static_cast<double>(candidates.front().tree_count);
    const std::size_t block_size =
        std::clamp<std::size_t>((1 << 15) / (indices.size() * output_count_), 128, 2048);
    std::size_t first_row = 0;
    for (const PredictionTarget& target : targets) {
      parallel_for_blocks(target.rows.size(), block_size, [&](std::size_t begin, std::size_t end) {
        Matrix means(indices.size(), (end - begin) * output_count_);
        for (std::size_t i = 0; i < indices.size(); ++i) {
          const double* const block_sums = &sums(candidates[i].subtree, (first_row + begin) * output_count_);
          for (std::size_t j = 0; j < means.get_column_count(); ++j) means(i, j) = block_sums[j] / tree_count;
        }
        target.sink->consume({split, indices, Rows(target.rows).subspan(begin, end - begin), means});
      });
      first_row += target.rows.size();
    }
  }

  ForestKind kind_;
  std::size_t output_count_;
};

}  // namespace

std::unique_ptr<Sweep> make_forest_sweep(ForestKind kind, const Dataset& data, const SplitPlan& plan,
                                         const FitContext& context) {
  return std::make_unique<ForestSweep>(kind, data, plan, context);
}

}  // namespace foldwise::trees
