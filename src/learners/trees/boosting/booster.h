// Runs the rounds of one configuration on one training set.
//
// The state of a fit is its round count and its training scores. A booster holds only scratch memory, so it
// can be discarded between the requests that continue a fit.
#pragma once

#include "learners/trees/boosting/boosting_model.h"
#include "learners/trees/boosting/training_set.h"

namespace foldwise::trees {

class Booster {
 public:
  // `training` outlives this.
  Booster(const TrainingSet& training, const Schema& schema, BoostingOptions options,
          const FitContext& context);

  // The model before any round.
  [[nodiscard]] BoostingModelParts make_initial_model() const;
  // Appends the trees of the zero-based `round` to `trees`, and updates `scores` (outputs × training rows).
  void grow_round(std::size_t round, MatrixView scores, BoostedTrees& trees);

 private:
  const TrainingSet& training_;
  FitContext context_;
  // Keys the random draws, so that they differ between splits and cancel when fold models are averaged.
  std::uint64_t training_key_;
  std::unique_ptr<const objectives::Objective> objective_;
  // Empty without class weights.
  std::vector<double> balanced_weights_;
  objectives::Targets targets_;
  TrainingLoss loss_;
  std::unique_ptr<TreeGrower> grower_;
};

}  // namespace foldwise::trees
