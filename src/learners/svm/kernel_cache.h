// The kernel matrix of a set of training points. Rows are computed in batches on first access. Values are
// single precision, as in libsvm.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "learners/learner.h"
#include "learners/svm/kernel.h"
#include "learners/svm/workspace.h"

namespace foldwise::svm {

// A training set's points, with the scale that brings their pairwise values into float's range.
struct FeatureSpace {
  EncodedFeatures points;
  // The squared norm of each point.
  std::vector<double> norms;
  // A power of two that multiplies pairwise values.
  double scale = 1;

  explicit FeatureSpace(EncodedFeatures encoded);

  // The kernel that gives the same values from scaled pairwise values. Throws FitError if they overflow.
  [[nodiscard]] Kernel rescale_kernel(Kernel kernel) const;
};

// The matrix of squared distances or dot products among a set of points.
class PairwiseRowCache {
 public:
  // `space` and `members` must outlive it. If `kernel_count` > 1, rows are cached, and any thread may read
  // them.
  PairwiseRowCache(const FeatureSpace& space, Rows members, PairwiseMetric metric, std::size_t kernel_count,
                   Workspace& workspace);

  [[nodiscard]] const FeatureSpace& get_space() const { return space_; }
  [[nodiscard]] Rows get_point_indices() const { return members_; }
  [[nodiscard]] std::size_t get_padded_size() const { return panels_.get_padded_size(); }
  [[nodiscard]] std::size_t get_batch_size() const { return batch_size_; }
  // The batch that contains row `index`: the cached one, or `scratch` filled with it.
  [[nodiscard]] std::span<const float> get_batch(std::size_t index, float* scratch);

 private:
  void compute_rows(std::size_t first, std::size_t count, float* values) const;

  const FeatureSpace& space_;
  Rows members_;
  PairwiseMetric metric_;
  PointPanels panels_;
  std::size_t batch_size_;
  std::optional<Workspace::ScratchBuffer> cache_;
  std::vector<std::once_flag> computed_flags_;
};

// Not thread-safe.
class KernelRowCache {
 public:
  KernelRowCache(PairwiseRowCache& pairwise, const Kernel& kernel, Workspace& workspace,
                 const FitContext& context);

  [[nodiscard]] std::span<const float> get_diagonal() const { return diagonal_; }
  // Padded to whole panels.
  [[nodiscard]] const float* get_row(std::size_t index);

 private:
  PairwiseRowCache& pairwise_;
  Kernel kernel_;
  const FitContext& context_;
  Buffer<float> diagonal_;
  Workspace::ScratchBuffer values_;
  std::size_t cached_row_count_ = 0;
  std::vector<const float*> rows_;
};

// Subtracts the sum of changes[i] * kernel(changed[i], member) from the residual of each of `members`. The
// kernel values equal KernelRowCache's, but are not cached. `residuals` is padded to whole panels.
void subtract_kernel_products(const FeatureSpace& space, const Kernel& kernel, Rows changed,
                              std::span<const double> changes, Rows members, std::span<double> residuals,
                              const FitContext& context);

}  // namespace foldwise::svm
