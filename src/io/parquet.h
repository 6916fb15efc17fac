// Reads Parquet files: with Arrow if the build has it, and otherwise with the embedding program's decoder.
#pragma once

#include <string>
#include <string_view>

#include "foldwise/table.h"
#include "io/arrow_abi.h"

namespace foldwise {

// Exports the table in `contents` as `stream`, which must not refer to `contents`. Throws InputError.
using ParquetDecoder = void (*)(std::string_view contents, const std::string& name, ArrowArrayStream& stream);

// For a build without Arrow. Call it before any file is read.
void set_fallback_parquet_decoder(ParquetDecoder decoder);

// Throws InputError for a table that is too large. A decoder calls it before it decompresses any column.
void check_parquet_size(const std::string& name, std::size_t row_count, std::size_t column_count);

[[nodiscard]] Table read_parquet(std::string_view contents, const std::string& name,
                                 const ReadOptions& options);

}  // namespace foldwise
