// A fitted boosting model: the inverse link of a sum of trees, on optionally transformed features.
#pragma once

#include "data/transformer.h"
#include "learners/model.h"
#include "learners/trees/boosting/tree_grower.h"

namespace foldwise::trees {

struct BoostingModelParts {
  // May be null.
  std::shared_ptr<const Transformer> transformer;
  objectives::Link link = objectives::Link::identity;
  std::vector<double> initial_scores;
  BoostedTrees trees;

  // An outputs × rows matrix in which each column is `initial_scores`.
  [[nodiscard]] Matrix make_initial_scores(std::size_t row_count) const;
};

// Evaluates trees on one block of rows, which stays in the cache meanwhile.
class BlockPredictor {
 public:
  // `inputs` and `rows` outlive this. `transformer` may be null.
  BlockPredictor(const Transformer* transformer, const Inputs& inputs, Rows rows);
  BlockPredictor(const BlockPredictor&) = delete;
  BlockPredictor& operator=(const BlockPredictor&) = delete;

  // `scores` is outputs × rows.
  void add_trees(std::span<const BoostedTrees::value_type> trees, MatrixView scores);

 private:
  // Applies each rule of a small leafwise tree to all rows, which vectorizes, and is then faster than
  // partitioning them. Returns false, with no effect, if the tree or the block does not suit that.
  [[nodiscard]] bool try_add_by_columns(const Tree& tree, MatrixView scores);

  Inputs inputs_;
  std::vector<Row> rows_;
  ColumnCache columns_;
};

// Converts `scores` (outputs × rows) to predictions in the layout of Model::predict.
void write_boosting_predictions(objectives::Link link, ConstMatrixView scores, std::span<double> predictions);

[[nodiscard]] std::size_t get_tree_size_in_bytes(const BoostedTree& tree);
[[nodiscard]] std::unique_ptr<Model> make_boosting_model(BoostingModelParts parts);
// Throws InputError if `record` is corrupt.
[[nodiscard]] std::unique_ptr<Model> load_boosting_model(const Record& record, const Schema& schema);

}  // namespace foldwise::trees
