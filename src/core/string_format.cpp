#include "core/string_format.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>

#include "core/rows.h"

namespace foldwise {
namespace {

std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> costs = make_indices<std::size_t>(b.size() + 1);
  for (const char character : a) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (character == b[j] ? 0 : 1);
      diagonal = costs[j + 1];
      costs[j + 1] = std::min({replaced, costs[j] + 1, diagonal + 1});
    }
  }
  return costs.back();
}

}  // namespace

std::string format_with_commas(std::size_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", format_with_commas(count / 1000), count % 1000);
}

std::string format_count(std::size_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", format_with_commas(count), singular)
                        : fmt::format("{} {}", format_with_commas(count), plural);
}

std::string format_list(std::span<const std::string> items, std::string_view conjunction,
                        std::size_t max_items) {
  std::vector<std::string> shown(items.begin(), items.begin() + std::min(items.size(), max_items));
  if (items.size() > max_items) shown.push_back(format_with_commas(items.size() - max_items) + " more");
  std::string text;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (i > 0) text += i + 1 == shown.size() ? fmt::format(" {} ", conjunction) : ", ";
    text += shown[i];
  }
  return text;
}

std::string quote_text(std::string_view text) {
  constexpr std::size_t max_length = 80;
  if (text.size() <= max_length) return fmt::format("\"{}\"", text);
  std::size_t truncated_length = max_length;
  const auto is_continuation_byte = [](unsigned char byte) { return (byte & 0xC0) == 0x80; };
  while (truncated_length > 0 && is_continuation_byte(text[truncated_length])) --truncated_length;
  return fmt::format("\"{}...\"", text.substr(0, truncated_length));
}

std::string format_suggestion(std::string_view word, std::span<const std::string> choices) {
  const std::string query = to_lower_case(word);
  const std::string* closest = nullptr;
  // In half edits: a choice that contains the word lies between one edit and two.
  std::size_t min_distance = 2 * (query.size() / 3 + 2);
  for (const std::string& choice : choices) {
    const std::string lower_choice = to_lower_case(choice);
    std::size_t distance = 2 * compute_edit_distance(query, lower_choice);
    if (query.size() >= 3 && lower_choice.contains(query)) distance = std::min<std::size_t>(distance, 3);
    if (std::ranges::is_permutation(query, lower_choice)) distance = std::min<std::size_t>(distance, 2);
    if (distance < min_distance && distance < 2 * std::max(query.size(), lower_choice.size())) {
      min_distance = distance;
      closest = &choice;
    }
  }
  return closest != nullptr ? fmt::format(" Did you mean {}?", quote_text(*closest)) : "";
}

std::string format_significant(double value, int digits) {
  if (value == 0) return "0";
  const double magnitude = std::abs(value);
  if (!std::isfinite(magnitude) || magnitude < 1e-4 || magnitude >= 1e12)
    return fmt::format("{:.{}g}", value, digits);
  const int decimals =
      digits - 1 - static_cast<int>(std::floor(std::log10(magnitude * (1 + 0.5 * std::pow(10, -digits)))));
  if (decimals > 0) return fmt::format("{:.{}f}", value, decimals);
  return (value < 0 ? "-" : "") + format_with_commas(std::llround(magnitude));
}

std::string format_shortest(double value) {
  // Written columns are often row or fold numbers, which are several times faster to format as integers.
  if (std::abs(value) < 1e15 && value == std::trunc(value))
    return fmt::to_string(static_cast<std::int64_t>(value));
  return fmt::format(FMT_COMPILE("{}"), value);
}

std::string to_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string> split_string(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char character : text) {
    if (character == separator) {
      parts.emplace_back();
    } else {
      parts.back() += character;
    }
  }
  return parts;
}

}  // namespace foldwise
