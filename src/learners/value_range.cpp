#include "learners/value_range.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

double parse_range_end(const Parameter& parameter, std::string_view text) {
  const ParameterValue value = parse_value(parameter, text);
  if (!std::holds_alternative<double>(value)) throw InputError("a range needs a number at each end.");
  return std::get<double>(value);
}

}  // namespace

double ValueRange::get_value(double index) const {
  if (index == 0) return first;
  if (index >= count - 1) return last;
  if (!is_log_spaced) return first + index;
  const double step = (std::log10(last) - std::log10(first)) / (count - 1);
  const double value = std::clamp(std::pow(10.0, std::log10(first) + step * index), first, last);
  return rounds_values ? std::round(value) : value;
}

ParameterValue parse_value(const Parameter& parameter, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  ParameterValue value = number ? ParameterValue(*number) : ParameterValue(to_lower_case(text));
  if (!parameter.accepts_value(value)) {
    throw InputError(fmt::format("{} must be {}, not {}.", parameter.name, parameter.describe_valid_values(),
                                 quote_text(text)));
  }
  return value;
}

ValueRange parse_range(const Parameter& parameter, std::string_view text) {
  const std::size_t dots = text.find("..");
  const std::size_t slash = text.find('/', dots);
  const double first = parse_range_end(parameter, text.substr(0, dots));
  const double last = parse_range_end(parameter, text.substr(dots + 2, slash - dots - 2));
  if (first > last)
    throw InputError(fmt::format("the range {} is descending. Put its lower bound first.", text));

  if (slash == std::string_view::npos) {
    if (first != std::floor(first) || last != std::floor(last)) {
      throw InputError(fmt::format("say how many values {0} should have, as in {0}/20.", text));
    }
    return {.first = first, .last = last, .count = last - first + 1};
  }
  const Parameter count_parameter{
      .name = "the count after \"/\"", .number_kind = NumberKind::integer, .min_value = 2};
  const double count = parse_range_end(count_parameter, text.substr(slash + 1));
  if (first <= 0) throw InputError(fmt::format("{} is log-spaced, so it must start above zero.", text));
  return {.first = first,
          .last = last,
          .count = count,
          .is_log_spaced = true,
          .rounds_values = parameter.number_kind == NumberKind::integer};
}

}  // namespace foldwise
