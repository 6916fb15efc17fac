// A TableFormat as a part of a model's record. Levels are not stored twice: they come from the schema.
#pragma once

#include "core/record.h"
#include "data/schema.h"
#include "io/table_format.h"

namespace foldwise {

[[nodiscard]] Record store_table_format(const TableFormat& format);

// Throws InputError for a record that is damaged, or that contradicts `schema`.
[[nodiscard]] TableFormat load_table_format(const Record& record, const Schema& schema);

// What a model of format 1 implies: each column's kind, and the one `date_order` that it stores.
// `other_names` are those of the weight and group columns, or empty.
[[nodiscard]] TableFormat derive_legacy_format(const Schema& schema, const std::string& date_order,
                                               std::span<const std::string> other_names);

}  // namespace foldwise
