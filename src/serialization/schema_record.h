#pragma once

#include "core/record.h"
#include "data/schema.h"

namespace foldwise {

[[nodiscard]] Record store_schema(const Schema& schema);

// Throws InputError for a record that is damaged.
[[nodiscard]] Schema load_schema(const Record& record);

}  // namespace foldwise
