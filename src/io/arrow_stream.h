// Reads a table through Arrow's C stream interface: pandas, Polars, PyArrow, a Parquet reader.
//
// Integers, floats and decimals become numbers, as do times of day and durations, in seconds. Dates and
// timestamps become dates, with their time zone's offsets. Dictionaries and booleans ("False", "True") become
// categories. Other text is typed as a file's would be, except that a category keeps its exact texts. A
// column of any other type, or with an infinite number, gets a type_error.
#pragma once

#include <string>
#include <string_view>

#include "foldwise/table.h"
#include "io/arrow_abi.h"

namespace foldwise {

// Reads `stream` to its end and releases it, even on failure. A float64 column in one batch and without nulls
// is not copied: the table keeps that batch alive. Of `options`, those about values and columns apply.
// `file_format` is for Table::read_summary, which stays empty without it. Throws InputError.
[[nodiscard]] Table read_arrow_stream(ArrowArrayStream& stream, const std::string& name = "the table",
                                      const ReadOptions& options = {}, std::string_view file_format = {});

}  // namespace foldwise
