// Gives a learner a way to learn from sparse features. Each result has the name and parameters of `dense`,
// and is `dense` itself on a dataset without them.
#pragma once

#include <memory>

#include "learners/learner.h"

namespace foldwise::sparse {

using LearnerPointer = std::shared_ptr<const Learner>;

// These minimise the objective of `dense` on the sparse rows themselves.
[[nodiscard]] LearnerPointer add_sparse_ridge(const LearnerPointer& dense);
[[nodiscard]] LearnerPointer add_sparse_lasso(const LearnerPointer& dense);
[[nodiscard]] LearnerPointer add_sparse_logistic(const LearnerPointer& dense);
[[nodiscard]] LearnerPointer add_sparse_linear_svm(const LearnerPointer& dense);
// Multinomial naive Bayes for the sparse features, times the posterior of `dense` for the others.
[[nodiscard]] LearnerPointer add_multinomial_bayes(const LearnerPointer& dense);

// Fits each learner that needs it on the compact form of data/sparse_compactor.h.
[[nodiscard]] Learners add_compact_forms(Learners learners);

// Uses `sparse` for a schema with sparse features, and `dense` for any other. The traits are those of
// `sparse`.
[[nodiscard]] LearnerPointer dispatch_by_storage(const LearnerPointer& dense, const LearnerPointer& sparse);

[[nodiscard]] inline LearnerInfo declare_sparse_support(LearnerInfo info) {
  info.accepts_sparse = true;
  return info;
}

}  // namespace foldwise::sparse
