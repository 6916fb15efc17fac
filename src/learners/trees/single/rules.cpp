#include "learners/trees/single/rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/string_format.h"

namespace foldwise::trees {
namespace {

// A tree's depth can reach the row count, and unlimited indentation would take quadratic space.
constexpr std::size_t max_indent_depth = 60;

std::string format_numeric_condition(const SplitRule& rule, const NumericFeature& number, bool is_left) {
  if (rule.threshold == std::numeric_limits<double>::max())
    return number.name + (is_left ? " is not missing" : " is missing");
  // Large numbers, such as timestamps, differ in their last digits.
  const int digits = std::abs(rule.threshold) < 1e5 ? 7 : 15;
  return fmt::format("{} {} {:.{}g}{}", number.name, is_left ? "<=" : ">", rule.threshold, digits,
                     rule.has_missing && rule.missing_left == is_left ? " or missing" : "");
}

std::string format_categorical_condition(const SplitRule& rule, const CategoricalFeature& category,
                                         bool is_left) {
  std::vector<std::string> names;
  names.reserve(rule.levels.size());
  for (const std::int32_t level : rule.levels) names.push_back(category.get_level_name(level));
  return fmt::format("{} is {}{}", category.name, is_left ? "" : "not ", format_list(names, "or"));
}

std::string format_condition(const SplitRule& rule, const Schema& schema, bool is_left) {
  if (rule.levels.empty())
    return format_numeric_condition(rule, schema.numeric_features[rule.feature], is_left);
  return format_categorical_condition(
      rule, schema.categorical_features[rule.feature - schema.numeric_features.size()], is_left);
}

std::string format_prediction(const Tree& tree, NodeIndex leaf, const Schema& schema) {
  std::vector<double> values(schema.get_output_count(), 0.0);
  for (const NodeOutput node_output : tree.get_outputs(leaf)) values[node_output.output] = node_output.value;
  const std::string rows = format_count(tree.get_row_count(leaf), "row");
  if (schema.task == Task::regression) return fmt::format("{} ({})", format_significant(values[0], 4), rows);
  if (values.size() == 1) values.insert(values.begin(), 1 - values[0]);
  const std::size_t label =
      std::min<std::size_t>(std::ranges::max_element(values) - values.begin(), schema.classes.size() - 1);
  return fmt::format("{} ({:.0f}%, {})", schema.classes[label], 100 * values[label], rows);
}

}  // namespace

ModelDescription describe_tree(const Tree& tree, const Schema& schema) {
  struct Branch {
    NodeIndex node;
    std::size_t depth;
    std::string condition;
  };
  ModelDescription description;
  std::size_t depth = 0;
  std::vector<Branch> pending = {{0, 0, "every row"}};
  while (!pending.empty()) {
    const Branch branch = std::move(pending.back());
    pending.pop_back();
    depth = std::max(depth, branch.depth);
    const std::size_t indent = std::clamp<std::size_t>(branch.depth, 1, max_indent_depth) - 1;
    const std::string line = std::string(2 * indent, ' ') + branch.condition;
    if (tree.is_leaf(branch.node)) {
      description.rules.push_back(line + ": " + format_prediction(tree, branch.node, schema));
      continue;
    }
    if (branch.node != 0) description.rules.push_back(line);
    const SplitRule rule = tree.get_rule(branch.node);
    pending.push_back(
        {tree.get_left_child(branch.node) + 1, branch.depth + 1, format_condition(rule, schema, false)});
    pending.push_back(
        {tree.get_left_child(branch.node), branch.depth + 1, format_condition(rule, schema, true)});
  }
  description.summary = fmt::format("A tree of depth {} with {}.", depth,
                                    format_count(tree.get_leaf_count(), "leaf", "leaves"));
  return description;
}

}  // namespace foldwise::trees
