// Detects target leakage.
//
// Sort the rows by a column. If the column determines the target, in whatever way, adjacent rows have nearly
// the same target. Their mean squared difference, divided by that of two random rows, estimates the fraction
// of the variance that the column leaves unexplained, and needs no fit. Numeric targets are compared by rank,
// and classes by equality. A free text is first reduced to a column: see text_leaks.h.
#pragma once

#include <map>

#include "diagnostics/diagnostic_model.h"
#include "diagnostics/exact_sum.h"

namespace foldwise {

struct LeakageReport {
  // Columns that each nearly determine the target, strongest first.
  std::vector<std::string> single_columns;
  // The subset of `single_columns` of which the target is an exact function.
  std::vector<std::string> exact_columns;
  // The terms of an exact sum; or, if `is_product`, the factors of an exact product with their exponents.
  std::vector<SumTerm> formula_terms;
  bool is_product = false;
  // If there is neither: a column that explains most of the target alone, or empty.
  std::string dominant_column;
  // By column, for each free text that was tested: the terms that mark its classes. None for a numeric
  // target.
  std::map<std::string, std::vector<std::string>> text_markers;

  // The distinct columns of `single_columns` and `formula_terms`.
  [[nodiscard]] std::vector<std::string> get_column_names() const;
};

// Rows in the same one of `groups`, or in the same series, are correlated anyway, and are not compared.
[[nodiscard]] LeakageReport find_leaks(const Dataset& data, const Labels& groups, const FitContext& context);

}  // namespace foldwise
