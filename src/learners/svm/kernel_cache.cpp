#include "learners/svm/kernel_cache.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "learners/svm/row_arithmetic.h"

namespace foldwise::svm {
namespace {

// Computing one row reads every point. Once they exceed the CPU cache, eight rows take little longer than
// one. In very high dimensions nearly every point is a support vector, so no computed row is wasted.
std::size_t choose_batch_size(std::size_t points, std::size_t dimensions) {
  constexpr std::size_t cache_capacity = 1 << 16;
  if (dimensions >= 1024) return 64;
  return dimensions >= 16 && points * dimensions > cache_capacity ? 8 : 1;
}

}  // namespace

FeatureSpace::FeatureSpace(EncodedFeatures encoded) : points(std::move(encoded)) {
  for (std::size_t point = 0; point < neighbors::get_point_count(points); ++point) {
    const auto numbers = points.numeric_values.get_row(point);
    norms.push_back(std::inner_product(numbers.begin(), numbers.end(), numbers.begin(),
                                       static_cast<double>(points.one_hot_indices.get_column_count())));
  }
  const double largest = std::ranges::max(norms);
  if (std::isnormal(largest)) scale = std::ldexp(1.0, -std::ilogb(largest));
}

Kernel FeatureSpace::rescale_kernel(Kernel kernel) const {
  const double largest = std::ranges::max(norms);
  if (!(largest < 1e300)) throw FitError("the features are too large to square; use --scale standard");
  if (kernel.kind != KernelKind::rbf &&
      std::pow(kernel.gamma * largest + std::abs(kernel.coef0), kernel.degree) > 1e30)
    throw FitError("the kernel's values overflow; scale the features, or lower gamma or degree");
  kernel.gamma /= scale;
  return kernel;
}

PairwiseRowCache::PairwiseRowCache(const FeatureSpace& space, Rows members, PairwiseMetric metric,
                                   std::size_t kernel_count, Workspace& workspace)
    : space_(space),
      members_(members),
      metric_(metric),
      panels_(space.points, members),
      batch_size_(choose_batch_size(members.size(), neighbors::get_dimension_count(space.points))),
      computed_flags_(divide_round_up(members.size(), batch_size_)) {
  if (kernel_count > 1) cache_.emplace(workspace, members.size() * get_padded_size());
}

void PairwiseRowCache::compute_rows(std::size_t first, std::size_t count, float* values) const {
  Matrix exact(count, get_padded_size());
  panels_.compute_pairwise(metric_, space_.points, members_.subspan(first, count), exact);
  narrow_to_float(exact.get_values(), space_.scale, values);
}

std::span<const float> PairwiseRowCache::get_batch(std::size_t index, float* scratch) {
  const std::size_t first = index / batch_size_ * batch_size_;
  const std::size_t count = std::min(batch_size_, members_.size() - first);
  float* const values = cache_ ? cache_->data() + first * get_padded_size() : scratch;
  if (cache_) {
    std::call_once(computed_flags_[index / batch_size_], [&] { compute_rows(first, count, values); });
  } else {
    compute_rows(first, count, values);
  }
  return {values, count * get_padded_size()};
}

KernelRowCache::KernelRowCache(PairwiseRowCache& pairwise, const Kernel& kernel, Workspace& workspace,
                               const FitContext& context)
    : pairwise_(pairwise),
      kernel_(pairwise.get_space().rescale_kernel(kernel)),
      context_(context),
      diagonal_(pairwise.get_padded_size(), 0.0F),
      values_(workspace, pairwise.get_point_indices().size() * pairwise.get_padded_size()),
      rows_(pairwise.get_point_indices().size(), nullptr) {
  const FeatureSpace& space = pairwise.get_space();
  if (kernel.get_pairwise_metric() == PairwiseMetric::product)
    std::ranges::transform(pairwise.get_point_indices(), diagonal_.begin(),
                           [&](Row i) { return space.norms[i] * space.scale; });
  kernel_.apply(diagonal_, diagonal_);
}

const float* KernelRowCache::get_row(std::size_t index) {
  if (rows_[index] == nullptr) {
    context_.check_interrupt();
    float* const values = values_.data() + cached_row_count_ * diagonal_.size();
    const std::span<const float> batch = pairwise_.get_batch(index, values);
    kernel_.apply(batch, {values, batch.size()});
    std::size_t made = index - index % pairwise_.get_batch_size();
    for (std::size_t at = 0; at < batch.size(); at += diagonal_.size(), ++cached_row_count_)
      rows_[made++] = values + at;
  }
  return rows_[index];
}

void subtract_kernel_products(const FeatureSpace& space, const Kernel& kernel, Rows changed,
                              std::span<const double> changes, Rows members, std::span<double> residuals,
                              const FitContext& context) {
  constexpr std::size_t batch_size = 8;
  const Kernel scaled = space.rescale_kernel(kernel);
  parallel_for_blocks(members.size(), 8 * PointPanels::panel_size, [&](std::size_t begin, std::size_t end) {
    context.check_interrupt();
    const PointPanels panels(space.points, members.subspan(begin, end - begin));
    Matrix pairwise(batch_size, panels.get_padded_size());
    BasicMatrix<float> values(batch_size, panels.get_padded_size());
    std::vector<const float*> rows(batch_size);
    for (std::size_t i = 0; i < batch_size; ++i) rows[i] = values.get_row(i).data();
    for (std::size_t first = 0; first < changed.size(); first += batch_size) {
      const std::size_t count = std::min(batch_size, changed.size() - first);
      const auto made = values.get_values().first(count * values.get_column_count());
      panels.compute_pairwise(kernel.get_pairwise_metric(), space.points, changed.subspan(first, count),
                              pairwise);
      narrow_to_float(pairwise.get_values().first(made.size()), space.scale, made.data());
      scaled.apply(made, made);
      subtract_rows(rows, changes.subspan(first, count), residuals.subspan(begin, values.get_column_count()));
    }
  });
}

}  // namespace foldwise::svm
