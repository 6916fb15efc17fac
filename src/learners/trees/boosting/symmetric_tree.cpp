#include "learners/trees/boosting/symmetric_tree.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "learners/trees/boosting/boosting_options.h"
#include "learners/trees/boosting/leaf_kernels.h"
#include "learners/trees/partition.h"

namespace foldwise::trees {
namespace {

const std::vector<double>& get_finite_numbers(const Record& record, std::string_view name,
                                              std::size_t count) {
  const std::vector<double>& values = record.get_numbers(name, count);
  Record::require_valid_field(std::ranges::all_of(values, [](double value) { return std::isfinite(value); }),
                              name);
  return values;
}

}  // namespace

template <class Value>
std::span<const Value> ColumnCache::get_column(View<const Value> matrix, std::size_t column,
                                               std::vector<Entry<Value>>& entries) const {
  constexpr std::size_t max_entries = 256;
  entries.resize(std::min(matrix.get_column_count(), max_entries));
  Entry<Value>& entry = entries[column % max_entries];
  if (entry.values.empty() || entry.column != column) {
    entry.column = column;
    entry.values.resize(rows_.size());
    std::ranges::transform(rows_, entry.values.begin(), [=](Row row) { return matrix(row, column); });
  }
  return entry.values;
}

std::span<const double> ColumnCache::get_numbers(std::size_t feature) {
  return get_column(inputs_.numeric_values, feature, numbers_);
}

std::span<const std::int32_t> ColumnCache::get_codes(std::size_t feature) {
  return get_column(inputs_.codes, feature - inputs_.numeric_values.get_column_count(), codes_);
}

std::size_t SymmetricTree::get_size_in_bytes() const {
  std::size_t total = values_.capacity() * sizeof(double) + rules_.capacity() * sizeof(SplitRule);
  for (const SplitRule& rule : rules_) total += rule.levels.capacity() * sizeof(std::int32_t);
  return total;
}

void SymmetricTree::add_predictions(ColumnCache& columns, MatrixView sums) const {
  Buffer<LeafIndex> leaves(sums.get_column_count(), 0);
  LeafIndex bit = 1;
  for (const SplitRule& rule : rules_) {
    if (rule.levels.empty()) {
      mark_values_above(columns.get_numbers(rule.feature), rule.threshold, rule.missing_left, bit,
                        leaves.data());
    } else {
      const LevelSet left(rule.levels);
      const std::span codes = columns.get_codes(rule.feature);
      for (std::size_t i = 0; i < codes.size(); ++i)
        leaves[i] |= bit * static_cast<LeafIndex>(!left.contains(codes[i]));
    }
    bit *= 2;
  }
  for (std::size_t output = 0; output < sums.get_row_count(); ++output)
    add_leaf_values(leaves.data(), std::span(values_).subspan(output * get_leaf_count(), get_leaf_count()),
                    sums.get_row(output));
}

Record SymmetricTree::to_record() const {
  std::vector<double> features;
  std::vector<double> thresholds;
  std::vector<double> missing_left;
  std::vector<double> level_counts;
  std::vector<double> levels;
  for (const SplitRule& rule : rules_) {
    features.push_back(rule.feature);
    thresholds.push_back(rule.threshold);
    missing_left.push_back(rule.missing_left ? 1 : 0);
    level_counts.push_back(static_cast<double>(rule.levels.size()));
    levels.insert(levels.end(), rule.levels.begin(), rule.levels.end());
  }
  Record record;
  record.set("feature", std::move(features))
      .set("threshold", std::move(thresholds))
      .set("missing_left", std::move(missing_left))
      .set("level_count", std::move(level_counts))
      .set("levels", std::move(levels))
      .set("leaf_values", values_);
  return record;
}

SymmetricTree SymmetricTree::load(const Record& record, const Schema& schema) {
  const std::vector<int> features = record.get_integers("feature", 0, schema.get_feature_count());
  const std::size_t depth = features.size();
  Record::require_valid_field(depth <= max_symmetric_depth, "feature");
  const std::vector<double>& thresholds = get_finite_numbers(record, "threshold", depth);
  const std::vector<double>& missing_left = get_finite_numbers(record, "missing_left", depth);
  const std::vector<int> levels = record.get_integers("levels", 0, std::numeric_limits<int>::max());
  const std::vector<int> level_counts = record.get_integers("level_count", 0, levels.size() + 1);
  Record::require_valid_field(level_counts.size() == depth, "level_count");

  std::vector<SplitRule> rules;
  std::span<const int> unread_levels = levels;
  for (std::size_t i = 0; i < depth; ++i) {
    const auto feature = static_cast<std::uint32_t>(features[i]);
    const auto level_count = static_cast<std::size_t>(level_counts[i]);
    const bool is_categorical = feature >= schema.numeric_features.size();
    Record::require_valid_field(is_categorical == (level_count > 0) && level_count <= unread_levels.size(),
                                "level_count");
    const std::span left = unread_levels.first(level_count);
    unread_levels = unread_levels.subspan(level_count);
    if (is_categorical) {
      const CategoricalFeature& category =
          schema.categorical_features[feature - schema.numeric_features.size()];
      Record::require_valid_field(std::ranges::adjacent_find(left, std::greater_equal()) == left.end() &&
                                      left.back() <= category.get_unknown_level(),
                                  "levels");
    }
    rules.push_back({.feature = feature,
                     .threshold = thresholds[i],
                     .missing_left = missing_left[i] != 0,
                     .levels = {left.begin(), left.end()}});
  }
  Record::require_valid_field(unread_levels.empty(), "levels");
  return {std::move(rules), get_finite_numbers(record, "leaf_values", schema.get_output_count() << depth)};
}

}  // namespace foldwise::trees
