// The layout of a design matrix. Its *slots* are the numeric features (or polynomial terms in them), followed
// by every level code of every categorical feature. No rows are stored: blocks are generated on demand.
#pragma once

#include <memory>
#include <vector>

#include "data/summary.h"
#include "learners/linear/centring.h"
#include "learners/linear/terms.h"

namespace foldwise::linear {

// With more levels than this, a sparse solver is used where one exists.
inline constexpr std::size_t max_dense_levels = 512;

class Design {
 public:
  explicit Design(const Schema& schema, std::shared_ptr<const PolynomialTerms> terms = nullptr);

  [[nodiscard]] const PolynomialTerms* get_terms() const { return terms_.get(); }
  [[nodiscard]] std::size_t get_numeric_count() const { return starts_.front(); }
  [[nodiscard]] std::size_t get_slot_count() const { return starts_.back(); }
  [[nodiscard]] std::size_t get_level_count() const { return get_slot_count() - get_numeric_count(); }
  [[nodiscard]] std::size_t get_categorical_count() const { return starts_.size() - 1; }
  // The one-hot slot of `row` for categorical feature `category`.
  [[nodiscard]] std::size_t get_slot(const Inputs& inputs, Row row, std::size_t category) const {
    return starts_[category] + inputs.codes(row, category);
  }

  // A copy with only the first `count` numeric slots: a polynomial of lower degree.
  [[nodiscard]] Design truncate_numeric(std::size_t count) const;

  // A copy of a polynomial design that imputes missing values with the means in `training`.
  [[nodiscard]] Design with_imputed_means(const FeatureSummary& training) const;

  // As centre_rows, for this design's numeric features.
  bool write_centred(const Inputs& inputs, Rows rows, std::span<const double> origin, MatrixView centred,
                     Extremes extremes = {}) const;
  [[nodiscard]] FeatureSummary summarize_rows(const Dataset& data, Rows rows) const;

 private:
  std::shared_ptr<const PolynomialTerms> terms_;
  // Each categorical feature's first slot, and then the number of slots.
  std::vector<std::size_t> starts_;
};

[[nodiscard]] bool has_missing_numeric(const Inputs& inputs, Row row);
[[nodiscard]] bool has_missing_numeric(const Inputs& inputs, Rows rows);

// How many rows of this width to work on at a time, so that they stay in the cache.
[[nodiscard]] std::size_t get_cache_block_rows(std::size_t width);

// Calls task(first, block) for consecutive blocks of `rows`, on the calling thread.
void for_each_block(Rows rows, std::size_t size, const auto& task) {
  for (std::size_t first = 0; first < rows.size(); first += size)
    task(first, rows.subspan(first, std::min(size, rows.size() - first)));
}

}  // namespace foldwise::linear
