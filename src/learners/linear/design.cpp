#include "learners/linear/design.h"

#include <algorithm>
#include <cmath>

namespace foldwise::linear {

Design::Design(const Schema& schema, std::shared_ptr<const PolynomialTerms> terms)
    : terms_(std::move(terms)), starts_{terms_ ? terms_->get_term_count() : schema.numeric_features.size()} {
  for (const CategoricalFeature& category : schema.categorical_features)
    starts_.push_back(starts_.back() + category.get_code_count());
}

Design Design::truncate_numeric(std::size_t count) const {
  Design narrower = *this;
  for (std::size_t& start : narrower.starts_) start -= get_numeric_count() - count;
  return narrower;
}

Design Design::with_imputed_means(const FeatureSummary& training) const {
  Design changed = *this;
  changed.terms_ = std::make_shared<PolynomialTerms>(terms_->with_imputed_means(training));
  return changed;
}

bool Design::write_centred(const Inputs& inputs, Rows rows, std::span<const double> origin,
                           MatrixView centred, Extremes extremes) const {
  if (!terms_)
    return centre_rows(inputs.numeric_values, rows, origin.first(get_numeric_count()), centred, extremes);
  terms_->expand_rows(inputs.numeric_values, rows, centred.slice_columns(0, get_numeric_count()));
  centre_rows(centred, make_indices(rows.size()), origin.first(get_numeric_count()), centred, extremes);
  // Terms are made of imputed numeric features.
  return false;
}

FeatureSummary Design::summarize_rows(const Dataset& data, Rows rows) const {
  FeatureSummary summary = foldwise::summarize_features(data, rows);
  if (!terms_) return summary;
  summary.numeric_features.assign(get_numeric_count(), {});
  for_each_block(rows, get_cache_block_rows(get_numeric_count()), [&](std::size_t /*first*/, Rows block) {
    Matrix values(block.size(), get_numeric_count());
    terms_->expand_rows(data.inputs.numeric_values, block, values);
    for (std::size_t i = 0; i < block.size(); ++i) {
      for (std::size_t term = 0; term < get_numeric_count(); ++term) {
        const double value = values(i, term);
        summary.numeric_features[term].merge(
            {.weight = data.get_weight(block[i]), .mean = value, .min_value = value, .max_value = value});
      }
    }
  });
  return summary;
}

bool has_missing_numeric(const Inputs& inputs, Row row) {
  return std::ranges::any_of(inputs.numeric_values.get_row(row),
                             [](double value) { return std::isnan(value); });
}

bool has_missing_numeric(const Inputs& inputs, Rows rows) {
  return std::ranges::any_of(rows, [&](Row row) { return has_missing_numeric(inputs, row); });
}

std::size_t get_cache_block_rows(std::size_t width) {
  constexpr std::size_t cached_values = 1 << 15;
  constexpr std::size_t step = 128;
  return std::clamp<std::size_t>(cached_values / (width + 1) / step, 1, 4) * step;
}

}  // namespace foldwise::linear
