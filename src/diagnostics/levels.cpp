#include "diagnostics/levels.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <cmath>

#include "core/sorting.h"
#include "split/folds.h"

namespace foldwise {
namespace {

constexpr std::size_t sampled_level_count = 300;
constexpr int filter_bits = 16;

std::size_t hash_to_bit_index(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  return ((bits ^ (bits >> 32)) * golden_ratio) >> (64 - filter_bits);
}

LevelSample drop_singleton_levels(Rows rows, const ColumnView& column) {
  const Labels levels = label_by_value(gather_elements(column, rows));
  const std::vector<double> sizes = count_rows_per_label(levels);
  std::vector<Row> positions = make_indices(rows.size());
  std::erase_if(positions, [&](Row index) {
    return sizes[levels.by_row[index]] < 2 || std::isnan(column[rows[index]]);
  });
  return {gather_elements(rows, positions), compact_labels(gather_elements(levels.by_row, positions)),
          static_cast<double>(positions.size()) / std::max<std::size_t>(1, rows.size())};
}

struct LevelSums {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double fourths = 0;
};

}  // namespace

Labels label_by_value(std::vector<double> values) {
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, INFINITY);
  Labels labels{std::vector<std::uint32_t>(values.size())};
  double previous = missing;
  for (const Row row : argsort(values)) {
    labels.count += values[row] == previous ? 0 : 1;
    labels.by_row[row] = labels.count - 1;
    previous = values[row];
  }
  return labels;
}

std::vector<double> count_rows_per_label(const Labels& labels) {
  std::vector<double> sizes(labels.count, 0.0);
  for (const std::uint32_t label : labels.by_row) ++sizes[label];
  return sizes;
}

double count_same_label_pairs(const Labels& labels) {
  double pairs = 0;
  for (const double size : count_rows_per_label(labels)) pairs += size * (size - 1) / 2;
  return pairs;
}

std::vector<Row> find_matching_rows(Rows seeds, Rows pool, const ColumnView& column) {
  std::vector<double> seed_values = gather_elements(column, seeds);
  std::erase_if(seed_values, [](double value) { return std::isnan(value); });
  std::ranges::sort(seed_values);
  // A one-hash Bloom filter rejects most rows without a binary search.
  std::bitset<std::size_t{1} << filter_bits> filter;
  for (const double value : seed_values) filter.set(hash_to_bit_index(value));
  std::vector<Row> rows;
  for (const Row row : pool) {
    const double value = column[row];
    if (filter[hash_to_bit_index(value)] && !std::isnan(value) &&
        std::ranges::binary_search(seed_values, value))
      rows.push_back(row);
  }
  return rows;
}

LevelSample sample_levels(const ColumnView& column, Rows pool, Rows random_sample,
                          const FitContext& context) {
  LevelSample sample = drop_singleton_levels(random_sample, column);
  if (random_sample.size() == pool.size() || sample.non_singleton_fraction > 0.8) return sample;
  const std::vector<Row> seeds = sample_rows(random_sample, sampled_level_count, context);
  sample = drop_singleton_levels(
      sample_rows(find_matching_rows(seeds, pool, column), random_sample.size(), context), column);
  sample.non_singleton_fraction =
      static_cast<double>(find_matching_rows(sample.rows, seeds, column).size()) / seeds.size();
  return sample;
}

IntraclassStatistics compute_icc(std::span<const double> values, const Labels& levels) {
  std::vector<LevelSums> sums(levels.count);
  for (std::size_t row = 0; row < values.size(); ++row) {
    LevelSums& level = sums[levels.by_row[row]];
    const double square = values[row] * values[row];
    level = {level.count + 1, level.sum + values[row], level.squares + square,
             level.fourths + square * square};
  }

  double between = 0;
  double squared_sizes = 0;
  double products = 0;
  double product_variance = 0;
  double neighbours = 0;
  double previous_mean = 0;
  for (const auto& [count, sum, squares, fourths] : sums) {
    between += sum * sum / count;
    squared_sizes += count * count;
    products += (sum * sum - squares) / count;
    product_variance += 2 * (squares * squares - fourths) / (count * count);
    neighbours += previous_mean * sum / count;
    previous_mean = sum / count;
  }
  if (levels.count < 2 || !(product_variance > 0)) return {};

  // One-way analysis of variance, for levels of unequal size.
  const double rows = values.size();
  const double steps = levels.count - 1.0;
  const double noise = (compute_dot_product(values, values) - between) / (rows - levels.count);
  const double effects = (between / steps - noise) * steps / (rows - squared_sizes / rows);
  if (effects <= 0) return {};
  return {effects / (effects + noise), products / std::sqrt(product_variance), neighbours / steps / effects};
}

}  // namespace foldwise
