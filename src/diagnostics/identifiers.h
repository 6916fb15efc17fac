// Detects columns that identify a row rather than describe it. In a sorted file they leak the target, and
// otherwise they are noise.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "foldwise/table.h"

namespace foldwise {

// "id", "customer_id", "PassengerId", "Unnamed: 0", "row number".
[[nodiscard]] bool is_named_like_identifier(const Column& column);

// Whether one of `words` is a word of the column's name, in any letter case.
[[nodiscard]] bool is_named_with(const Column& column, std::initializer_list<std::string_view> words);

// The lower-case words of `name`, split at non-letters and at camel case: "YrSold" gives "yr" and "sold".
[[nodiscard]] std::vector<std::string> split_name(std::string_view name);

// Why the column is a row number, an identifier or free text, as a clause; or nothing if it is a feature.
// A few missing or repeated values do not change the answer.
[[nodiscard]] std::optional<std::string> find_identifier_reason(const Column& column);

// Whether `levels`, the distinct values among `row_count` rows, are sentences that few rows share.
[[nodiscard]] bool is_free_text(std::span<const std::string> levels, std::size_t row_count);

// Whether the column is a row number or a generated key, as opposed to content such as a name or a sentence.
[[nodiscard]] bool is_surrogate_key(const Column& column);

}  // namespace foldwise
