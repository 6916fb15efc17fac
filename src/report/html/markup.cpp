#include "report/html/markup.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/text_writer.h"

namespace foldwise::html {

Markup::Markup(std::string_view text) {
  for (const char character : escape_control_characters(text)) {
    if (!std::string_view("<>&\"'").contains(character)) {
      source_ += character;
    } else {
      source_ += fmt::format("&#{};", static_cast<int>(character));
    }
  }
}

Markup::Markup(std::initializer_list<Markup> parts) {
  for (const Markup& part : parts) *this += part;
}

Markup& Markup::operator+=(const Markup& other) {
  source_ += other.source_;
  return *this;
}

Markup make_element(std::string_view selector, const Markup& content,
                    std::initializer_list<Attribute> attributes) {
  const std::string_view tag = selector.substr(0, selector.find('.'));
  std::string classes(selector.substr(std::min(selector.size(), tag.size() + 1)));
  std::ranges::replace(classes, '.', ' ');

  std::string opening_tag(tag);
  const auto add_attribute = [&](const Attribute& attribute) {
    if (!attribute.value.empty())
      opening_tag += fmt::format(" {}=\"{}\"", attribute.name, Markup(attribute.value).get_source());
  };
  add_attribute({"class", classes});
  std::ranges::for_each(attributes, add_attribute);
  Markup markup;
  markup.source_ = fmt::format("<{}>{}</{}>", opening_tag, content.get_source(), tag);
  return markup;
}

}  // namespace foldwise::html
