#include "learners/parameters.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "core/string_format.h"
#include "learners/size_list.h"

namespace foldwise {
namespace {

// Larger is more complex. Every keyword maps to infinity, which is meaningful only for "none".
double compute_complexity(const Parameter& parameter, const ParameterValue& value) {
  if (const double* number = std::get_if<double>(&value)) {
    return parameter.simpler_direction == SimplerDirection::lower ? *number : -*number;
  }
  return std::numeric_limits<double>::infinity();
}

}  // namespace

std::string to_string(const ParameterValue& value) {
  const double* number = std::get_if<double>(&value);
  if (number == nullptr) return std::get<std::string>(value);
  return std::abs(*number) >= 1e4 && std::abs(*number) < 1e9 ? fmt::format("{:.0f}", *number)
                                                             : fmt::format("{:.4g}", *number);
}

bool Parameter::accepts_value(const ParameterValue& value) const {
  const double* number = std::get_if<double>(&value);
  if (number == nullptr) {
    const auto& text = std::get<std::string>(value);
    if (text != size_list_keyword && std::ranges::contains(keywords, text)) return true;
    if (!std::ranges::contains(keywords, size_list_keyword)) return false;
    const std::vector<std::size_t> sizes = parse_size_list(text);
    return !sizes.empty() && std::ranges::all_of(sizes, [&](std::size_t size) {
      return accepts_value(static_cast<double>(size));
    });
  }
  if (number_kind == NumberKind::none || !std::isfinite(*number)) return false;
  if (number_kind == NumberKind::integer && (*number != std::floor(*number) || *number > 1e15)) return false;
  return (is_min_exclusive ? *number > min_value : *number >= min_value) && *number <= max_value;
}

std::string Parameter::describe_valid_values() const {
  std::vector<std::string> forms;
  if (number_kind != NumberKind::none) {
    std::string form = number_kind == NumberKind::integer ? "a whole number" : "a number";
    if (std::isfinite(min_value))
      form += fmt::format(" {} {}", is_min_exclusive ? "above" : "from", format_shortest(min_value));
    if (std::isfinite(max_value)) form += " up to " + format_shortest(max_value);
    forms.push_back(form);
  }
  forms.insert(forms.end(), keywords.begin(), keywords.end());
  return format_list(forms, "or");
}

Params::Params(std::span<const Parameter> parameters) {
  for (const Parameter& parameter : parameters)
    entries_.emplace_back(parameter.name, parameter.default_value);
}

Params Params::with_value(std::string_view name, ParameterValue value) const {
  Params changed = *this;
  const_cast<ParameterValue&>(changed.at(name)) = std::move(value);
  return changed;
}

const ParameterValue& Params::at(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  if (found == entries_.end()) throw std::logic_error(fmt::format("no parameter {} was declared", name));
  return found->second;
}

std::size_t Params::get_count(std::string_view name) const {
  const double* number = std::get_if<double>(&at(name));
  return number != nullptr ? static_cast<std::size_t>(*number) : no_limit;
}

bool Params::has_keyword(std::string_view name, std::string_view keyword) const {
  const std::string* text = std::get_if<std::string>(&at(name));
  return text != nullptr && *text == keyword;
}

std::vector<Params> expand_grid(std::span<const Parameter> parameters, const ParameterGrid& grid) {
  std::vector<Params> candidates = {Params(parameters)};
  for (const GridAxis& axis : grid) {
    std::vector<Params> extended;
    for (const Params& candidate : candidates) {
      for (const ParameterValue& value : axis.values)
        extended.push_back(candidate.with_value(axis.name, value));
    }
    candidates = std::move(extended);
  }
  return candidates;
}

std::vector<ParameterValue> make_log_spaced_values(double first, double last, std::size_t count) {
  std::vector<ParameterValue> values = {first};
  const double step = (std::log10(last) - std::log10(first)) / static_cast<double>(count - 1);
  for (std::size_t i = 1; i + 1 < count; ++i)
    values.emplace_back(std::pow(10.0, std::log10(first) + step * i));
  if (count > 1) values.emplace_back(last);
  return values;
}

std::vector<ParameterValue> make_integer_range(std::size_t first, std::size_t last) {
  std::vector<ParameterValue> values;
  for (std::size_t value = first; value <= last; ++value) values.emplace_back(static_cast<double>(value));
  return values;
}

bool is_simpler(std::span<const Parameter> parameters, const Params& a, const Params& b) {
  for (const Parameter& parameter : parameters) {
    if (parameter.simpler_direction == SimplerDirection::neither) continue;
    const double complexity_a = compute_complexity(parameter, a.at(parameter.name));
    const double complexity_b = compute_complexity(parameter, b.at(parameter.name));
    if (complexity_a != complexity_b) return complexity_a < complexity_b;
  }
  return false;
}

std::vector<std::vector<std::size_t>> group_candidates_ignoring(
    std::span<const Params> candidates, std::initializer_list<std::string_view> ignored_names) {
  std::vector<std::vector<std::size_t>> groups;
  std::map<std::vector<ParameterValue>, std::size_t> group_by_key;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    std::vector<ParameterValue> key;
    for (const auto& [name, value] : candidates[index].get_entries()) {
      if (!std::ranges::contains(ignored_names, name)) key.push_back(value);
    }
    const auto [entry, is_new] = group_by_key.try_emplace(std::move(key), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(index);
  }
  return groups;
}

}  // namespace foldwise
