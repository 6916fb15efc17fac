// Layout components for report sections.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/html/markup.h"

namespace foldwise::html {

// Renders flags in `text`, such as --goal, as non-wrapping <code> elements.
[[nodiscard]] Markup render_text_with_flags(std::string_view text);

// Returns empty markup if `content` is empty.
[[nodiscard]] Markup render_section(std::string_view title, std::string_view introduction,
                                    const Markup& content);

// Lays out `figures` in columns if the viewport is wide enough.
[[nodiscard]] Markup render_figure_grid(const Markup& figures);

struct Bar {
  std::string label;
  double length = 0;
  std::string value;
};

// Returns empty markup if `bars` is empty. The first bar must be the longest.
[[nodiscard]] Markup render_bar_chart(std::string_view title, std::string_view caption,
                                      std::span<const Bar> bars);

// At most `max_count` evenly spaced indices from 0 to count - 1, including both ends.
[[nodiscard]] std::vector<std::size_t> make_evenly_spaced_indices(std::size_t count, std::size_t max_count);

}  // namespace foldwise::html
