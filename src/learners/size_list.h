// A parameter value that lists sizes, such as the layer widths "128x64".
#pragma once

#include <charconv>
#include <cstddef>
#include <string_view>
#include <vector>

namespace foldwise {

inline constexpr std::size_t max_size_list_length = 8;

// Among Parameter::keywords, it stands for every list of sizes that the parameter accepts as numbers.
inline constexpr std::string_view size_list_keyword = "up to 8 of them joined by x (128x64)";

// Empty unless `text` is at most `max_size_list_length` unsigned integers joined by "x".
[[nodiscard]] inline std::vector<std::size_t> parse_size_list(std::string_view text) {
  std::vector<std::size_t> sizes;
  while (sizes.size() < max_size_list_length) {
    const std::string_view item = text.substr(0, text.find('x'));
    const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), sizes.emplace_back());
    if (error != std::errc() || end != item.data() + item.size()) break;
    if (item.size() == text.size()) return sizes;
    text.remove_prefix(item.size() + 1);
  }
  return {};
}

}  // namespace foldwise
