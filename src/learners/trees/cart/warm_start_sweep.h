// The base of the exact tree learners' sweeps: one sort for all splits, one fit per split for candidates that
// differ only in size, and a cache of fits from which a later request for larger sizes is warm-started.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "core/parallel.h"
#include "learners/trees/cart/feature_columns.h"

namespace foldwise::trees {

// `Fit` provides get_size_in_bytes(). Cache hits do not change predictions.
template <class Fit>
class WarmStartSweep : public Sweep {
 public:
  WarmStartSweep(const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) final {
    if (!columns_) columns_.emplace(data_.inputs, make_indices(data_.get_row_count()), context_);
    std::vector<Params> base_params;
    base_params.reserve(request.candidates.size());
    for (const Params& params : request.candidates) base_params.push_back(reset_size_params(params));
    const auto groups = group_candidates_ignoring(base_params, {});

    parallel_for(request.splits.size() * groups.size(), [&](std::size_t task) {
      const std::vector<std::size_t>& group = groups[task % groups.size()];
      const std::size_t split = request.splits[task / groups.size()];
      const auto entries = base_params[group.front()].get_entries();
      Key key(split, {entries.begin(), entries.end()});
      request.run_or_report_failure(group, [&] {
        std::unique_ptr<Fit> fit = take_cached_fit(key);
        evaluate_group(request, split, group, fit);
        cache_fit(std::move(key), std::move(fit));
      });
    });
  }

 protected:
  static constexpr std::size_t max_cache_bytes = std::size_t{128} << 20;

  // Returns `params` with its size parameters set to constants, so that candidates that share a fit compare
  // equal.
  [[nodiscard]] virtual Params reset_size_params(const Params& params) const = 0;
  // Emits the predictions of the candidates in `group`. `fit` is null unless an earlier call cached one.
  virtual void evaluate_group(const SweepRequest& request, std::size_t split, std::vector<std::size_t> group,
                              std::unique_ptr<Fit>& fit) const = 0;

  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  std::optional<FeatureColumns> columns_;

 private:
  using Key = std::pair<std::size_t, std::vector<Params::Entry>>;

  std::unique_ptr<Fit> take_cached_fit(const Key& key) {
    const std::scoped_lock lock(mutex_);
    auto found = cache_.extract(key);
    if (found.empty()) return nullptr;
    cache_bytes_ -= found.mapped()->get_size_in_bytes();
    return std::move(found.mapped());
  }

  void cache_fit(Key key, std::unique_ptr<Fit> fit) {
    const std::scoped_lock lock(mutex_);
    if (cache_bytes_ + fit->get_size_in_bytes() > max_cache_bytes) return;
    cache_bytes_ += fit->get_size_in_bytes();
    cache_.emplace(std::move(key), std::move(fit));
  }

  std::mutex mutex_;
  std::map<Key, std::unique_ptr<Fit>> cache_;
  std::size_t cache_bytes_ = 0;
};

}  // namespace foldwise::trees
