// Tree serialization: one array per node field, with the nodes' levels and outputs concatenated.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "learners/trees/tree.h"

namespace foldwise::trees {
namespace {

constexpr std::size_t max_count = std::numeric_limits<int>::max();

template <class Items, class Field>
std::vector<double> extract_field(const Items& items, Field field) {
  std::vector<double> values;
  values.reserve(items.size());
  for (const auto& item : items) values.push_back(item.*field);
  return values;
}

template <class Items, class Field>
void read_integers(const Record& record, std::string_view name, std::size_t bound, Items& items,
                   Field field) {
  const std::vector<int> values = record.get_integers(name, 0, bound);
  Record::require_valid_field(values.size() == items.size(), name);
  for (std::size_t i = 0; i < items.size(); ++i) items[i].*field = values[i];
}

template <class Items, class Field>
void read_reals(const Record& record, std::string_view name, Items& items, Field field) {
  const std::vector<double>& values = record.get_numbers(name, items.size());
  Record::require_valid_field(std::ranges::all_of(values, [](double value) { return std::isfinite(value); }),
                              name);
  for (std::size_t i = 0; i < items.size(); ++i) items[i].*field = values[i];
}

}  // namespace

Record Tree::to_record() const {
  std::vector<std::int32_t> all_levels;
  std::vector<NodeOutput> all_outputs;
  for (NodeIndex node = 0; node < size(); ++node) {
    std::ranges::copy(get_levels(nodes_[node]), std::back_inserter(all_levels));
    std::ranges::copy(get_outputs(node), std::back_inserter(all_outputs));
  }
  Record record;
  record.set("left", extract_field(nodes_, &Node::left))
      .set("feature", extract_field(nodes_, &Node::feature))
      .set("threshold", extract_field(nodes_, &Node::threshold))
      .set("missing_left", extract_field(nodes_, &Node::missing_left))
      .set("saw_missing", extract_field(nodes_, &Node::has_missing))
      .set("rows", extract_field(nodes_, &Node::row_count))
      .set("level_count", extract_field(nodes_, &Node::level_count))
      .set("term_count", extract_field(nodes_, &Node::output_count))
      .set_numbers("levels", all_levels)
      .set("outputs", extract_field(all_outputs, &NodeOutput::output))
      .set("values", extract_field(all_outputs, &NodeOutput::value));
  return record;
}

Tree Tree::load(const Record& record, const Schema& schema) {
  Tree tree;
  std::vector<Node>& nodes = tree.nodes_;
  nodes.resize(record.get_numbers("left").size());
  Record::require_valid_field(nodes.size() % 2 == 1, "left");
  read_integers(record, "left", std::max<std::size_t>(nodes.size() - 1, 1), nodes, &Node::left);
  read_integers(record, "feature", max_count, nodes, &Node::feature);
  read_reals(record, "threshold", nodes, &Node::threshold);
  read_integers(record, "missing_left", 2, nodes, &Node::missing_left);
  read_integers(record, "saw_missing", 2, nodes, &Node::has_missing);
  read_integers(record, "rows", max_count, nodes, &Node::row_count);
  read_integers(record, "level_count", max_count, nodes, &Node::level_count);
  read_integers(record, "term_count", schema.get_output_count() + 1, nodes, &Node::output_count);

  std::size_t level_count = 0;
  std::size_t output_count = 0;
  for (Node& node : nodes) {
    node.first_level = level_count;
    node.first_output = output_count;
    level_count += node.level_count;
    output_count += node.output_count;
  }
  tree.levels_ = record.get_integers("levels", 0, max_count);
  Record::require_valid_field(tree.levels_.size() == level_count, "levels");
  tree.outputs_.resize(record.get_numbers("values", output_count).size());
  read_integers(record, "outputs", schema.get_output_count(), tree.outputs_, &NodeOutput::output);
  read_reals(record, "values", tree.outputs_, &NodeOutput::value);
  tree.validate_splits(schema);
  return tree;
}

void Tree::validate_splits(const Schema& schema) const {
  std::vector<bool> has_parent(size(), false);
  for (NodeIndex index = 0; index < size(); ++index) {
    Record::require_valid_field(index == 0 || has_parent[index], "left");
    if (is_leaf(index)) continue;
    const Node& node = nodes_[index];
    Record::require_valid_field(node.left > index && node.left % 2 == 1 && !has_parent[node.left], "left");
    has_parent[node.left] = has_parent[node.left + 1] = true;

    const bool is_categorical_split = node.feature >= schema.numeric_features.size();
    Record::require_valid_field(
        node.feature < schema.get_feature_count() && is_categorical_split == (node.level_count > 0),
        "feature");
    if (!is_categorical_split) continue;
    const auto left_levels = get_levels(node);
    const CategoricalFeature& category =
        schema.categorical_features[node.feature - schema.numeric_features.size()];
    Record::require_valid_field(
        std::ranges::adjacent_find(left_levels, std::greater_equal()) == left_levels.end() &&
            left_levels.back() <= category.get_unknown_level(),
        "levels");
  }
}

}  // namespace foldwise::trees
