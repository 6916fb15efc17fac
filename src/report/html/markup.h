// HTML and SVG source. Converting text to Markup always escapes it, so user data cannot inject tags.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace foldwise::html {

struct Attribute {
  std::string_view name;
  // An attribute with an empty value is left out.
  std::string value;
};

class Markup {
 public:
  Markup() = default;
  Markup(std::string_view text);
  Markup(const std::string& text) : Markup(std::string_view(text)) {}
  Markup(const char* text) : Markup(std::string_view(text)) {}
  // Concatenates `parts`.
  Markup(std::initializer_list<Markup> parts);

  Markup& operator+=(const Markup& other);
  [[nodiscard]] bool empty() const { return source_.empty(); }
  [[nodiscard]] const std::string& get_source() const { return source_; }

  friend Markup make_element(std::string_view selector, const Markup& content,
                             std::initializer_list<Attribute> attributes);

 private:
  std::string source_;
};

// `selector` is a tag and its classes, as in CSS: "p", "p.note", "path.line.dashed".
[[nodiscard]] Markup make_element(std::string_view selector, const Markup& content = {},
                                  std::initializer_list<Attribute> attributes = {});

}  // namespace foldwise::html
