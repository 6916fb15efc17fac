// Converts a table's values to a model's inputs. Columns are matched to the schema by name.
#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.h"
#include "foldwise/table.h"

namespace foldwise {

// Throws InputError for a column that is absent or holds the wrong kind of value.
[[nodiscard]] Inputs gather_inputs(const Schema& schema, const Table& table, Rows rows);

// Each row's code in `feature`. Levels are matched as text, or else by parsed value, so "1.50" matches "1.5",
// unless the column keeps its text.
[[nodiscard]] std::vector<std::int32_t> compute_level_codes(const CategoricalFeature& feature,
                                                            const Column& column, Rows rows);

// The column, which must hold numbers or dates. `role` completes "... so it cannot be", as in "a weight".
[[nodiscard]] const Column& require_numeric_column(const Table& table, std::string_view reference,
                                                   std::string_view role);

// A calendar part is taken of a local time: see Column::get_local_times.
[[nodiscard]] double derive_feature_value(double value, Derivation derivation);

}  // namespace foldwise
