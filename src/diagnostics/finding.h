#pragma once

#include <string>
#include <utility>
#include <vector>

namespace foldwise {

// A data diagnostic that affects how far the result can be trusted.
struct Finding {
  // "duplicates", "group", "time", "drift", "leak", "identifier", "imbalance", "rare_class",
  // "missing_target", "outliers", ...
  std::string kind;
  // Empty unless it is about one column.
  std::string column;
  std::string message;
  // Whether an ordinary cross-validation of this table would mislead.
  bool serious = false;
  // The message's numbers by name, for scripts: "score_without", "shuffled_score".
  std::vector<std::pair<std::string, double>> figures;
};

}  // namespace foldwise
