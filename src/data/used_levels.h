// Restricts a categorical feature to the levels of some rows, so that the other rows do not shape a model.
#pragma once

#include <cstdint>
#include <vector>

#include "core/rows.h"
#include "data/schema.h"

namespace foldwise {

struct UsedLevels {
  CategoricalFeature category;
  // The code in `category` of each original code. An unused level is unknown.
  std::vector<std::int32_t> new_codes;
};

// `get_code` gives a row's code in `original`. The levels keep their order.
[[nodiscard]] UsedLevels select_used_levels(const CategoricalFeature& original, Rows rows,
                                            const auto& get_code) {
  std::vector<char> is_used(original.get_code_count(), 0);
  for (const Row row : rows) is_used[get_code(row)] = 1;
  UsedLevels used{{.name = original.name}};
  for (std::size_t code = 0; code < original.levels.size(); ++code) {
    if (is_used[code] != 0) used.category.levels.push_back(original.levels[code]);
  }
  used.new_codes.assign(original.get_code_count(), used.category.get_unknown_level());
  std::int32_t new_code = 0;
  for (std::size_t code = 0; code < original.levels.size(); ++code) {
    if (is_used[code] != 0) used.new_codes[code] = new_code++;
  }
  used.new_codes[original.get_missing_level()] = used.category.get_missing_level();
  return used;
}

}  // namespace foldwise
