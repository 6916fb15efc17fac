#include "learners/drop_in/drop_in_learners.h"

#include "learners/registry.h"

namespace foldwise::drop_in {

std::shared_ptr<const Learner> find_sweep_learner(std::string_view name) {
  static const Learners learners = {make_lbfgs_logistic_learner(),
                                    make_sparse_forest_learner(trees::ForestKind::random_forest),
                                    make_sparse_forest_learner(trees::ForestKind::extra_trees)};
  for (const auto& learner : learners) {
    if (learner->get_info().name == name) return learner;
  }
  return find_learner(name);
}

}  // namespace foldwise::drop_in
