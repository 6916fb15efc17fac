#pragma once

#include <string_view>

namespace foldwise::html {

// Styles for light and dark themes, phones and print. The colors are based on Okabe and Ito's colorblind-safe
// palette.
extern const std::string_view style_sheet;

}  // namespace foldwise::html
