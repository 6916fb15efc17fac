#include "foldwise/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "learners/drawn_axis.h"
#include "learners/meta/ensemble.h"
#include "learners/meta/subset/subset_learner.h"
#include "learners/registry.h"
#include "learners/value_range.h"

namespace foldwise {
namespace {

// `items` end with drawn_axis_marker.
GridAxis parse_drawn_axis(const Parameter& parameter, std::span<const std::string> items) {
  GridAxis axis{.name = parameter.name};
  for (const std::string& item : items.first(items.size() - 1)) {
    try {
      axis.values.push_back(parse_value(parameter, item));
    } catch (const InputError&) {
      throw InputError(fmt::format(
          "{} must be {}, but its distribution drew {}. Use a distribution that has no other values{}.",
          parameter.name, parameter.describe_valid_values(), item,
          parameter.number_kind == NumberKind::integer ? ", such as scipy.stats.randint" : ""));
    }
  }
  axis.values.emplace_back(items.back());
  return axis;
}

bool can_select_features(const LearnerInfo& info) { return !info.is_baseline && info.name != ensemble_name; }

GridAxis parse_axis(const LearnerInfo& info, std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string_view name = text.substr(0, equals);
  const auto parameter = std::ranges::find(info.parameters, name, &Parameter::name);
  if (parameter == info.parameters.end()) {
    std::vector<std::string> names;
    names.reserve(info.parameters.size());
    for (const Parameter& other : info.parameters) names.push_back(other.name);
    if (can_select_features(info) && !std::ranges::contains(names, feature_count_name))
      names.emplace_back(feature_count_name);
    if (names.empty()) throw InputError(fmt::format("{} has no parameters.", info.name));
    throw InputError(fmt::format("{} has no parameter {}.{} It takes {}.", info.name, quote_text(name),
                                 format_suggestion(name, names), format_list(names, "and", names.size())));
  }
  if (equals == std::string_view::npos) {
    throw InputError(
        fmt::format("{0} needs a value, as in {0}={1}.", name, to_string(parameter->default_value)));
  }

  const std::vector<std::string> items = split_string(text.substr(equals + 1), ',');
  if (items.size() > 1 && items.back() == drawn_axis_marker) return parse_drawn_axis(*parameter, items);

  GridAxis axis{.name = parameter->name};
  std::set<ParameterValue> seen;
  const auto add_value = [&](const ParameterValue& value) {
    if (seen.insert(value).second) axis.values.push_back(value);
  };
  for (const std::string& item : items) {
    if (!is_range_text(item)) {
      add_value(parse_value(*parameter, item));
      continue;
    }
    const ValueRange range = parse_range(*parameter, item);
    if (range.count > max_candidates || axis.values.size() > max_candidates) {
      add_value(item);  // Unexpanded: see grid_sampling.h.
      continue;
    }
    for (int index = 0; index < range.count; ++index) add_value(range.get_value(index));
  }
  return axis;
}

}  // namespace

ModelSpec::ModelSpec(std::string_view text) {
  const std::vector<std::string> parts = split_string(text, ':');
  try {
    learner = find_learner(to_lower_case(parts[0]));
    const auto is_feature_count = [](std::string_view part) {
      return part.substr(0, part.find('=')) == feature_count_name;
    };
    if (can_select_features(learner->get_info()) && std::ranges::any_of(parts, is_feature_count))
      learner = make_subset_learner(learner);
    for (std::size_t part = 1; part < parts.size(); ++part) {
      GridAxis axis = parse_axis(learner->get_info(), parts[part]);
      if (std::ranges::contains(grid, axis.name, &GridAxis::name)) {
        throw InputError(fmt::format("{} is given twice. List its values with commas.", axis.name));
      }
      grid.push_back(std::move(axis));
    }
  } catch (const InputError& error) {
    // Drawn values are not the user's own text.
    const std::string_view subject = text.contains(drawn_axis_marker) ? parts[0] : text;
    throw InputError(fmt::format("{}: {}", quote_text(subject), error.what()));
  }
}

std::vector<Params> expand_candidates(const ModelSpec& spec) {
  return expand_grid(spec.learner->get_info().parameters, spec.grid);
}

}  // namespace foldwise
