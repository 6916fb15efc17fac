#pragma once

#include <string_view>

namespace foldwise {

[[nodiscard]] std::string_view version();

}  // namespace foldwise
