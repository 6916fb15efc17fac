// A symmetric (oblivious) tree: all nodes of one depth apply the same rule. Bit d of a row's leaf index is
// set if rule d sends the row right, so a block of rows is routed by vector comparisons alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/tree.h"

namespace foldwise::trees {

// Contiguous copies of the features of some rows, made on first use.
class ColumnCache {
 public:
  // `inputs` and `rows` outlive this.
  ColumnCache(const Inputs& inputs, Rows rows) : inputs_(inputs), rows_(rows) {}

  // `feature` is indexed as in SplitRule. Both results are valid until the next call.
  [[nodiscard]] std::span<const double> get_numbers(std::size_t feature);
  [[nodiscard]] std::span<const std::int32_t> get_codes(std::size_t feature);

 private:
  // A direct-mapped cache entry.
  template <class Value>
  struct Entry {
    std::size_t column = 0;
    Buffer<Value> values;
  };

  template <class Value>
  std::span<const Value> get_column(View<const Value> matrix, std::size_t column,
                                    std::vector<Entry<Value>>& entries) const;

  const Inputs& inputs_;
  Rows rows_;
  std::vector<Entry<double>> numbers_;
  std::vector<Entry<std::int32_t>> codes_;
};

class SymmetricTree {
 public:
  // `values` is outputs × 2^rules.size().
  SymmetricTree(std::vector<SplitRule> rules, std::vector<double> values)
      : rules_(std::move(rules)), values_(std::move(values)) {}

  [[nodiscard]] std::size_t get_leaf_count() const { return std::size_t{1} << rules_.size(); }
  [[nodiscard]] std::size_t get_size_in_bytes() const;
  // Adds the values of each row's leaf to `sums` (outputs × rows).
  void add_predictions(ColumnCache& columns, MatrixView sums) const;

  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static bool is_stored_in(const Record& record) { return record.has_field("leaf_values"); }
  // Throws InputError unless `record` is a tree whose rules and values are valid for `schema`.
  [[nodiscard]] static SymmetricTree load(const Record& record, const Schema& schema);

 private:
  std::vector<SplitRule> rules_;
  std::vector<double> values_;
};

}  // namespace foldwise::trees
