#include "learners/trees/boosting/symmetric_grower.h"

#include <algorithm>
#include <numeric>

#include "learners/trees/boosting/symmetric_splitter.h"

namespace foldwise::trees {
namespace {

using objectives::Derivatives;

class SymmetricGrower final : public TreeGrower {
 public:
  SymmetricGrower(const BinnedColumns& columns, std::size_t output_count, const TreeOptions& options,
                  const FitContext& context)
      : columns_(columns),
        options_(options),
        context_(context),
        splitter_(columns, options),
        projection_(output_count > 1 ? 2 : 0, columns.get_row_count()),
        leaves_(columns.get_row_count()),
        rows_(columns.get_row_count() + selection_padding) {}

  void grow_round(TrainingLoss& loss, Random& random, MatrixView scores, BoostedTrees& trees) override {
    const std::size_t output_count = scores.get_row_count();
    splitter_.start_tree(
        output_count == 1 ? loss.compute_derivatives(0) : project_derivatives(loss, output_count, random),
        random);
    std::vector<SplitRule> rules = choose_rules(random);
    const std::size_t leaf_count = std::size_t{1} << rules.size();
    const std::vector<double> rates = compute_leaf_rates(leaf_count);
    std::vector<double> values(output_count * leaf_count);
    for (std::size_t output = 0; output < output_count; ++output) {
      std::vector<double> steps = loss.needs_line_search()
                                      ? compute_optimal_steps(loss, leaf_count)
                                      : compute_newton_steps(loss.compute_derivatives(output), leaf_count);
      for (std::size_t leaf = 0; leaf < leaf_count; ++leaf)
        values[output * leaf_count + (leaf ^ inverted_bits_)] = steps[leaf] *= rates[leaf];
      add_leaf_values(leaves_.data(), steps, scores.get_row(output));
    }
    trees.push_back(std::make_shared<const BoostedTree>(SymmetricTree(std::move(rules), std::move(values))));
  }

 private:
  // The sums of the result are those of all outputs, which bound its own.
  [[nodiscard]] Derivatives project_derivatives(TrainingLoss& loss, std::size_t output_count,
                                                Random& random) {
    std::vector<Row> outputs = make_indices(output_count);
    random.shuffle(outputs);
    std::ranges::fill(projection_.get_values(), 0.0);
    objectives::DerivativeSums sums;
    for (std::size_t i = 0; i < output_count; ++i) {
      const Derivatives derivatives = loss.compute_derivatives(outputs[i]);
      add_signed_values(derivatives.gradients, i % 2 == 0 ? 1 : -1, &projection_(0, 0));
      add_signed_values(derivatives.hessians, 1, &projection_(1, 0));
      sums += derivatives.sums;
    }
    return {projection_.get_row(0), projection_.get_row(1), sums};
  }

  // Also sets `leaves_` and `inverted_bits_`.
  [[nodiscard]] std::vector<SplitRule> choose_rules(Random& random) {
    draw_row_sample(random.draw_bits(), options_.row_fraction, leaves_);
    inverted_bits_ = 0;
    std::vector<SplitRule> rules;
    rules.reserve(options_.get_symmetric_depth());
    LeafIndex bit = 0;
    bool is_right_smaller = false;
    while (rules.size() < options_.get_symmetric_depth()) {
      context_.check_interrupt();
      const std::size_t row_count =
          select_rows(leaves_, unsampled_flag | bit, is_right_smaller ? bit : 0, rows_.data());
      NodeSplit split = splitter_.find_best_split(rules.size(), Rows(rows_).first(row_count),
                                                  is_right_smaller, leaves_.data());
      if (!split.is_found()) break;
      bit = static_cast<LeafIndex>(1 << rules.size());
      is_right_smaller = 2 * mark_right_rows(split, bit) < leaves_.size();
      if (!splitter_.has_missing(split.rule.feature)) {
        // Missing numbers and unseen levels follow the majority. Unseen levels always go right.
        split.rule.missing_left = is_right_smaller;
        if (is_right_smaller && !split.rule.levels.empty()) invert_levels(split.rule, bit);
      }
      rules.push_back(columns_.make_rule(split));
    }
    return rules;
  }

  // Returns their count.
  std::size_t mark_right_rows(const NodeSplit& split, LeafIndex bit) {
    const std::span bins(columns_.get_column(split.rule.feature), leaves_.size());
    if (split.rule.levels.empty()) {
      const std::size_t end_bin =
          columns_.get_bins(split.rule.feature).get_missing_bin() + (split.rule.missing_left ? 0 : 1);
      return mark_bins_in_range(bins, split.next_bin, end_bin - split.next_bin, bit, leaves_.data());
    }
    std::array<LeafIndex, max_group_slots> bit_by_bin;
    bit_by_bin.fill(bit);
    for (const std::int32_t bin : split.rule.levels) bit_by_bin[bin] = 0;
    std::size_t bit_sum = 0;
    for (std::size_t row = 0; row < bins.size(); ++row) {
      const LeafIndex row_bit = bit_by_bin[bins[row]];
      leaves_[row] |= row_bit;
      bit_sum += row_bit;
    }
    return bit_sum / bit;
  }

  void invert_levels(SplitRule& rule, LeafIndex bit) {
    std::vector<std::int32_t> other_bins;
    std::ranges::set_difference(make_indices<std::int32_t>(columns_.get_bins(rule.feature).get_missing_bin()),
                                rule.levels, std::back_inserter(other_bins));
    rule.levels = std::move(other_bins);
    inverted_bits_ |= bit;
  }

  // The learning rate of each leaf: zero if it has too few rows.
  [[nodiscard]] std::vector<double> compute_leaf_rates(std::size_t leaf_count) const {
    std::vector<double> rates(leaf_count, options_.learning_rate);
    if (options_.min_leaf_rows == 1) return rates;
    std::vector<std::uint32_t> row_counts(leaf_count, 0);
    for (const LeafIndex leaf : leaves_) ++row_counts[leaf & (leaf_count - 1)];
    for (std::size_t leaf = 0; leaf < leaf_count; ++leaf) {
      if (row_counts[leaf] < options_.min_leaf_rows) rates[leaf] = 0;
    }
    return rates;
  }

  [[nodiscard]] std::vector<double> compute_newton_steps(const Derivatives& derivatives,
                                                         std::size_t leaf_count) const {
    // Additions to one leaf form a dependency chain, so the rows go round-robin to replicas.
    constexpr std::size_t replica_count = 4;
    std::vector<Response> sums(leaf_count * replica_count, Response{});
    const auto add_rows = [&](auto get_hessian) {
#pragma GCC unroll 4
      for (std::size_t row = 0; row < leaves_.size(); ++row) {
        Response& sum = sums[(leaves_[row] & (leaf_count - 1)) * replica_count + row % replica_count];
        sum = {sum.weight + get_hessian(row), sum.value + derivatives.gradients[row]};
      }
    };
    if (derivatives.hessians.empty()) {
      add_rows([](std::size_t /*row*/) { return 1.0; });
    } else {
      add_rows([&](std::size_t row) { return derivatives.hessians[row]; });
    }
    std::vector<double> steps(leaf_count);
    for (std::size_t leaf = 0; leaf < leaf_count; ++leaf) {
      Response total{};
      for (const Response& sum : std::span(sums).subspan(leaf * replica_count, replica_count))
        total = {total.weight + sum.weight, total.value + sum.value};
      steps[leaf] =
          total.weight < options_.get_min_hessian() ? 0 : total.value / (total.weight + options_.l2);
    }
    return steps;
  }

  [[nodiscard]] std::vector<double> compute_optimal_steps(const TrainingLoss& loss, std::size_t leaf_count) {
    // A counting sort of the rows by leaf. Filling a leaf moves its offset from its start to its end.
    std::vector<std::uint32_t> offsets(leaf_count, 0);
    for (const LeafIndex leaf : leaves_) ++offsets[leaf & (leaf_count - 1)];
    std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0U);
    for (Row row = 0; row < leaves_.size(); ++row) rows_[offsets[leaves_[row] & (leaf_count - 1)]++] = row;
    std::vector<double> steps(leaf_count, 0.0);
    for (std::size_t leaf = 0, first = 0; leaf < leaf_count; first = offsets[leaf++]) {
      if (offsets[leaf] > first)
        steps[leaf] = loss.compute_optimal_step(Rows(rows_).subspan(first, offsets[leaf] - first));
    }
    return steps;
  }

  const BinnedColumns& columns_;
  TreeOptions options_;
  FitContext context_;
  SymmetricSplitter splitter_;
  // The gradients and the hessians. Empty for one output.
  Matrix projection_;
  Buffer<LeafIndex> leaves_;
  // The bits of `leaves_` whose stored rule has its sides swapped.
  std::size_t inverted_bits_ = 0;
  Buffer<Row> rows_;
};

}  // namespace

std::unique_ptr<TreeGrower> make_symmetric_grower(const BinnedColumns& columns, std::size_t output_count,
                                                  const TreeOptions& options, const FitContext& context) {
  return std::make_unique<SymmetricGrower>(columns, output_count, options, context);
}

}  // namespace foldwise::trees
