// Distinguishes header rows from data rows, by comparing a row with those below it.
//
// Text above numbers indicates a column name. In text columns, the evidence is how improbable the field would
// be as data: if s of a column's n values occur once, a new value has a probability of about s / n
// (Good-Turing), whereas a column name is nearly always new.
#pragma once

#include <cstddef>
#include <span>

#include "io/declarations.h"
#include "io/file_preview.h"

namespace foldwise {

enum class RowKind { header, data, ambiguous };

// Classifies the first of `rows`: `ambiguous` if it is all text, above text, and not more likely data.
[[nodiscard]] RowKind classify_first_row(PreviewRows rows, const ReadOptions& options);

// Whether the first of `rows` is probable enough as data.
[[nodiscard]] bool is_plausible_data(PreviewRows rows, const ReadOptions& options);

// How many of `rows`, which follow the header, hold units, descriptions or a survey's further header rows.
[[nodiscard]] std::size_t count_subheader_rows(PreviewRows rows, const ReadOptions& options,
                                               std::span<const ColumnDeclaration> declarations);

}  // namespace foldwise
