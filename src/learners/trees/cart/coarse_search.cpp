#include "learners/trees/cart/coarse_search.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "learners/trees/partition.h"

namespace foldwise::trees {
namespace {

// In a smaller node, sorting all rows costs less than scoring the bins.
constexpr std::size_t min_coarse_rows = 320;
// Limits each thread's bins, at one byte a value.
constexpr std::size_t max_coarse_values = 1 << 25;

// `bins` are indexed by dataset row. Writes sort_width of them for each row to `node_bins`.
template <std::size_t RowCount>
[[gnu::always_inline]] inline void add_coarse_rows(const Row* rows, const std::uint32_t* labels,
                                                   std::uint32_t weight_mask, int shift,
                                                   const std::array<const std::uint8_t*, sort_width>& bins,
                                                   std::uint8_t* node_bins, CoarseHistogram* histograms) {
  // All loads come first: on some processors, a load waits for the address of every earlier store.
  std::size_t row_bins[RowCount][sort_width];
  std::uint64_t amounts[RowCount];
  for (std::size_t i = 0; i < RowCount; ++i) {
    for (std::size_t index = 0; index < sort_width; ++index) row_bins[i][index] = bins[index][rows[i]];
    amounts[i] = CoarseSums::pack_row(labels[i] & weight_mask, shift);
  }
  for (std::size_t i = 0; i < RowCount; ++i) {
    for (std::size_t index = 0; index < sort_width; ++index) {
      histograms[index][row_bins[i][index] + 1] += amounts[i];
      node_bins[i * sort_width + index] = row_bins[i][index];
    }
  }
}

// An LSD radix sort by the high halves, whose range is often small. argsort makes a system call on all but
// the shortest inputs.
void sort_by_high_half(std::span<std::uint64_t> keys, std::uint64_t* scratch) {
  if (keys.size() <= 16) {
    std::ranges::sort(keys);
    return;
  }
  const auto [min_key, max_key] = std::ranges::minmax(keys);
  const std::uint64_t base = min_key >> 32 << 32;
  const int bit_count = std::bit_width((max_key - base) >> 32);
  // An even pass count leaves the result in `keys`.
  const int pass_count = bit_count <= 16 ? 2 : 4;
  const int digit_bits = (bit_count + pass_count - 1) / pass_count;
  const std::size_t digit_count = std::size_t{1} << digit_bits;
  std::uint64_t* source = keys.data();
  for (int pass = 0; pass < pass_count; ++pass) {
    const auto get_digit = [&, shift = 32 + pass * digit_bits](std::uint64_t key) {
      return ((key - base) >> shift) & (digit_count - 1);
    };
    std::array<std::uint32_t, 256> offsets;
    std::fill_n(offsets.begin(), digit_count, 0);
    for (std::size_t i = 0; i < keys.size(); ++i) ++offsets[get_digit(source[i])];
    std::exclusive_scan(offsets.begin(), offsets.begin() + digit_count, offsets.begin(), 0U);
    for (std::size_t i = 0; i < keys.size(); ++i) scratch[offsets[get_digit(source[i])]++] = source[i];
    std::swap(source, scratch);
  }
}

}  // namespace

bool CoarseSearch::accepts_node(const NodeSample& node) const {
  const ConstMatrixView values = training_.data.inputs.numeric_values;
  return node.rows.size() >= min_coarse_rows && node.criterion == Criterion::gini && sorts_labels(node) &&
         node.value_channel_count == 2 && node.weight <= CoarseSums::max_weight &&
         values.get_row_count() * values.get_column_count() <= max_coarse_values;
}

bool CoarseSearch::search_block(const NodeSample& node, const std::array<std::uint32_t, sort_width>& features,
                                const RankBlock& block, double& max_score, RankSplits& splits) {
  clear_block();
  build_histograms(node, features);
  std::array<CoarseBinSet, sort_width> bin_sets;
  find_candidate_bins(node, std::span(histograms_).first(block.feature_count), max_score, bin_sets);

  const std::size_t max_positions = node.rows.size() / 2;
  Row* const positions = SplitWorkspace::reserve_elements(positions_, max_positions + node.rows.size());
  auto& offsets = key_offsets_;
  for (std::size_t index = 0; index < block.feature_count; ++index) {
    offsets[index + 1] = offsets[index] + select_positions(node_bins_.data(), node.rows.size(), index,
                                                           bin_sets[index], positions + offsets[index]);
    if (offsets[index + 1] > max_positions) return false;
  }
  Key* const keys = SplitWorkspace::reserve_elements(keys_, max_positions);
  for (std::size_t index = 0; index < block.feature_count; ++index) {
    for (std::size_t i = offsets[index]; i < offsets[index + 1]; ++i)
      keys[i] = Key{block.ranks[index][node.rows[positions[i]] * block.stride]} << 32 | positions[i];
    const std::span feature_keys(keys + offsets[index], keys + offsets[index + 1]);
    sort_by_high_half(feature_keys, SplitWorkspace::reserve_elements(sort_scratch_, feature_keys.size()));
    splits[index] = scan_keys(node, index, feature_keys);
    max_score = std::max(max_score, splits[index].score);
  }
  block_size_ = block.feature_count;
  block_features_ = features;
  return true;
}

// The bins decide all rows but those of the candidate bins, so no other ranks are read.
std::size_t CoarseSearch::partition_node(std::size_t feature, std::uint32_t last_rank, std::span<Row> rows,
                                         Row* scratch) {
  const auto features = std::span(block_features_).first(block_size_);
  const std::size_t index = std::ranges::find(features, feature) - features.begin();
  if (index == block_size_)
    return training_.columns.partition_by_rank(feature, last_rank + 1, false, rows, scratch);

  std::uint8_t* const goes_left = SplitWorkspace::reserve_elements(goes_left_, rows.size());
  const std::uint8_t* const bins = node_bins_.data() + index;
  const auto last_bin = static_cast<std::uint8_t>(last_rank * get_bin_scale(feature) >> 32);
  for (std::size_t position = 0; position < rows.size(); ++position)
    goes_left[position] = static_cast<std::uint8_t>(bins[position * sort_width] < last_bin);
  for (const Key key : std::span(keys_.data() + key_offsets_[index], keys_.data() + key_offsets_[index + 1]))
    goes_left[static_cast<Row>(key)] = static_cast<std::uint8_t>(key >> 32 <= last_rank);
  // partition_rows tests each row once, in order.
  return partition_rows(rows, scratch, [flag = goes_left](Row /*row*/) mutable { return *flag++ != 0; });
}

// A rank times this has its bin in the high half.
std::uint64_t CoarseSearch::get_bin_scale(std::size_t feature) const {
  return (std::uint64_t{coarse_bin_count} << 32) / training_.columns.get_column(feature).get_rank_count();
}

const std::uint8_t* CoarseSearch::get_bins(std::size_t feature) {
  bins_by_feature_.resize(training_.data.inputs.numeric_values.get_column_count());
  Buffer<std::uint8_t>& bins = bins_by_feature_[feature];
  if (!bins.empty()) return bins.data();
  bins.resize(training_.data.get_row_count());
  std::uint8_t* const output = bins.data();
  const std::uint32_t* const ranks = training_.columns.get_ranks(feature);
  const std::uint64_t scale = get_bin_scale(feature);
  for (const Row row : training_.rows) output[row] = ranks[row] * scale >> 32;
  return output;
}

void CoarseSearch::build_histograms(const NodeSample& node,
                                    const std::array<std::uint32_t, sort_width>& features) {
  std::array<const std::uint8_t*, sort_width> bins;
  for (std::size_t index = 0; index < sort_width; ++index) bins[index] = get_bins(features[index]);
  std::uint8_t* const node_bins =
      SplitWorkspace::reserve_elements(node_bins_, node.rows.size() * sort_width + coarse_padding);
  histograms_ = {};
  const Row* const rows = node.rows.data();
  const std::uint32_t* const labels = node.get_labels();
  const std::uint32_t weight_mask = node.get_weight_mask();
  const auto add_class = [&](std::size_t position, std::size_t end, int shift) {
    for (; position + 2 <= end; position += 2)
      add_coarse_rows<2>(rows + position, labels + position, weight_mask, shift, bins,
                         node_bins + position * sort_width, histograms_.data());
    if (position < end)
      add_coarse_rows<1>(rows + position, labels + position, weight_mask, shift, bins,
                         node_bins + position * sort_width, histograms_.data());
  };
  add_class(0, node.channels[0].end, 0);
  add_class(node.channels[0].end, node.rows.size(), CoarseSums::second_shift);
  for (CoarseHistogram& histogram : histograms_) {
    std::uint64_t sum = 0;
#pragma GCC unroll 8
    for (std::size_t bin = 1; bin <= coarse_bin_count; ++bin) histogram[bin] = sum += histogram[bin];
  }
}

// A split that ties with the best has the rows on both of its sides among `keys`, which are sorted.
RankSplit CoarseSearch::scan_keys(const NodeSample& node, std::size_t index,
                                  std::span<const Key> keys) const {
  RankSplit best;
  const auto min_rows = static_cast<std::uint32_t>(node.min_rows);
  std::size_t previous_bin = coarse_bin_count;
  CoarseSums left;
  for (std::size_t step = 0; step + 1 < keys.size(); ++step) {
    const auto position = static_cast<Row>(keys[step]);
    const std::uint32_t rank = keys[step] >> 32;
    const std::uint32_t next_rank = keys[step + 1] >> 32;
    const std::size_t bin = node_bins_[position * sort_width + index];
    const std::uint64_t earlier = histograms_[index][bin];
    left.bits = std::exchange(previous_bin, bin) == bin ? left.bits : earlier;
    left.bits += CoarseSums::pack_row(node.get_labels()[position] & node.get_weight_mask(),
                                      position < node.channels[0].end ? 0 : CoarseSums::second_shift);
    const double first = left.get_first_weight();
    const double second = left.get_second_weight();
    const double left_weight = first + second;
    const double right_weight = node.weight - left_weight;
    const double first_right = node.channels[0].total - first;
    const double second_right = node.channels[1].total - second;
    const double score = ((first * first + second * second) * right_weight +
                          (first_right * first_right + second_right * second_right) * left_weight) /
                         (left_weight * right_weight);
    if (score > best.score + node.tie_tolerance && rank != next_rank &&
        std::min(left_weight, right_weight) >= node.min_weight && left.get_row_count() >= min_rows &&
        left.get_row_count() + min_rows <= node.rows.size())
      best = {score, rank, next_rank};
  }
  return best;
}

}  // namespace foldwise::trees
