#pragma once

#include <string_view>

namespace foldwise {

enum class Command { compare, tune, curve, check, split, score, predict, test };

[[nodiscard]] std::string_view get_name(Command command);

}  // namespace foldwise
