// Terminal text output. All text passes through TextWriter, which escapes control characters in user data.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace foldwise {

// Escapes control characters and bidirectional overrides, as \x1b or \u202e.
[[nodiscard]] std::string escape_control_characters(std::string_view text);

// The width in terminal columns. A CJK character occupies two.
[[nodiscard]] std::size_t compute_display_width(std::string_view text);

// Truncates `text` to at most `max_width` columns, ending in "..." if it was longer.
[[nodiscard]] std::string truncate_to_width(std::string_view text, std::size_t max_width);

enum class Align { left, right };

struct TextTable {
  std::vector<Align> alignments;
  // The first row is the header.
  std::vector<std::vector<std::string>> rows;
};

class TextWriter {
 public:
  // Does nothing if `text` is empty.
  void add_line(std::string_view text);
  void add_lines(const std::vector<std::string>& texts, std::string_view indent = {});
  void add_table(const TextTable& table);
  // The blank line is written only if more text follows.
  void add_blank_line() { has_pending_blank_line_ = !text_.empty(); }

  [[nodiscard]] const std::string& get_text() const { return text_; }

 private:
  std::string text_;
  bool has_pending_blank_line_ = false;
};

}  // namespace foldwise
