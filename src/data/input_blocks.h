// A model's inputs for every row of a table, a block at a time. Only one block's numeric features for each
// thread are in row-major order at once, so they stay in the cache between the copy and their use.
#pragma once

#include "core/function_ref.h"
#include "data/dataset.h"
#include "foldwise/table.h"

namespace foldwise {

// Calls visit(first row, inputs) in parallel for consecutive blocks of `block_rows` rows. `inputs` is valid
// during the call. `schema` has no sparse feature and no time. Throws InputError as gather_inputs and
// require_finite_values do.
void visit_input_blocks(const Schema& schema, const Table& table, std::size_t block_rows,
                        FunctionRef<void(std::size_t, const Inputs&)> visit);

// Throws InputError if `inputs`, which are gathered from `table`, have an infinite feature or time. A file's
// reader rejects such a value, but a column that borrows its memory has not been read before.
void require_finite_values(const Schema& schema, const Table& table, const Inputs& inputs);

// The message for the first infinite value of `column`. Empty if it has none.
[[nodiscard]] std::string describe_infinite_value(const Table& table, const Column& column);

}  // namespace foldwise
