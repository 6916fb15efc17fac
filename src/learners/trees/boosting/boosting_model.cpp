#include "learners/trees/boosting/boosting_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "core/string_format.h"
#include "data/target_encoder.h"
#include "learners/trees/boosting/leaf_kernels.h"
#include "learners/trees/partition.h"

namespace foldwise::trees {
namespace {

using objectives::Link;

class BoostingModel final : public LazilyStoredModel {
 public:
  explicit BoostingModel(BoostingModelParts parts) : parts_(std::move(parts)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    constexpr std::size_t block_size = 2048;
    const std::size_t output_count = parts_.initial_scores.size();
    for (std::size_t first = 0; first < rows.size(); first += block_size) {
      const Rows block = rows.subspan(first, std::min(block_size, rows.size() - first));
      Matrix scores = parts_.make_initial_scores(block.size());
      BlockPredictor(parts_.transformer.get(), inputs, block).add_trees(parts_.trees, scores);
      write_boosting_predictions(parts_.link, scores, predictions.subspan(first * output_count));
    }
  }

  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override {
    std::size_t leaf_count = 0;
    for (const auto& tree : parts_.trees)
      leaf_count += std::visit([](const auto& typed) { return typed.get_leaf_count(); }, *tree);
    return {.summary =
                fmt::format("The sum of {}, with {} in all.", format_count(parts_.trees.size(), "tree"),
                            format_count(leaf_count, "leaf", "leaves"))};
  }

  [[nodiscard]] LazyRecord to_lazy_record() const override {
    Record record;
    record.set("start", parts_.initial_scores);
    if (parts_.link == Link::log) record.set("link", std::string_view("log"));
    if (parts_.transformer != nullptr) record.set("target_encoder", parts_.transformer->to_record());
    return add_lazy_children(std::move(record), "trees", parts_.trees.size(), [this](std::size_t index) {
      return LazyRecord{
          .record = std::visit([](const auto& typed) { return typed.to_record(); }, *parts_.trees[index])};
    });
  }

 private:
  BoostingModelParts parts_;
};

}  // namespace

Matrix BoostingModelParts::make_initial_scores(std::size_t row_count) const {
  Matrix scores(initial_scores.size(), row_count);
  for (std::size_t output = 0; output < initial_scores.size(); ++output)
    std::ranges::fill(scores.get_row(output), initial_scores[output]);
  return scores;
}

BlockPredictor::BlockPredictor(const Transformer* transformer, const Inputs& inputs, Rows rows)
    : inputs_(transformer != nullptr ? transformer->transform(inputs, rows) : inputs),
      rows_(transformer != nullptr ? make_indices(rows.size()) : std::vector(rows.begin(), rows.end())),
      columns_(inputs_, rows_) {}

void BlockPredictor::add_trees(std::span<const BoostedTrees::value_type> trees, MatrixView scores) {
  for (const auto& tree : trees) {
    if (const auto* symmetric = std::get_if<SymmetricTree>(tree.get())) {
      symmetric->add_predictions(columns_, scores);
    } else if (!try_add_by_columns(std::get<Tree>(*tree), scores)) {
      std::get<Tree>(*tree).add_predictions(inputs_, rows_, scores);
    }
  }
}

bool BlockPredictor::try_add_by_columns(const Tree& tree, MatrixView scores) {
  // The copied columns must fit in the L2 cache. The cost is in passes of a numeric rule.
  constexpr std::size_t max_column_count = 48;
  constexpr std::size_t max_cost = 80;
  constexpr std::size_t categorical_rule_cost = 10;
  if (rows_.size() < 64 || tree.get_leaf_count() > max_cost ||
      inputs_.numeric_values.get_column_count() + inputs_.codes.get_column_count() > max_column_count)
    return false;

  std::vector<std::pair<NodeIndex, SplitRule>> rules;
  rules.reserve(tree.get_leaf_count());
  std::vector<double> values(std::bit_ceil(tree.size()), 0.0);
  std::optional<std::uint32_t> output;
  std::size_t cost = 0;
  for (NodeIndex node = 0; node < tree.size(); ++node) {
    if (!tree.is_leaf(node)) {
      cost += rules.emplace_back(node, tree.get_rule(node)).second.levels.empty() ? 1 : categorical_rule_cost;
      continue;
    }
    const std::span<const NodeOutput> outputs = tree.get_outputs(node);
    if (outputs.size() != 1 || (output && *output != outputs.front().output)) return false;
    output = outputs.front().output;
    values[node] = outputs.front().value;
  }
  if (!output || cost > max_cost) return false;

  // Children come after their parent, so one pass for each rule takes every row to its leaf.
  Buffer<LeafIndex> nodes(rows_.size(), 0);
  for (const auto& [node, rule] : rules) {
    const auto left_child = static_cast<LeafIndex>(tree.get_left_child(node));
    if (rule.levels.empty()) {
      move_to_children(columns_.get_numbers(rule.feature), rule.threshold, rule.missing_left, node,
                       left_child, nodes.data());
      continue;
    }
    const LevelSet left_levels(rule.levels);
    const std::span codes = columns_.get_codes(rule.feature);
    for (std::size_t i = 0; i < codes.size(); ++i) {
      const std::size_t child = left_child + static_cast<std::size_t>(!left_levels.contains(codes[i]));
      nodes[i] += static_cast<LeafIndex>(static_cast<std::size_t>(nodes[i] == node) * (child - node));
    }
  }
  add_leaf_values(nodes.data(), values, scores.get_row(*output));
  return true;
}

void write_boosting_predictions(Link link, ConstMatrixView scores, std::span<double> predictions) {
  const std::size_t output_count = scores.get_row_count();
  const std::size_t row_count = scores.get_column_count();
  if (output_count == 1) return apply_inverse_link(link, scores, {predictions.data(), 1, row_count});
  Matrix probabilities(output_count, row_count);
  apply_inverse_link(link, scores, probabilities);
  for (std::size_t output = 0; output < output_count; ++output) {
    for (std::size_t i = 0; i < row_count; ++i)
      predictions[i * output_count + output] = probabilities(output, i);
  }
}

std::size_t get_tree_size_in_bytes(const BoostedTree& tree) {
  return sizeof(tree) + std::visit([](const auto& typed) { return typed.get_size_in_bytes(); }, tree);
}

std::unique_ptr<Model> make_boosting_model(BoostingModelParts parts) {
  return std::make_unique<BoostingModel>(std::move(parts));
}

std::unique_ptr<Model> load_boosting_model(const Record& record, const Schema& schema) {
  BoostingModelParts parts{.link = schema.task == Task::regression ? Link::identity : Link::logit,
                           .initial_scores = record.get_numbers("start", schema.get_output_count())};
  Record::require_valid_field(
      std::ranges::all_of(parts.initial_scores, [](double value) { return std::isfinite(value); }), "start");
  if (record.has_field("link")) {
    Record::require_valid_field(record.get_text("link") == "log" && schema.task == Task::regression, "link");
    parts.link = Link::log;
  }
  if (record.has_field("target_encoder"))
    parts.transformer = load_target_encoder(record.get_child("target_encoder"), schema);
  const Schema tree_schema =
      parts.transformer != nullptr ? parts.transformer->transform_schema(schema) : schema;
  for (const Record& tree : record.get_children("trees")) {
    parts.trees.push_back(SymmetricTree::is_stored_in(tree)
                              ? std::make_shared<const BoostedTree>(SymmetricTree::load(tree, tree_schema))
                              : std::make_shared<const BoostedTree>(Tree::load(tree, tree_schema)));
  }
  Record::require_valid_field(!parts.trees.empty(), "trees");
  return make_boosting_model(std::move(parts));
}

}  // namespace foldwise::trees
