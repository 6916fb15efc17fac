#include "diagnostics/duplicates.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/sorting.h"
#include "data/sparse_block.h"
#include "diagnostics/identifiers.h"

namespace foldwise {
namespace {

constexpr std::size_t min_duplicates = 3;
constexpr double min_clear_fraction = 0.01;
constexpr std::size_t max_ablated_columns = 32;

// 53 bits of a hash, which a double holds exactly.
double as_key(std::uint64_t hash) { return static_cast<double>(hash >> 11); }

std::vector<double> compute_row_keys(const Dataset& data) {
  std::vector<double> keys(data.get_row_count());
  parallel_for_blocks(keys.size(), 1 << 13, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      const auto numbers = data.inputs.numeric_values.get_row(row);
      const auto codes = data.inputs.codes.get_row(row);
      std::uint64_t hash = XXH3_64bits(numbers.data(), numbers.size_bytes()) +
                           3 * XXH3_64bits(codes.data(), codes.size_bytes());
      for (const auto& block : data.inputs.sparse_blocks) hash = 5 * hash + hash_sparse_row(*block, row);
      keys[row] = as_key(hash);
    }
  });
  return keys;
}

Labels label_by_hash(std::span<const std::uint64_t> hashes) {
  std::vector<double> keys(hashes.size());
  std::ranges::transform(hashes, keys.begin(), as_key);
  return label_by_value(std::move(keys));
}

std::uint64_t hash_value(double value, std::uint64_t seed) {
  const double canonical = std::isnan(value) ? missing : value + 0.0;
  return XXH3_64bits_withSeed(&canonical, sizeof canonical, seed);
}

// Whether the rows have so many different entries that two are seldom equal by chance. One-hot encoded
// categories are not such rows: they have far fewer columns than rows.
bool has_distinctive_rows(const SparseBlock& block) {
  constexpr std::size_t min_entries_per_row = 7;
  constexpr std::size_t max_rows_per_column = 10;
  const SparseMatrix& matrix = *block.matrix;
  return matrix.values.size() >= min_entries_per_row * matrix.get_row_count() &&
         max_rows_per_column * matrix.column_count >= matrix.get_row_count();
}

// The columns on which rows are compared: `extra_columns`, then the dense and the sparse features. Index
// size() is the target.
struct RowContent {
  const Dataset& data;
  std::vector<ColumnView> extra_columns;
  // Whether the first of `extra_columns` is a surrogate key.
  bool has_key = false;

  [[nodiscard]] std::size_t size() const {
    return get_first_sparse_column() + data.inputs.sparse_blocks.size();
  }
  [[nodiscard]] std::size_t get_first_sparse_column() const {
    return extra_columns.size() + data.schema.get_feature_count();
  }

  [[nodiscard]] double get_value(std::size_t column, Row row) const {
    if (column < extra_columns.size()) return extra_columns[column][row];
    if (column == size()) return data.target[row];
    if (column >= get_first_sparse_column())
      return as_key(hash_sparse_row(*data.inputs.sparse_blocks[column - get_first_sparse_column()], row));
    const std::size_t feature = column - extra_columns.size();
    const std::size_t number_count = data.schema.numeric_features.size();
    return feature < number_count ? data.inputs.numeric_values(row, feature)
                                  : data.inputs.codes(row, feature - number_count);
  }

  // Whether the column is a key or free text, whose values do not repeat by chance.
  [[nodiscard]] bool is_key_or_free_text(std::size_t column) const {
    if (column < extra_columns.size())
      return (has_key && column == 0) ||
             is_free_text(extra_columns[column].column->levels, data.get_row_count());
    if (column >= get_first_sparse_column())
      return has_distinctive_rows(*data.inputs.sparse_blocks[column - get_first_sparse_column()]);
    const std::size_t first_category = extra_columns.size() + data.schema.numeric_features.size();
    return column >= first_category &&
           is_free_text(data.schema.categorical_features[column - first_category].levels,
                        data.get_row_count());
  }

  // A row's hashes add up, so that one column's can be subtracted again.
  [[nodiscard]] std::vector<std::uint64_t> hash_column(std::size_t column, Rows rows) const {
    std::vector<std::uint64_t> hashes(rows.size());
    std::ranges::transform(rows, hashes.begin(),
                           [&](Row row) { return hash_value(get_value(column, row), column); });
    return hashes;
  }
};

// The probability that two independent rows have the same label in `values`. In a distinctive column only
// placeholders repeat by chance: values such as "missing" that a large fraction of the rows have.
double estimate_collision_probability(const Labels& values, bool is_key_or_free_text,
                                      double table_row_count) {
  constexpr double min_placeholder_fraction = 0.05;
  const double row_count = values.by_row.size();
  double pair_count = 0;
  for (const double size : count_rows_per_label(values)) {
    if (!is_key_or_free_text || size >= std::max(5.0, min_placeholder_fraction * row_count))
      pair_count += size * (size - 1);
  }
  const double min_probability = is_key_or_free_text ? 0.01 / (table_row_count * table_row_count) : 0;
  return std::max(min_probability, pair_count / (row_count * (row_count - 1)));
}

// The observed count of equal rows, and the count expected by chance, estimated from near misses.
struct CollisionCounts {
  double observed = 0;
  double expected = 0;

  [[nodiscard]] bool exceeds_chance() const { return observed > 10 * expected; }
};

// Computed on a sample of the rows.
struct DuplicateCounts {
  CollisionCounts pairs;
  // Rows with exactly one duplicate. This ignores a large set of nearly empty rows, which would dominate
  // `pairs`.
  CollisionCounts paired_rows;
  double pairs_if_independent = 0;
  // Pairs of rows that differ in exactly one column.
  double near_miss_pairs = 0;
  double equal_target_fraction = 0;
  double equal_target_probability = 0;
};

// The number of rows whose set in `sets` has `size` rows, and whose set in `coarser` has more than one.
double count_rows_in_sets(double size, const Labels& sets, const Labels& coarser) {
  const std::vector<double> sizes = count_rows_per_label(sets);
  const std::vector<double> coarser_sizes = count_rows_per_label(coarser);
  return std::ranges::count_if(make_indices(sets.by_row.size()), [&](Row row) {
    return sizes[sets.by_row[row]] == size && coarser_sizes[coarser.by_row[row]] > 1;
  });
}

DuplicateCounts count_duplicates(const RowContent& content, Rows rows, const Labels& all_sets) {
  const Dataset& data = content.data;
  const std::size_t features = content.size();
  const double pairs = rows.size() * (rows.size() - 1.0) / 2;
  std::vector<std::uint64_t> row_hashes(rows.size(), 0);
  DuplicateCounts counts{.pairs_if_independent = pairs};
  std::vector<double> probabilities;
  for (std::size_t feature = 0; feature < features; ++feature) {
    const std::vector<std::uint64_t> hashes = content.hash_column(feature, rows);
    std::ranges::transform(row_hashes, hashes, row_hashes.begin(), std::plus());
    counts.pairs_if_independent *= probabilities.emplace_back(estimate_collision_probability(
        label_by_hash(hashes), content.is_key_or_free_text(feature), data.get_row_count()));
  }
  const Labels sets = label_by_hash(row_hashes);
  const double equal = count_same_label_pairs(sets);
  // Sampling a large table separates nearly every duplicate pair, so the full table's count is scaled down.
  counts.pairs.observed =
      count_same_label_pairs(all_sets) * pairs / (data.get_row_count() * (data.get_row_count() - 1.0) / 2);
  counts.paired_rows = {count_rows_in_sets(2, sets, sets), 1};

  const auto label_without_column = [&](std::size_t feature) {
    std::vector<std::uint64_t> hashes = content.hash_column(feature, rows);
    std::ranges::transform(row_hashes, hashes, hashes.begin(), std::minus());
    return label_by_hash(hashes);
  };
  for (std::size_t feature = 0; features > 1 && feature < std::min(features, max_ablated_columns);
       ++feature) {
    const double odds =
        probabilities[feature] < 0.5 ? probabilities[feature] / (1 - probabilities[feature]) : 1;
    const Labels coarser = label_without_column(feature);
    const double near_miss_pairs = count_same_label_pairs(coarser) - equal;
    counts.near_miss_pairs += near_miss_pairs;
    counts.pairs.expected = std::max(counts.pairs.expected, near_miss_pairs * odds);
    counts.paired_rows.expected =
        std::max(counts.paired_rows.expected, count_rows_in_sets(1, sets, coarser) * odds);
  }
  // The target's hash is not in the sum, so subtracting it adds the target to the key.
  counts.equal_target_fraction =
      equal > 0 ? count_same_label_pairs(label_without_column(features)) / equal : 1;
  counts.equal_target_probability =
      count_same_label_pairs(label_by_hash(content.hash_column(features, rows))) / pairs;
  return counts;
}

bool has_significant_duplicates(const DuplicateCounts& counts) {
  if (!counts.pairs.exceeds_chance() && !counts.paired_rows.exceeds_chance()) return false;
  // Rounded features that all follow one variable coincide often, but then the targets differ and rows that
  // differ in one column are common too.
  const bool has_independent_targets =
      1 - counts.equal_target_fraction > 0.25 * (1 - counts.equal_target_probability);
  if (has_independent_targets && counts.pairs.observed < 3 * counts.near_miss_pairs) return false;
  // Rows that differ in their target may be a design that was run several times, and need a wider margin.
  const double margin = counts.equal_target_fraction > 0.5 ? 10 * counts.equal_target_probability : 1000;
  return counts.pairs.observed > margin * counts.pairs_if_independent;
}

bool has_enough_duplicates(const Labels& sets) { return sets.by_row.size() - sets.count >= min_duplicates; }

// `sets` labels the rows that are equal in `content`.
DuplicateRows classify_equal_rows(const RowContent& content, const Labels& sets, const FitContext& context) {
  if (!has_enough_duplicates(sets) || sets.count < 2) return {};
  const std::size_t row_count = content.data.get_row_count();
  const std::size_t sample_size = choose_sample_size(content.size(), 10'000);
  if (!has_significant_duplicates(
          count_duplicates(content, sample_rows(make_indices(row_count), sample_size, context), sets)))
    return {};
  const std::size_t duplicate_count = row_count - sets.count;
  return {duplicate_count >= min_clear_fraction * row_count ? Evidence::clear : Evidence::weak,
          duplicate_count, sets};
}

// Splits each of `sets` by the values of `columns`.
Labels refine_sets(const Labels& sets, std::span<const ColumnView> columns) {
  if (columns.empty()) return sets;
  const std::vector<double> sizes = count_rows_per_label(sets);
  std::vector<std::uint64_t> hashes(sets.by_row.size());
  parallel_for_blocks(hashes.size(), 1 << 13, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) hashes[row] = hash_value(sets.by_row[row], 0);
    for (const ColumnView& column : columns) {
      for (std::size_t row = begin; row < end; ++row) {
        if (sizes[sets.by_row[row]] > 1) hashes[row] = hash_value(column[row], hashes[row]);
      }
    }
  });
  return label_by_hash(hashes);
}

// Whether the rows of each set have the same target nearly always, which independent rows would not.
bool has_repeated_targets(const Dataset& data, const DuplicateRows& duplicates) {
  std::vector<double> first_target(duplicates.sets.count, missing);
  double mismatch_count = 0;
  for (Row row = 0; row < data.get_row_count(); ++row) {
    double& target = first_target[duplicates.sets.by_row[row]];
    if (std::isnan(target)) target = data.target[row];
    mismatch_count += target == data.target[row] ? 0 : 1;
  }
  const double match_probability = estimate_collision_probability(label_by_value(data.target), false, 0);
  const double expected_count = duplicates.duplicate_count * (1 - match_probability);
  return expected_count >= min_duplicates && mismatch_count <= 0.05 * expected_count;
}

}  // namespace

DuplicateRows find_duplicates(const Dataset& data, std::span<const ColumnView> unused_columns,
                              const FitContext& context) {
  const Labels feature_sets = label_by_value(compute_row_keys(data));
  if (!has_enough_duplicates(feature_sets)) return {};
  DuplicateRows by_features = classify_equal_rows({data}, feature_sets, context);
  const bool is_found = by_features.evidence != Evidence::none;
  // Rows that repeat both the features and the target leak it, whatever else differs.
  if (unused_columns.empty() || (is_found && has_repeated_targets(data, by_features))) return by_features;

  RowContent content{data};
  std::vector<ColumnView> keys;
  for (const ColumnView& unused_column : unused_columns)
    (is_surrogate_key(*unused_column.column) ? keys : content.extra_columns).push_back(unused_column);
  const Labels content_sets = refine_sets(feature_sets, content.extra_columns);
  DuplicateRows duplicates =
      content.extra_columns.empty() ? by_features : classify_equal_rows(content, content_sets, context);
  if (duplicates.evidence != Evidence::none) {
    // If most rows with equal features are duplicates, the rest probably are too, and stay in the same fold.
    if (is_found && 2 * duplicates.duplicate_count >= by_features.duplicate_count)
      duplicates.sets = std::move(by_features.sets);
    return duplicates;
  }

  // A repeated key confirms duplicates among rows whose content could be equal by chance.
  constexpr std::size_t max_key_count = 3;
  keys.resize(has_enough_duplicates(content_sets) ? std::min(keys.size(), max_key_count) : 0);
  for (const ColumnView& key : keys) {
    RowContent keyed{data, {key}, true};
    keyed.extra_columns.append_range(content.extra_columns);
    duplicates = classify_equal_rows(keyed, refine_sets(content_sets, {&key, 1}), context);
    if (duplicates.evidence != Evidence::none) break;
  }
  return duplicates;
}

std::size_t count_train_test_duplicates(const Dataset& training, const Dataset& later) {
  std::vector<double> keys = compute_row_keys(training);
  keys = gather_elements(keys, argsort(keys));
  double duplicated_count = 0;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const bool follows = index > 0 && keys[index] == keys[index - 1];
    duplicated_count += follows || (index + 1 < keys.size() && keys[index] == keys[index + 1]) ? 1 : 0;
  }
  const std::size_t duplicates = std::ranges::count_if(
      compute_row_keys(later), [&](double key) { return std::ranges::binary_search(keys, key); });
  const double expected = (duplicated_count + 1) * later.get_row_count() / training.get_row_count();
  return duplicates > 2 * expected + 3 * std::sqrt(expected) ? duplicates : 0;
}

}  // namespace foldwise
