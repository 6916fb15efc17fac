// The means and centred cross-products of a set of rows: the sufficient statistics of a linear model.
//
// Let z be a row minus the set's means, and m its missing indicators; z is zero where m is 1 (mean
// imputation). Merging two sets shifts each origin to the common mean, so z becomes z + d * (1 - m) for a
// small d. The sums of z z', m z' and m m' give the new sum of z z' exactly, without the rows. Nothing is
// subtracted from a total, so there is no cancellation and held-out rows cannot affect the result.
#pragma once

#include <vector>

#include "learners/linear/design.h"

namespace foldwise::linear {

// The columns are the design's slots, and then the responses: the target, or a 0/1 column for each class.
struct Moments {
  FeatureSummary summary;
  std::vector<double> response_means;
  // The weighted sum of z z', in both triangles.
  Matrix scatter;
  // The weighted sums of m z' and m m', with a row for each numeric feature. Empty if no value is missing.
  Matrix missing_sums;
  Matrix missing_pairs;

  [[nodiscard]] bool has_missing_values() const { return missing_pairs.get_row_count() > 0; }
  [[nodiscard]] std::size_t get_response_offset() const {
    return scatter.get_row_count() - response_means.size();
  }
  void merge(const Moments& other);
};

[[nodiscard]] Moments compute_moments(const Dataset& data, const Design& design, Rows rows);

// About how many doubles one Moments holds.
[[nodiscard]] std::size_t estimate_moments_size(const Dataset& data, const Design& design);

// The mean of each slot.
[[nodiscard]] std::vector<double> compute_slot_means(const FeatureSummary& summary);

}  // namespace foldwise::linear
