// The frequent terms of a free text, by which drift in it is detected.
#pragma once

#include <string>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"

namespace foldwise {

struct TextProfile {
  static constexpr std::size_t max_term_count = 200;

  std::vector<std::string> terms;
  // The fraction of the rows that have each of `terms`.
  std::vector<double> term_fractions;
  // No other term has a higher fraction.
  double max_other_fraction = 0;
  double empty_fraction = 0;

  [[nodiscard]] Record to_record() const;
  // Throws InputError for a record that is damaged.
  [[nodiscard]] static TextProfile load(const Record& record);
};

[[nodiscard]] TextProfile profile_text(const SparseBlock& text, Rows rows);

// The fraction of the rows with some property, in training and later.
struct TextShift {
  // Empty for the fraction of empty texts.
  std::string term;
  double before = 0;
  double after = 0;
  // Set for a term that the profile lacks.
  bool is_before_upper_bound = false;
};

[[nodiscard]] TextShift find_largest_text_shift(const TextProfile& profile, const SparseBlock& text,
                                                Rows rows);

}  // namespace foldwise
