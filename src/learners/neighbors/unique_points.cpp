#include "learners/neighbors/unique_points.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "split/split_plan.h"

namespace foldwise::neighbors {
namespace {

std::uint64_t hash_features(const Inputs& inputs, Row row, std::size_t numeric_count) {
  const auto numeric_values = inputs.numeric_values.get_row(row).first(numeric_count);
  const auto codes = inputs.codes.get_row(row);
  return XXH3_64bits_withSeed(codes.data(), codes.size_bytes(),
                              XXH3_64bits(numeric_values.data(), numeric_values.size_bytes()));
}

// Equal for rows with equal features. A long row is hashed whole only if another starts with the same values.
Buffer<std::uint64_t> hash_rows(const Inputs& inputs, Rows rows) {
  constexpr std::size_t prefix_size = 64;
  const std::size_t numeric_count = inputs.numeric_values.get_column_count();
  const bool is_long = numeric_count >= 8 * prefix_size;
  Buffer<std::uint64_t> hashes(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    hashes[i] = hash_features(inputs, rows[i], is_long ? prefix_size : numeric_count);
  if (!is_long) return hashes;
  Buffer<std::uint64_t> sorted = hashes;
  std::ranges::sort(sorted);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (std::ranges::equal_range(sorted, hashes[i]).size() > 1)
      hashes[i] = hash_features(inputs, rows[i], numeric_count);
  }
  return hashes;
}

// Compares bit patterns, so that missing values are equal.
bool has_equal_features(const Inputs& inputs, Row a, Row b) {
  const auto to_bits = [](double number) { return std::bit_cast<std::uint64_t>(number); };
  return std::ranges::equal(inputs.numeric_values.get_row(a), inputs.numeric_values.get_row(b), {}, to_bits,
                            to_bits) &&
         std::ranges::equal(inputs.codes.get_row(a), inputs.codes.get_row(b));
}

// A slot stores part of its point's hash, so that linear probing seldom compares features.
void assign_unique_points(const Inputs& inputs, Rows rows, UniquePoints& unique_points) {
  struct Slot {
    std::uint32_t point_index = no_block;
    std::uint32_t hash_tag = 0;
  };
  Buffer<Slot> table(std::bit_ceil(2 * rows.size()), Slot());
  const std::size_t mask = table.size() - 1;
  const Buffer<std::uint64_t> hashes = hash_rows(inputs, rows);
  unique_points.rows.reserve(rows.size());
  unique_points.point_indices.reserve(rows.size());
  for (std::size_t index = 0; index < rows.size(); ++index) {
    constexpr std::size_t prefetch_distance = 24;
    if (index + prefetch_distance < rows.size())
      __builtin_prefetch(&table[hashes[index + prefetch_distance] & mask]);
    const auto hash_tag = static_cast<std::uint32_t>(hashes[index] >> 32);
    const auto is_collision = [&](Slot slot) {
      return slot.point_index != no_block &&
             (slot.hash_tag != hash_tag ||
              !has_equal_features(inputs, unique_points.rows[slot.point_index], rows[index]));
    };
    std::size_t at = hashes[index] & mask;
    while (is_collision(table[at])) at = (at + 1) & mask;
    if (table[at].point_index == no_block) {
      table[at] = {static_cast<std::uint32_t>(unique_points.rows.size()), hash_tag};
      unique_points.rows.push_back(rows[index]);
    }
    unique_points.point_indices.push_back(table[at].point_index);
  }
}

void add_to_last_point(VoteTable& votes, const WeightedVote& vote) {
  const auto earlier = std::span(votes.entries).subspan(votes.offsets.back());
  const auto same = std::ranges::find(earlier, vote.output, &WeightedVote::output);
  if (same == earlier.end()) {
    votes.entries.push_back(vote);
    return;
  }
  same->row_count += vote.row_count;
  same->weight += vote.weight;
  same->weighted_sum += vote.weighted_sum;
}

}  // namespace

WeightedVote WeightedVote::make_for_row(const Dataset& data, Row row) {
  const double weight = data.get_weight(row);
  if (data.schema.get_output_count() == 1)
    return {.row_count = 1, .weight = weight, .weighted_sum = weight * data.target[row]};
  return {.row_count = 1,
          .output = static_cast<std::uint32_t>(data.get_class(row)),
          .weight = weight,
          .weighted_sum = weight};
}

std::size_t VoteTable::get_row_count() const {
  std::size_t rows = 0;
  for (const WeightedVote& vote : entries) rows += vote.row_count;
  return rows;
}

Record VoteTable::to_record() const {
  const auto collect_field = [&](auto field) {
    std::vector<double> values;
    values.reserve(entries.size());
    for (const WeightedVote& vote : entries) values.push_back(vote.*field);
    return values;
  };
  return Record()
      .set_numbers("starts", offsets)
      .set("rows", collect_field(&WeightedVote::row_count))
      .set("outputs", collect_field(&WeightedVote::output))
      .set("weights", collect_field(&WeightedVote::weight))
      .set("amounts", collect_field(&WeightedVote::weighted_sum));
}

VoteTable VoteTable::load(const Record& record, std::size_t unique_count, std::size_t outputs) {
  const std::vector<int> rows = record.get_integers("rows", 1, std::numeric_limits<int>::max());
  const std::vector<int> output = record.get_integers("outputs", 0, outputs);
  const std::vector<int> offsets = record.get_integers("starts", 0, rows.size() + 1);
  const std::vector<double>& weights = record.get_numbers("weights", rows.size());
  const std::vector<double>& weighted_sums = record.get_numbers("amounts", rows.size());
  Record::require_valid_field(output.size() == rows.size(), "outputs");
  Record::require_valid_field(offsets.size() == unique_count + 1 && offsets.front() == 0 &&
                                  offsets.back() == std::ssize(rows) &&
                                  std::ranges::adjacent_find(offsets, std::greater_equal()) == offsets.end(),
                              "starts");
  VoteTable votes{.offsets = {offsets.begin(), offsets.end()}};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    votes.entries.push_back({static_cast<std::uint32_t>(rows[i]), static_cast<std::uint32_t>(output[i]),
                             weights[i], weighted_sums[i]});
  }
  return votes;
}

UniquePoints find_unique_points(const Dataset& data, Rows rows) {
  UniquePoints unique_points;
  assign_unique_points(data.inputs, rows, unique_points);
  const Partition row_indices =
      group_rows(make_indices(rows.size()), {unique_points.point_indices, unique_points.rows.size()});
  unique_points.votes.entries.reserve(unique_points.rows.size());
  unique_points.votes.offsets = {0};
  unique_points.votes.has_mixed_targets.resize(unique_points.rows.size());
  for (std::size_t point_index = 0; point_index < unique_points.rows.size(); ++point_index) {
    for (const Row index : row_indices.get_block_rows(point_index)) {
      add_to_last_point(unique_points.votes, WeightedVote::make_for_row(data, rows[index]));
      if (data.target[rows[index]] != data.target[unique_points.rows[point_index]])
        unique_points.votes.has_mixed_targets[point_index] = true;
    }
    unique_points.votes.offsets.push_back(unique_points.votes.entries.size());
  }
  return unique_points;
}

}  // namespace foldwise::neighbors
