// A fitted ensemble of exact trees. No tree depends on how many follow it, so every smaller ensemble is a
// prefix, and one pass over the trees predicts for all of them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "learners/model.h"
#include "learners/trees/tree.h"

namespace foldwise::trees {

// How the trees' outputs become a prediction. The outputs already include any factor, except for the median.
enum class Aggregation {
  sum,
  // The sum divided by the total of the trees' weights.
  mean,
  // The logistic function, or softmax for several outputs, of the sum or of the mean.
  softmax_of_sum,
  softmax_of_mean,
  weighted_median
};

struct TreeEnsemble {
  Aggregation aggregation = Aggregation::sum;
  // What the trees' outputs are added to.
  std::vector<double> initial_scores;
  std::vector<Tree> trees;
  // Empty if every tree weighs 1.
  std::vector<double> weights;

  // Row i of `predictions` gets those of the first tree_counts[i] trees, in the layout of Model::predict.
  // `tree_counts` are ascending, from 1 to the number of trees.
  void predict_prefixes(const Inputs& inputs, Rows rows, std::span<const std::size_t> tree_counts,
                        MatrixView predictions) const;
};

[[nodiscard]] std::unique_ptr<Model> make_ensemble_model(TreeEnsemble ensemble);
// Throws InputError if `record` is corrupt.
[[nodiscard]] std::unique_ptr<Model> load_ensemble_model(const Record& record, const Schema& schema,
                                                         Aggregation aggregation);

// Throws InputError unless `tree_count` more trees of the mean size in `sample` fit in memory.
void require_tree_memory(std::span<const Tree> sample, std::size_t tree_count, std::string_view learner_name);

// Replaces the scores of one row by probabilities: the logistic function for one score, else softmax.
void apply_softmax(std::span<double> scores);

}  // namespace foldwise::trees
