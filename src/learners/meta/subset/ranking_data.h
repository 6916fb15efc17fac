// A text, or a category of very many levels, is too wide to be ranked as it is. It is ranked by its
// cross-fitted predictions of the target instead, which are numeric features.
#pragma once

#include "data/dataset.h"

namespace foldwise {

// A row for each of Schema::get_output_count() responses, and a column for each of `rows`: the target or a
// class indicator, minus its weighted mean.
[[nodiscard]] Matrix make_centred_responses(const Dataset& data, Rows rows);

[[nodiscard]] bool has_wide_columns(const Schema& schema);

// A copy of `rows`, in which each wide column is replaced by a numeric column of the same name.
[[nodiscard]] Dataset replace_wide_columns(const Dataset& data, Rows rows);

}  // namespace foldwise
