// Decides which columns are free text.
#pragma once

#include "foldwise/table.h"

namespace foldwise {

// Whether the values are sentences, as opposed to identifiers, names or the levels of a category.
[[nodiscard]] bool is_text_column(const Column& column);

// Throws InputError unless a model could learn something from `column`, which --text names.
void require_usable_text(const Table& table, const Column& column);

}  // namespace foldwise
