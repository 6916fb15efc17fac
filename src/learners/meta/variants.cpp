#include "learners/meta/variants.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/string_format.h"
#include "learners/meta/lags/lag_learner.h"
#include "learners/meta/remapped_sweep.h"
#include "learners/meta/subset/subset_learner.h"

namespace foldwise {

namespace {

constexpr char variant_separator = '+';

std::shared_ptr<const Learner> apply_wrapper(const std::shared_ptr<const Learner>& learner,
                                             std::string_view variant) {
  const LearnerInfo& inner = learner->get_info();
  if (!has_variant(inner, variant)) {
    if (inner.supports_regression && (variant == log_variant || variant == log1p_variant))
      return make_log_target_learner(learner, variant);
    if (!inner.has_probabilities && variant == calibrated_variant) return make_calibrated_learner(learner);
    if (!inner.is_baseline && variant == subset_variant) return make_subset_learner(learner);
    if (!inner.is_baseline && variant == lags_variant) return make_lag_learner(learner);
  }
  throw InputError(fmt::format("{} has no variant {}.", inner.name, quote_text(variant)));
}

}  // namespace

std::string append_variant(std::string_view inner, std::string_view outer) {
  return inner.empty() ? std::string(outer) : fmt::format("{}{}{}", inner, variant_separator, outer);
}

bool has_variant(const LearnerInfo& info, std::string_view variant) {
  return std::ranges::contains(split_string(info.variant, variant_separator), variant);
}

std::shared_ptr<const Learner> wrap_learner(std::shared_ptr<const Learner> learner,
                                            std::string_view variant) {
  if (variant.empty()) return learner;
  for (const std::string& wrapper : split_string(variant, variant_separator))
    learner = apply_wrapper(learner, wrapper);
  return learner;
}

void run_mapped_sweep(Sweep& inner, const SweepRequest& request, std::size_t output_count,
                      const PredictionMap& map) {
  const auto map_values = [&](const PredictionBlock& block, std::size_t candidate, std::span<double> values) {
    map(block.split, candidate, values);
  };
  run_remapped_sweep(inner, request, {.map_values = map_values}, output_count);
}

}  // namespace foldwise
