#include "report/html/blocks.h"

#include "core/rows.h"
#include "core/string_format.h"
#include "report/html/scale.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_flag_length = 20;

}  // namespace

Markup render_text_with_flags(std::string_view text) {
  Markup markup;
  for (const std::string& word : split_string(text, ' ')) {
    if (!markup.empty()) markup += " ";
    const bool is_flag = word.starts_with("--") && word.size() <= max_flag_length;
    markup += is_flag ? make_element("code.flag", word) : Markup(word);
  }
  return markup;
}

Markup render_section(std::string_view title, std::string_view introduction, const Markup& content) {
  if (content.empty()) return {};
  return make_element(
      "section",
      {make_element("h2", title),
       introduction.empty() ? Markup() : make_element("p.introduction", render_text_with_flags(introduction)),
       content});
}

Markup render_figure_grid(const Markup& figures) {
  return figures.empty() ? Markup() : make_element("div.figures", figures);
}

Markup render_bar_chart(std::string_view title, std::string_view caption, std::span<const Bar> bars) {
  if (bars.empty()) return {};
  Markup rows;
  for (const auto& [label, length, value] : bars) {
    const Markup bar =
        make_element("div", {}, {{"style", "width:" + format_svg_percent(length / bars.front().length)}});
    rows += make_element(
        "tr", {make_element("th", label), make_element("td.bar", bar), make_element("td.number", value)});
  }
  return make_element("figure", {make_element("h3", title), make_element("table.bars", rows),
                                 make_element("figcaption", caption)});
}

std::vector<std::size_t> make_evenly_spaced_indices(std::size_t count, std::size_t max_count) {
  if (count <= max_count) return make_indices<std::size_t>(count);
  std::vector<std::size_t> selected_indices(max_count);
  for (std::size_t i = 0; i < max_count; ++i) selected_indices[i] = i * (count - 1) / (max_count - 1);
  return selected_indices;
}

}  // namespace foldwise::html
