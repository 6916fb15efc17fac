// The interface of boosting's growth policies.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "core/random.h"
#include "learners/trees/boosting/symmetric_tree.h"
#include "learners/trees/boosting/training_loss.h"

namespace foldwise::trees {

using BoostedTree = std::variant<Tree, SymmetricTree>;
// Shared, because the models of several round counts have the same first trees.
using BoostedTrees = std::vector<std::shared_ptr<const BoostedTree>>;

class TreeGrower {
 public:
  virtual ~TreeGrower() = default;
  // Appends one round's trees to `trees`, and adds their values to `scores` (outputs × training rows). The
  // result depends on the arguments alone, so that a new grower can continue a fit.
  virtual void grow_round(TrainingLoss& loss, Random& random, MatrixView scores, BoostedTrees& trees) = 0;
};

}  // namespace foldwise::trees
