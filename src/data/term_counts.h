// Tokenizes a column of texts once, for every split and model.
#pragma once

#include "data/sparse_block.h"

namespace foldwise {

// Row i of the result counts the terms of row rows[i] of `column`. A missing value is an empty text.
[[nodiscard]] SparseBlock count_terms(const Column& column, Rows rows);

}  // namespace foldwise
