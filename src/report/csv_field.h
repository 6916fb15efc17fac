#pragma once

#include <string>
#include <string_view>

namespace foldwise {

// Encloses `field` in double quotes, and doubles its own, if it has a double quote or one of `separators`.
[[nodiscard]] inline std::string quote_csv_field(std::string field, std::string_view separators) {
  if (!field.contains('"') && field.find_first_of(separators) == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char character : field) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

}  // namespace foldwise
