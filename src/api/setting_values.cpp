#include "api/setting_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/rows.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/field_text.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

[[noreturn]] void reject_value(std::string_view expected, std::string_view text) {
  throw InputError(fmt::format("must be {}, not {}.", expected, quote_text(text)));
}

double parse_number_or_nan(std::string_view text) { return parse_number(text).value_or(missing); }

double parse_number_or_percent(std::string_view text) {
  return text.ends_with('%') ? parse_number_or_nan(text.substr(0, text.size() - 1)) / 100
                             : parse_number_or_nan(text);
}

}  // namespace

double parse_number_option(std::string_view text) {
  const double number = parse_number_or_nan(text);
  if (std::isnan(number)) reject_value("a number", text);
  return number;
}

std::size_t parse_count_option(std::string_view text, std::size_t min_value, std::size_t max_value) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < min_value)
    reject_value(fmt::format("a whole number from {}", min_value), text);
  if (count > max_value) reject_value("at most " + format_with_commas(max_value), text);
  return count;
}

double parse_fraction_option(std::string_view text, std::string_view example) {
  const double fraction = parse_number_or_percent(text);
  if (fraction > 0 && fraction < 1) return fraction;
  reject_value(fmt::format("between 0 and 1, such as {}", example), text);
}

std::vector<double> parse_fraction_list(std::string_view text) {
  std::vector<double> fractions;
  for (const std::string& item : split_string(text, ',')) {
    const double fraction = parse_number_or_percent(item);
    if (std::isnan(fraction) || fraction <= 0 || fraction > 1)
      reject_value("fractions above 0 and up to 1, such as 0.1,0.5,1", text);
    fractions.push_back(fraction);
  }
  std::ranges::sort(fractions);
  fractions.erase(std::unique(fractions.begin(), fractions.end()), fractions.end());
  return fractions;
}

std::size_t parse_choice_option(std::string_view text, std::initializer_list<std::string_view> choices) {
  const auto* const found = std::ranges::find(choices, to_lower_case(text));
  if (found == choices.end())
    reject_value(format_list(std::vector<std::string>(choices.begin(), choices.end()), "or"), text);
  return found - choices.begin();
}

MisclassificationCosts parse_costs_option(std::string_view text) {
  MisclassificationCosts costs;
  for (const std::string& item : split_string(to_lower_case(text), ',')) {
    const bool is_known = item.starts_with("fn=") || item.starts_with("fp=");
    const double cost = is_known ? parse_number_or_nan(item.substr(3)) : missing;
    if (std::isnan(cost) || cost <= 0) reject_value("two costs above zero, such as fn=5,fp=1", text);
    (item.starts_with("fn=") ? costs.false_negative : costs.false_positive) = cost;
  }
  return costs;
}

void parse_threshold_option(std::string_view text, TaskOptions& task) {
  using enum ThresholdGoal::Kind;
  const std::vector<std::string> parts = split_string(to_lower_case(text), '=');
  const std::string_view name = trim_whitespace(parts.front());
  const double value = parse_number_or_percent(trim_whitespace(parts.back()));
  if (parts.size() == 1 && value > 0 && value < 1) {
    task.threshold = value;
  } else if (parts.size() == 1 && name == "f1") {
    task.threshold_goal = ThresholdGoal{f1};
  } else if (parts.size() == 2 && (name == "recall" || name == "precision") && value > 0 && value <= 1) {
    task.threshold_goal = ThresholdGoal{name == "recall" ? recall : precision, value};
  } else {
    reject_value("between 0 and 1, such as 0.25, or a goal: recall=0.8, precision=0.9 or f1", text);
  }
}

char parse_separator_option(std::string_view text) {
  if (text.size() == 1) return text[0];
  return "\t\t ,;"[parse_choice_option(text, {"tab", "\\t", "space", "comma", "semicolon"})];
}

}  // namespace foldwise
