// The terms of each text that say most about the target. They are ranked by a ridge regression on that text
// alone, so they exist for every selected model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/preparation/preparation.h"

namespace foldwise {

struct TermRanking {
  std::string column;
  // What the terms point to: a class, or "higher" or "lower" for a numeric target.
  std::string outcome;
  // Strongest first, with their coefficients towards the outcome.
  std::vector<std::string> terms;
  std::vector<double> weights;
  // Of the column, on all the cross-validated rows.
  std::size_t vocabulary_size = 0;
};

struct TextTerms {
  // Those of one column are adjacent.
  std::vector<TermRanking> rankings;
};

// Null if the problem has no text. Adds a note for each text to `diagnostics`.
[[nodiscard]] std::shared_ptr<const TextTerms> rank_text_terms(const CrossValidationProblem& problem,
                                                               Diagnostics& diagnostics);

}  // namespace foldwise
