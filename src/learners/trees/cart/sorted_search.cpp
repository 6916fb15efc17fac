#include "learners/trees/cart/sorted_search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/cart/sorted_search.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/highway.h>

#include "learners/trees/cart/criterion_scores-inl.h"
#include "learners/trees/cart/sorting_network-inl.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels {
namespace {

constexpr hn::RebindToSigned<KeyTag> signed_tag;
constexpr hn::RebindToFloat<KeyTag> float_tag;
using FloatVector = hn::Vec<decltype(float_tag)>;
constexpr std::size_t vector_features = key_lanes / sequence_lanes;

// Each lane's index among the columns of its feature.
HWY_INLINE auto get_column_indices() {
  alignas(16) static constexpr std::array<std::int32_t, sequence_lanes> indices = {0, 1, 2, 3};
  return hn::LoadDup128(signed_tag, indices.data());
}

// The key matrix of up to vector_features features. Padding keys have all bits set, so they are sorted last.
struct SortedKeys {
  // One further row holds the keys that follow those of the last row.
  std::uint32_t* keys;
  std::size_t row_count;
  std::size_t feature_count;
  int payload_bit_count;

  [[nodiscard]] HWY_INLINE std::uint32_t get_payload_mask() const { return (1U << payload_bit_count) - 1; }
  [[nodiscard]] HWY_INLINE KeyVector load_row(std::size_t row) const {
    return hn::Load(key_tag, keys + row * key_lanes);
  }
  // The split after the key at (row, column).
  [[nodiscard]] HWY_INLINE RankSplit make_split(double score, std::size_t row, std::size_t column) const {
    const std::uint32_t* const key = keys + row * key_lanes + column;
    return {score, key[0] >> payload_bit_count, key[key_lanes] >> payload_bit_count};
  }
};

// With scalar loads: microcode updates have made gather instructions slower than these on many processors.
HWY_INLINE void gather_row_ranks(Rows rows, const RankBlock& block, std::size_t first_feature,
                                 std::uint32_t* HWY_RESTRICT keys) {
  std::array<const std::uint32_t*, vector_features> ranks;
  std::copy_n(&block.ranks[first_feature], vector_features, ranks.begin());
  const std::size_t stride = block.stride;
  const std::size_t last = rows.size() - 1;
  std::size_t position = 0;
  for (; position + sequence_lanes <= last; position += sequence_lanes, keys += key_lanes) {
#pragma GCC unroll 4
    for (std::size_t column = 0; column < sequence_lanes; ++column) {
      const std::size_t offset = rows[position + column] * stride;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < vector_features; ++i) keys[i * sequence_lanes + column] = ranks[i][offset];
    }
  }
#pragma GCC unroll 4
  for (std::size_t column = 0; column < sequence_lanes; ++column) {
    const std::size_t offset = rows[std::min(position + column, last)] * stride;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < vector_features; ++i) keys[i * sequence_lanes + column] = ranks[i][offset];
  }
}

HWY_INLINE void rotate_ranks(const std::uint32_t* leading_ranks, std::size_t row_count, std::uint32_t* keys) {
  alignas(64) std::array<std::uint32_t, key_lanes> lanes;
  for (std::size_t lane = 0; lane < key_lanes; ++lane) lanes[lane] = leading_ranks[lane / sequence_lanes];
  const KeyVector leading = hn::Load(key_tag, lanes.data());
  for (std::size_t row = 0; row < row_count; ++row) {
    const KeyVector ranks = hn::Load(key_tag, keys + row * key_lanes);
    hn::Store(hn::IfThenZeroElse(hn::Eq(ranks, leading), hn::Add(ranks, hn::Set(key_tag, 1))), key_tag,
              keys + row * key_lanes);
  }
}

HWY_INLINE SortedKeys sort_keys(const NodeSample& node, const RankBlock& block, std::size_t first_feature,
                                SplitWorkspace& workspace) {
  const NetworkShape shape = NetworkShape::from_key_count(node.rows.size());
  const std::size_t row_count = shape.get_row_count();
  std::uint32_t* const keys = SplitWorkspace::reserve_elements(workspace.bins, (row_count + 1) * key_lanes);
  const std::size_t last_filled_row = (node.rows.size() - 1) / sequence_lanes;
  gather_row_ranks(node.rows, block, first_feature, keys);
  if (block.leading_ranks != nullptr)
    rotate_ranks(block.leading_ranks + first_feature, last_filled_row + 1, keys);

  const int payload_bit_count = get_payload_bit_count(node);
  const std::uint32_t* const labels = sorts_labels(node) ? node.get_labels() : nullptr;
  const auto last_position = hn::Set(signed_tag, node.rows.size() - 1);
  auto positions = get_column_indices();
  for (std::size_t row = 0; row < row_count; ++row) {
    const KeyVector payloads =
        labels != nullptr ? hn::LoadDup128(key_tag, labels + std::min(row, last_filled_row) * sequence_lanes)
                          : hn::BitCast(key_tag, positions);
    const auto padding = hn::VecFromMask(signed_tag, hn::Gt(positions, last_position));
    const KeyVector ranks = hn::ShiftLeftSame(hn::Load(key_tag, keys + row * key_lanes), payload_bit_count);
    hn::Store(hn::Or3(ranks, payloads, hn::BitCast(key_tag, padding)), key_tag, keys + row * key_lanes);
    positions = hn::Add(positions, hn::Set(signed_tag, sequence_lanes));
  }
  sort_sequences(keys, shape);

  const auto is_last_column = hn::Eq(get_column_indices(), hn::Set(signed_tag, sequence_lanes - 1));
  hn::Store(hn::Or(hn::ShiftRightLanes<1>(key_tag, hn::Load(key_tag, keys)),
                   hn::BitCast(key_tag, hn::VecFromMask(signed_tag, is_last_column))),
            key_tag, keys + row_count * key_lanes);
  return {keys, row_count, std::min(vector_features, block.feature_count - first_feature), payload_bit_count};
}

// A bound on the error of the polynomial in approximate_log2.
constexpr double max_log2_error = 3e-6;

// Finite at zero.
HWY_INLINE FloatVector approximate_log2(FloatVector values) {
  // The Chebyshev interpolant of log2(1.5 + t) for |t| <= 0.5, from the highest power down.
  constexpr std::array coefficients = {-0.0245685354F, 0.0439074785F, -0.0707968622F, 0.141724735F,
                                       -0.320613027F,  0.961820841F,  0.584962487F};
  const auto bits = hn::BitCast(signed_tag, values);
  const auto exponents = hn::Sub(hn::ShiftRight<23>(bits), hn::Set(signed_tag, 127));
  const auto mantissas = hn::OrAnd(hn::Set(signed_tag, 127 << 23), bits, hn::Set(signed_tag, (1 << 23) - 1));
  const FloatVector t = hn::Sub(hn::BitCast(float_tag, mantissas), hn::Set(float_tag, 1.5F));
  FloatVector sum = hn::Set(float_tag, coefficients[0]);
#pragma GCC unroll 6
  for (std::size_t i = 1; i < coefficients.size(); ++i)
    sum = hn::MulAdd(sum, t, hn::Set(float_tag, coefficients[i]));
  return hn::Add(sum, hn::ConvertTo(float_tag, exponents));
}

// Scores all splits in single precision, in which the sums of weights are exact. Only those within rounding
// error of the best are scored again in double precision. `ClassCount` is the node's class count, or zero.
template <Criterion Kind, std::size_t ClassCount>
class LabelScan {
 public:
  HWY_INLINE LabelScan(const NodeSample& node, const SortedKeys& sorted, SplitWorkspace& workspace)
      : node_(node),
        sorted_(sorted),
        scores_(SplitWorkspace::reserve_elements(workspace.rounded_scores, sorted.row_count * key_lanes)) {}

  HWY_INLINE void find_splits(double& max_score, RankSplit* splits) {
    const FloatVector max_scores = write_rounded_scores();
    const double best = std::max<double>(hn::GetLane(hn::MaxOfLanes(float_tag, max_scores)),
                                         is_gini ? max_score : max_score * std::numbers::log2e);
    if (best == invalid_score) return;
    const auto min_score = static_cast<float>(best - 2 * compute_max_error());
    std::array<std::uint8_t, 8> mask_bytes{};
    hn::StoreMaskBits(float_tag, hn::Ge(max_scores, hn::Set(float_tag, min_score)), mask_bytes.data());
    unsigned columns =
        (mask_bytes[0] | mask_bytes[1] << 8U) & ((1U << sorted_.feature_count * sequence_lanes) - 1);
    for (; columns != 0; columns &= columns - 1) {
      const std::size_t column = std::countr_zero(columns);
      rescore_column(column, min_score, splits[column / sequence_lanes]);
      max_score = std::max(max_score, splits[column / sequence_lanes].score);
    }
  }

 private:
  static constexpr bool is_gini = Kind == Criterion::gini;
  static constexpr std::size_t capacity = ClassCount > 0 ? ClassCount : max_sorted_classes;

  [[nodiscard]] HWY_INLINE std::size_t get_class_count() const {
    return ClassCount > 0 ? ClassCount : node_.value_channel_count;
  }

  // A bound on the error of a rounded score: that of its operations, relative to the sum of its terms.
  [[nodiscard]] HWY_INLINE double compute_max_error() const {
    const double rounding = static_cast<int>(get_class_count() + 12) * 0x1p-24;
    if (is_gini) return node_.weight * rounding;
    const int max_log2 = std::bit_width(static_cast<std::uint32_t>(node_.weight));
    return 2 * node_.weight * (max_log2 * rounding + max_log2_error);
  }

  [[nodiscard]] static HWY_INLINE FloatVector add_rounded_term(FloatVector weights, FloatVector sums) {
    return hn::MulAdd(weights, is_gini ? weights : approximate_log2(weights), sums);
  }

  [[nodiscard]] HWY_INLINE double compute_term(double weight) const {
    return is_gini ? weight * weight : node_.compute_entropy_term(weight);
  }

  // Writes `earlier_sums_`, and returns those of a channel.
  HWY_INLINE FloatVector store_earlier_sums(std::size_t channel, KeyVector column_sums) {
    KeyVector earlier = hn::ShiftLeftLanes<1>(key_tag, column_sums);
    earlier = hn::Add(earlier, hn::ShiftLeftLanes<1>(key_tag, earlier));
    earlier = hn::Add(earlier, hn::ShiftLeftLanes<2>(key_tag, earlier));
    hn::Store(earlier, key_tag, earlier_sums_[channel].data());
    return hn::ConvertTo(float_tag, hn::BitCast(signed_tag, earlier));
  }

  // Entropy is in bits. Returns the maximum of each column.
  HWY_INLINE FloatVector write_rounded_scores() {
    const std::size_t class_count = get_class_count();
    const SortedKeys sorted = sorted_;
    const KeyVector payload_mask = hn::Set(key_tag, sorted.get_payload_mask());
    const KeyVector weight_mask = hn::Set(key_tag, node_.get_weight_mask());
    const KeyVector class_mask = hn::Xor(payload_mask, weight_mask);
    KeyVector labels[capacity];
    FloatVector totals[capacity];
    FloatVector sums[capacity];
    // The first class gets the weight that the others leave.
    KeyVector first_sums = hn::Zero(key_tag);
    for (std::size_t i = 1; i < class_count; ++i) {
      labels[i] = hn::Set(key_tag, node_.channels[i].label);
      totals[i] = hn::Set(float_tag, static_cast<float>(node_.channels[i].total));
      KeyVector column_sums = hn::Zero(key_tag);
      for (std::size_t row = 0; row < sorted.row_count; ++row) {
        const KeyVector keys = sorted.load_row(row);
        const KeyVector amounts = hn::And(keys, weight_mask);
        if (i == 1) first_sums = hn::Add(first_sums, amounts);
        column_sums =
            hn::Add(column_sums, hn::IfThenElseZero(hn::Eq(hn::And(keys, class_mask), labels[i]), amounts));
      }
      first_sums = hn::Sub(first_sums, column_sums);
      sums[i] = store_earlier_sums(i, column_sums);
    }
    FloatVector left_weight = store_earlier_sums(0, first_sums);
    for (std::size_t i = 1; i < class_count; ++i) left_weight = hn::Add(left_weight, sums[i]);

    const FloatVector first_total = hn::Set(float_tag, static_cast<float>(node_.channels[0].total));
    const FloatVector parent_score = hn::Set(float_tag, static_cast<float>(node_.parent_score));
    const FloatVector gain_factor = hn::Set(float_tag, static_cast<float>(2 / node_.weight));
    const FloatVector weight = hn::Set(float_tag, static_cast<float>(node_.weight));
    const FloatVector min_weight = hn::Set(float_tag, static_cast<float>(std::ceil(node_.min_weight)));
    const bool has_min_rows = node_.has_count_channel();
    const auto first_position = hn::Set(signed_tag, static_cast<std::int32_t>(node_.min_rows) - 2);
    const auto end_position =
        hn::Set(signed_tag, static_cast<std::int32_t>(node_.rows.size() - node_.min_rows));
    const auto top_positions = hn::Mul(get_column_indices(), hn::Set(signed_tag, sorted.row_count));
    float* const scores = scores_;
    const FloatVector invalid = hn::Set(float_tag, -std::numeric_limits<float>::infinity());
    FloatVector max_scores = invalid;
    for (std::size_t row = 0; row < sorted.row_count; ++row) {
      const KeyVector keys = sorted.load_row(row);
      const FloatVector amounts =
          hn::ConvertTo(float_tag, hn::BitCast(signed_tag, hn::And(keys, weight_mask)));
      left_weight = hn::Add(left_weight, amounts);
      const FloatVector right_weight = hn::Sub(weight, left_weight);
      FloatVector first_left = left_weight;
      FloatVector left = hn::Zero(float_tag);
      FloatVector right = hn::Zero(float_tag);
      for (std::size_t i = 1; i < class_count; ++i) {
        const auto is_class = hn::RebindMask(float_tag, hn::Eq(hn::And(keys, class_mask), labels[i]));
        const FloatVector left_class = sums[i] = hn::Add(sums[i], hn::IfThenElseZero(is_class, amounts));
        first_left = hn::Sub(first_left, left_class);
        left = add_rounded_term(left_class, left);
        right = add_rounded_term(hn::Sub(totals[i], left_class), right);
      }
      left = add_rounded_term(first_left, left);
      right = add_rounded_term(hn::Sub(first_total, first_left), right);
      const auto is_same_rank =
          hn::Eq(hn::Or(keys, payload_mask), hn::Or(sorted.load_row(row + 1), payload_mask));
      auto is_valid = hn::AndNot(hn::RebindMask(float_tag, is_same_rank),
                                 hn::Ge(hn::Min(left_weight, right_weight), min_weight));
      if (has_min_rows) {
        const auto positions = hn::Add(top_positions, hn::Set(signed_tag, row));
        is_valid = hn::And(is_valid, hn::RebindMask(float_tag, hn::And(hn::Gt(positions, first_position),
                                                                       hn::Lt(positions, end_position))));
      }
      FloatVector score;
      if constexpr (is_gini && ClassCount == 2) {
        // An equal expression with fewer operations, which uses neither `left` nor `right`.
        const FloatVector excess = hn::MulSub(sums[1], weight, hn::Mul(left_weight, totals[1]));
        score = hn::MulAdd(hn::Div(hn::Mul(excess, excess), hn::Mul(left_weight, right_weight)), gain_factor,
                           parent_score);
      } else if constexpr (is_gini) {
        score = hn::Div(hn::MulAdd(left, right_weight, hn::Mul(right, left_weight)),
                        hn::Mul(left_weight, right_weight));
      } else {
        score = hn::Sub(hn::Add(left, right),
                        add_rounded_term(left_weight, add_rounded_term(right_weight, hn::Zero(float_tag))));
      }
      score = hn::IfThenElse(is_valid, score, invalid);
      hn::Store(score, float_tag, scores + row * key_lanes);
      max_scores = hn::Max(max_scores, score);
    }
    return max_scores;
  }

  // Improves `split` by those of `column` whose rounded score is at least `min_score`.
  HWY_INLINE void rescore_column(std::size_t column, float min_score, RankSplit& split) const {
    const std::size_t class_count = get_class_count();
    std::array<std::uint32_t, capacity> sums;
    for (std::size_t i = 0; i < class_count; ++i) sums[i] = earlier_sums_[i][column];
    const std::uint32_t payload_mask = sorted_.get_payload_mask();
    const std::uint32_t weight_mask = node_.get_weight_mask();
    const std::uint32_t second_label = node_.channels[1].label;
    const std::size_t end =
        std::min(sorted_.row_count, node_.rows.size() - column % sequence_lanes * sorted_.row_count);
    for (std::size_t row = 0; row < end; ++row) {
      const std::uint32_t label = sorted_.keys[row * key_lanes + column] & payload_mask;
      if constexpr (ClassCount == 2) {
        const std::uint32_t second =
            (label & weight_mask) * static_cast<std::uint32_t>(label >= second_label);
        sums[0] += (label & weight_mask) - second;
        sums[1] += second;
      } else {
        sums[node_.get_channel(label)] += label & weight_mask;
      }
      if (scores_[row * key_lanes + column] < min_score) [[likely]]
        continue;
      double left_weight = 0;
      double left = 0;
      double right = 0;
      for (std::size_t i = 0; i < class_count; ++i) {
        const double left_class = sums[i];
        const double right_class = node_.channels[i].total - left_class;
        left_weight += left_class;
        left += compute_term(left_class);
        right += compute_term(right_class);
      }
      const double right_weight = node_.weight - left_weight;
      const double score = is_gini
                               ? (left * right_weight + right * left_weight) / (left_weight * right_weight)
                               : left + right - (compute_term(left_weight) + compute_term(right_weight));
      if (score > split.score + node_.tie_tolerance) split = sorted_.make_split(score, row, column);
    }
  }

  const NodeSample& node_;
  SortedKeys sorted_;
  float* scores_;
  // For each class and column, the sum over the feature's earlier columns.
  alignas(64) std::array<std::array<std::uint32_t, key_lanes>, capacity> earlier_sums_;
};

// The pairs of the positions in keys[0], keys[2], keys[4] and so on.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_pairs(Tag tag, const double* pairs, const std::uint32_t* keys,
                                   std::uint32_t payload_mask) {
  if constexpr (hn::MaxLanes(Tag()) == 2) {
    return hn::Load(tag, pairs + 2 * static_cast<std::size_t>(keys[0] & payload_mask));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_pairs(half, pairs, keys + hn::MaxLanes(half), payload_mask),
                       load_pairs(half, pairs, keys, payload_mask));
  }
}

// Writes each channel's running sums down the lane_count columns from `column` on.
HWY_INLINE void accumulate_columns(const NodeSample& node, const SortedKeys sorted, std::size_t column,
                                   const double* pairs, const MatrixView left_sums) {
  const bool has_classes = is_class_criterion(node.criterion);
  Vector first_sums = hn::Zero(doubles);
  Vector second_sums = hn::Zero(doubles);
  const std::size_t end = sorted.row_count * lane_count;
  for (std::size_t row = 0; row < sorted.row_count; ++row) {
    const std::uint32_t* const keys = sorted.keys + row * key_lanes + column;
    const Vector even = load_pairs(doubles, pairs, keys, sorted.get_payload_mask());
    const Vector odd = load_pairs(doubles, pairs, keys + 1, sorted.get_payload_mask());
    const Vector first = hn::InterleaveLower(doubles, even, odd);
    const Vector second = hn::InterleaveUpper(doubles, even, odd);
    first_sums = has_classes ? first : hn::Add(first_sums, first);
    second_sums = has_classes ? second : hn::Add(second_sums, second);
    hn::Store(first_sums, doubles, &left_sums(0, row * lane_count));
    hn::Store(second_sums, doubles, &left_sums(1, row * lane_count));
  }
  if (node.has_count_channel()) {
    double* const counts = &left_sums(node.value_channel_count, 0);
    Vector count = hn::Zero(doubles);
    for (std::size_t offset = 0; offset < end; offset += lane_count)
      hn::Store(count = hn::Add(count, broadcast(1)), doubles, counts + offset);
  }
  if (!has_classes) return;

  // The first two channels hold the weights and the channel indices, so they are overwritten last.
  for (std::size_t pair = divide_round_up(node.value_channel_count, 2); pair-- > 0;) {
    const std::size_t first = std::min(2 * pair, node.value_channel_count - 2);
    const Vector first_index = broadcast(static_cast<int>(first));
    const Vector second_index = broadcast(static_cast<int>(first + 1));
    const bool is_whole_pair = first == 2 * pair;
    first_sums = second_sums = hn::Zero(doubles);
    for (std::size_t offset = 0; offset < end; offset += lane_count) {
      const Vector weights = hn::Load(doubles, &left_sums(0, offset));
      const Vector indices = hn::Load(doubles, &left_sums(1, offset));
      first_sums = add_where(hn::Eq(indices, first_index), first_sums, weights);
      second_sums = add_where(hn::Eq(indices, second_index), second_sums, weights);
      if (is_whole_pair) hn::Store(first_sums, doubles, &left_sums(first, offset));
      hn::Store(second_sums, doubles, &left_sums(first + 1, offset));
    }
  }
}

// A split between equal ranks gets an empty left child, which makes it invalid.
struct SortedSumSource {
  MatrixView left_sums;
  // For each channel and lane, the sum over the feature's earlier columns.
  const double* earlier_sums;
  const std::uint32_t* keys;
  std::uint32_t rank_mask;
  std::size_t offset = 0;

  [[nodiscard]] HWY_INLINE Vector read_left_sums(std::size_t channel) const {
    const hn::Rebind<std::uint32_t, Doubles> narrow;
    const std::uint32_t* const row = keys + offset * (key_lanes / lane_count);
    const auto difference = hn::And(hn::Xor(hn::Load(narrow, row), hn::Load(narrow, row + key_lanes)),
                                    hn::Set(narrow, rank_mask));
    const hn::RebindToUnsigned<Doubles> wide;
    const auto is_same_rank =
        hn::RebindMask(doubles, hn::Eq(hn::PromoteTo(wide, difference), hn::Zero(wide)));
    return hn::IfThenZeroElse(is_same_rank, hn::Add(hn::Load(doubles, &left_sums(channel, offset)),
                                                    hn::Load(doubles, earlier_sums + channel * lane_count)));
  }
};

// Scores all splits in double precision, for any criterion.
HWY_NOINLINE void scan_positions(const NodeSample& node, const SortedKeys sorted, double& max_score,
                                 RankSplit* splits, SplitWorkspace& workspace) {
  const std::size_t channel_count = node.channels.size();
  const std::size_t end = sorted.row_count * lane_count;
  const MatrixView left_sums(SplitWorkspace::reserve_elements(workspace.left_sums, channel_count * end),
                             channel_count, end);
  double* const scores = SplitWorkspace::reserve_elements(workspace.scores, sorted.row_count * key_lanes);
  const std::size_t column_count = sorted.feature_count * sequence_lanes;
  alignas(64) std::array<double, key_lanes> max_scores;
  alignas(64) std::array<double, (max_sorted_classes + 1) * lane_count> earlier_sums;
  std::array<double, max_sorted_classes + 1> carried_sums;
  for (std::size_t column = 0; column < column_count; column += lane_count) {
    accumulate_columns(node, sorted, column, workspace.pairs.data(), left_sums);
    for (std::size_t channel = 0; channel < channel_count; ++channel) {
      double sum = column % sequence_lanes == 0 ? 0 : carried_sums[channel];
      for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (lane == sequence_lanes) sum = 0;
        earlier_sums[channel * lane_count + lane] = sum;
        sum += left_sums(channel, end - lane_count + lane);
      }
      carried_sums[channel] = sum;
    }
    const SortedSumSource source{left_sums, earlier_sums.data(), sorted.keys + column,
                                 ~sorted.get_payload_mask()};
    hn::Store(write_scores(node, source, end, lane_count, scores + column * sorted.row_count), doubles,
              &max_scores[column]);
  }

  for (std::size_t feature = 0; feature < sorted.feature_count; ++feature) {
    const double* const own = &max_scores[feature * sequence_lanes];
    splits[feature].score = std::max(std::max(own[0], own[1]), std::max(own[2], own[3]));
    max_score = std::max(max_score, splits[feature].score);
  }
  for (std::size_t feature = 0; feature < sorted.feature_count; ++feature) {
    const double score = splits[feature].score;
    // The caller may discard a best split for one that ties with it, so the tolerance applies twice.
    if (score < max_score - 2 * node.tie_tolerance || score == invalid_score) continue;
    const double min_tied_score = score - node.tie_tolerance;
    std::size_t column = feature * sequence_lanes;
    while ((column + 1) % sequence_lanes != 0 && max_scores[column] < min_tied_score) ++column;
    const double* const own = scores + column / lane_count * end + column % lane_count;
    std::size_t row = 0;
    while (row < sorted.row_count && !(own[row * lane_count] >= min_tied_score)) ++row;
    // No row is found if a score has overflowed.
    splits[feature] = row < sorted.row_count ? sorted.make_split(score, row, column) : RankSplit();
  }
}

template <Criterion Kind, std::size_t ClassCount = 0>
HWY_NOINLINE void scan_labels(const NodeSample& node, const SortedKeys& sorted, double& max_score,
                              RankSplit* splits, SplitWorkspace& workspace) {
  LabelScan<Kind, ClassCount>(node, sorted, workspace).find_splits(max_score, splits);
}

}  // namespace

void search_sorted_lanes(const NodeSample& node, const RankBlock& block, double& max_score,
                         RankSplits& splits, SplitWorkspace& workspace) {
  splits = {};
  for (std::size_t first = 0; first < block.feature_count; first += vector_features) {
    const SortedKeys sorted = sort_keys(node, block, first, workspace);
    if (!sorts_labels(node)) {
      scan_positions(node, sorted, max_score, &splits[first], workspace);
    } else if (node.criterion == Criterion::entropy) {
      scan_labels<Criterion::entropy>(node, sorted, max_score, &splits[first], workspace);
    } else if (node.value_channel_count == 2) {
      scan_labels<Criterion::gini, 2>(node, sorted, max_score, &splits[first], workspace);
    } else {
      scan_labels<Criterion::gini>(node, sorted, max_score, &splits[first], workspace);
    }
  }
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(search_sorted_lanes);

// A position's pair is its weight, and its weighted response or the index of its class's channel.
void prepare_sorted_search(const NodeSample& node, SplitWorkspace& workspace) {
  if (sorts_labels(node)) return;
  const std::size_t pair_count = std::size_t{1} << get_payload_bit_count(node);
  double* const pairs = SplitWorkspace::reserve_elements(workspace.pairs, 2 * pair_count);
  const bool has_classes = is_class_criterion(node.criterion);
  const double* const responses = node.channels[1].amounts;
  for (std::size_t index = 0; index < (has_classes ? node.value_channel_count : 1); ++index) {
    const Channel channel = node.channels[index];
    for (std::size_t position = channel.begin; position < channel.end; ++position) {
      pairs[2 * position] = channel.amounts[position];
      pairs[2 * position + 1] = has_classes ? static_cast<double>(index) : responses[position];
    }
  }
}

void search_sorted_ranks(const NodeSample& node, const RankBlock& block, double& max_score,
                         RankSplits& splits, SplitWorkspace& workspace) {
  HWY_DYNAMIC_DISPATCH(search_sorted_lanes)(node, block, max_score, splits, workspace);
}

}  // namespace foldwise::trees
#endif
