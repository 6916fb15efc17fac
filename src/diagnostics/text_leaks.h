// Reduces a free text to the one value in each row by which it could give away the target. The leak check
// then tests those values as it does a column's.
#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"

namespace foldwise {

struct TextMarkers {
  // For each row; NaN for an empty text. Empty if the text has no marker.
  std::vector<double> values;
  // For classes, the terms that were found, most frequent class first.
  std::vector<std::string> terms;
};

// A class's marker is the term whose presence best agrees with it. The values are category codes for the set
// of markers in each of `rows`. With `requires_class_names`, a marker must be a term of its class's name.
[[nodiscard]] TextMarkers find_class_markers(const Dataset& data, const SparseBlock& text, Rows rows,
                                             bool requires_class_names);

// The values are the numeric targets of the rows whose text contains their own, and NaN elsewhere. There are
// none if texts often contain the targets of other rows too.
[[nodiscard]] TextMarkers find_target_mentions(const Dataset& data, const SparseBlock& text, Rows rows);

}  // namespace foldwise
