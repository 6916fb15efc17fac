#include "split/explicit_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "core/interruption.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

enum RowRole : std::uint8_t { unused, in_training, held_out, role_count };

std::vector<RowRole> compute_row_roles(const ExplicitSplit& split, std::size_t index, std::size_t row_count) {
  const auto reject_split = [&](std::string_view cause) {
    throw InputError(fmt::format("split {} {}. Choose another splitter.", index + 1, cause));
  };
  if (split.training.empty()) reject_split("has no training rows");
  if (split.held_out.empty()) reject_split("holds out no rows");
  std::vector<RowRole> roles(row_count, unused);
  for (const auto& [listed_rows, role] :
       {std::pair{Rows(split.training), in_training}, {split.held_out, held_out}}) {
    for (const Row row : listed_rows) {
      if (row >= row_count) reject_split("names a row that does not exist");
      if (std::exchange(roles[row], role) != unused)
        reject_split("lists a row twice, or trains on a held-out row");
    }
  }
  return roles;
}

// The blocks of the splits so far. Any two of those hold out the same rows, or none in common.
struct BlockAssignment {
  std::vector<std::uint32_t> by_row;
  // For each block, the first split that holds it out, or no_block.
  std::vector<std::uint32_t> first_holdout_splits;

  // The blocks after adding `split`; nullopt if its held-out rows partly overlap an earlier split's.
  [[nodiscard]] std::optional<BlockAssignment> try_refine(std::span<const RowRole> roles,
                                                          Row first_held_out_row, std::uint32_t split) const {
    const std::uint32_t holdout_split = first_holdout_splits[by_row[first_held_out_row]];
    BlockAssignment refined_blocks{.by_row = std::vector<std::uint32_t>(roles.size())};
    std::vector<std::uint32_t> parts(first_holdout_splits.size() * role_count, no_block);
    for (std::size_t row = 0; row < roles.size(); ++row) {
      std::uint32_t& part = parts[by_row[row] * role_count + roles[row]];
      if (part == no_block) {
        const std::uint32_t block_holdout_split = first_holdout_splits[by_row[row]];
        const bool is_held_out = roles[row] == held_out;
        if (is_held_out ? block_holdout_split != holdout_split
                        : block_holdout_split == holdout_split && holdout_split != no_block)
          return std::nullopt;
        part = refined_blocks.first_holdout_splits.size();
        refined_blocks.first_holdout_splits.push_back(is_held_out ? std::min(holdout_split, split)
                                                                  : block_holdout_split);
      }
      refined_blocks.by_row[row] = part;
    }
    return refined_blocks;
  }
};

void add_split_sequence(SplitPlan& plan, const BlockAssignment& blocks,
                        std::span<const ExplicitSplit> splits) {
  // Sorted by first_holdout_splits, the blocks that a split holds out are contiguous.
  const std::size_t count = blocks.first_holdout_splits.size();
  std::vector<std::uint32_t> order = make_indices(count);
  std::ranges::stable_sort(order, {},
                           [&](std::uint32_t block) { return blocks.first_holdout_splits[block]; });
  std::vector<std::uint32_t> positions(count);
  for (std::uint32_t position = 0; position < count; ++position) positions[order[position]] = position;
  const Labels labels{gather_elements(positions, blocks.by_row), count};
  plan.add_partition(labels);

  for (const ExplicitSplit& split : splits) {
    std::vector<char> is_training(count, 0);
    for (const Row row : split.training) is_training[labels.by_row[row]] = 1;
    std::vector<BlockRange> training;
    for (std::uint32_t block = 0; block < count; ++block) {
      if (is_training[block] != 0) training.push_back({block, block + 1});
    }
    const auto [first, last] = std::ranges::minmax(gather_elements(labels.by_row, split.held_out));
    plan.add_split(training, {first, last + 1});
  }
}

}  // namespace

SplitPlan make_explicit_plan(std::span<const ExplicitSplit> splits, Labels clusters) {
  if (splits.empty()) throw InputError("the splitter gave no splits. Choose another splitter.");
  const std::size_t row_count = clusters.by_row.size();
  const BlockAssignment single_block{std::vector<std::uint32_t>(row_count, 0), {no_block}};
  SplitPlan plan(PlanKind::given, std::move(clusters));
  BlockAssignment blocks = single_block;
  std::size_t first = 0;
  for (std::uint32_t index = 0; index < splits.size(); ++index) {
    check_interruption();
    const std::vector<RowRole> roles = compute_row_roles(splits[index], index, row_count);
    const Row first_held_out_row = splits[index].held_out.front();
    std::optional<BlockAssignment> refined_blocks = blocks.try_refine(roles, first_held_out_row, index);
    // Unrelated training sets multiply the blocks, until sharing them costs more than it saves.
    const std::size_t max_blocks = 8 + 2 * (index - first);
    if (!refined_blocks || refined_blocks->first_holdout_splits.size() > max_blocks) {
      add_split_sequence(plan, blocks, splits.subspan(first, index - first));
      first = index;
      refined_blocks = single_block.try_refine(roles, first_held_out_row, index);
    }
    blocks = std::move(*refined_blocks);
  }
  add_split_sequence(plan, blocks, splits.subspan(first));
  return plan;
}

}  // namespace foldwise
