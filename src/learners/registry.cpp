#include "learners/registry.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "learners/meta/ensemble.h"
#include "learners/sparse/sparse_learners.h"

namespace foldwise {

// Each factory is defined in its learner's source file.
using LearnerFactory = std::shared_ptr<const Learner>();
LearnerFactory make_constant_learner, make_last_value_learner, make_same_season_learner,
    make_seasonal_growth_learner;
namespace linear {
LearnerFactory make_least_squares_learner, make_ridge_learner, make_lasso_learner, make_elastic_net_learner,
    make_lda_learner, make_naive_bayes_learner, make_polynomial_learner;
}
namespace logistic {
LearnerFactory make_logistic_learner;
}
namespace neighbors {
LearnerFactory make_knn_learner;
}
namespace neural {
LearnerFactory make_mlp_learner;
}
namespace svm {
LearnerFactory make_svm_learner, make_linear_svm_learner;
}
namespace trees {
LearnerFactory make_tree_learner, make_forest_learner, make_extra_trees_learner, make_adaboost_learner,
    make_gradient_boosting_learner, make_boosting_learner;
}

const Learners& get_built_in_learners() {
  // Simplest first.
  static const Learners learners = sparse::add_compact_forms({
      make_constant_learner(),
      make_last_value_learner(),
      make_same_season_learner(),
      make_seasonal_growth_learner(),
      sparse::add_sparse_ridge(linear::make_least_squares_learner()),
      sparse::add_sparse_ridge(linear::make_ridge_learner()),
      sparse::add_sparse_lasso(linear::make_lasso_learner()),
      sparse::add_sparse_lasso(linear::make_elastic_net_learner()),
      sparse::add_sparse_logistic(logistic::make_logistic_learner()),
      sparse::add_sparse_linear_svm(svm::make_linear_svm_learner()),
      linear::make_lda_learner(),
      sparse::add_multinomial_bayes(linear::make_naive_bayes_learner()),
      linear::make_polynomial_learner(),
      trees::make_tree_learner(),
      neighbors::make_knn_learner(),
      svm::make_svm_learner(),
      trees::make_forest_learner(),
      trees::make_extra_trees_learner(),
      trees::make_adaboost_learner(),
      trees::make_gradient_boosting_learner(),
      trees::make_boosting_learner(),
      neural::make_mlp_learner(),
  });
  return learners;
}

std::size_t get_simplicity_rank(const LearnerInfo& info) {
  const Learners& learners = get_built_in_learners();
  const auto is_match = [&](const auto& learner) {
    return !info.is_external && learner->get_info().name == info.name;
  };
  return std::ranges::find_if(learners, is_match) - learners.begin();
}

std::shared_ptr<const Learner> find_learner(std::string_view name) {
  if (name == ensemble_name) return make_ensemble_learner();
  std::vector<std::string> names;
  for (const auto& learner : get_built_in_learners()) {
    if (learner->get_info().name == name) return learner;
    names.push_back(learner->get_info().name);
  }
  names.emplace_back(ensemble_name);
  throw InputError(fmt::format("there is no model {}.{} The models are {}.", quote_text(name),
                               format_suggestion(name, names), format_list(names, "and", names.size())));
}

}  // namespace foldwise
