// Size limits for input tables. Each is far above real use, and its error message states it.
#pragma once

#include <cstddef>
#include <string>

namespace foldwise {

inline constexpr std::size_t max_table_columns = 1'000'000;
// Row numbers and category codes are held in 32 bits. In a text file, every line counts.
inline constexpr std::size_t max_table_rows = 2'000'000'000;
inline constexpr std::size_t max_field_bytes = 1'000'000;
// Applies to a .gz file, and to each part of a workbook.
inline constexpr std::size_t max_decompressed_bytes = 8'000'000'000;

// Throws InputError for a table that has too many rows or columns.
void check_table_size(const std::string& name, std::size_t row_count, std::size_t column_count);

// Throws InputError if a file has decompressed to too many bytes.
void check_decompressed_size(const std::string& name, std::size_t bytes,
                             std::size_t max_bytes = max_decompressed_bytes);

// Throws InputError if reading the file needs `bytes` more than the process holds, and they are not
// available.
void check_read_memory(const std::string& name, double bytes);

// Throws InputError for a file that has filled the available memory before its end was read.
[[noreturn]] void reject_oversized_file(const std::string& name);

// The error message for a field longer than max_field_bytes.
[[nodiscard]] std::string format_long_field_error();

}  // namespace foldwise
