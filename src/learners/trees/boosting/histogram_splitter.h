// Finds a node's best split from its gradient histograms.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/random.h"
#include "learners/trees/boosting/boosting_options.h"
#include "learners/trees/boosting/histogram_builder.h"
#include "learners/trees/ensemble/bins.h"
#include "learners/trees/splitting/feature_histogram.h"

namespace foldwise::trees {

// A level with fewer rows than this in a node is not sorted by its own mean. The same number of rows, with
// zero gradient, is added to every level for sorting. Both follow scikit-learn.
inline constexpr std::size_t categorical_smoothing = 10;

class HistogramSplitter {
 public:
  // `columns` and `builder` must outlive this.
  HistogramSplitter(const BinnedColumns& columns, const HistogramBuilder& builder,
                    const TreeOptions& options);

  [[nodiscard]] bool can_split(const NodeStatistics& node) const {
    return node.row_count >= 2 * constraints_.min_rows && node.weight >= 2 * constraints_.min_weight;
  }
  // Both overloads find a split only if it lowers the loss.
  [[nodiscard]] NodeSplit find_best_split(const Histogram& histogram,
                                          const GradientQuantization& quantization,
                                          const NodeStatistics& node, Random& random);
  // This overload needs no stored histogram: it builds and searches one cache-resident column group at a
  // time.
  [[nodiscard]] NodeSplit find_best_split(const RowGradients& rows, const GradientQuantization& quantization,
                                          const NodeStatistics& node, Random& random);
  [[nodiscard]] PackedGradient sum_left_gradients(const Histogram& histogram,
                                                  const NodeSplit& node_split) const;

 private:
  using ColumnGroup = HistogramBuilder::ColumnGroup;

  // get_group_histogram(group, scratch) returns the group's part of the histogram, which it may write to
  // `scratch`. It reads `row_count` rows.
  template <class GetHistogram>
  [[nodiscard]] NodeSplit search_columns(GetHistogram get_group_histogram, std::size_t row_count,
                                         const GradientQuantization& quantization,
                                         const NodeStatistics& node);
  // The search with feature sampling or random thresholds. get_histogram(column) returns a column's bins,
  // which stay valid until the next call.
  template <class GetHistogram>
  [[nodiscard]] NodeSplit search_sampled_columns(GetHistogram get_histogram,
                                                 const GradientQuantization& quantization,
                                                 const NodeStatistics& node, Random& random);
  [[nodiscard]] bool is_randomized() const {
    return has_random_thresholds_ || sampled_feature_count_ + 1 < feature_columns_.size();
  }
  [[nodiscard]] std::span<const PackedGradient> get_column_bins(const PackedGradient* group_histogram,
                                                                const ColumnGroup& group,
                                                                std::size_t column) const {
    return {group_histogram +
                (builder_.get_column_offset(column) - builder_.get_column_offset(group.first_column)),
            builder_.get_column_offset(column + 1) - builder_.get_column_offset(column)};
  }
  // The gradients of node.rows, made contiguous. Null if too few columns read them to amortize that.
  [[nodiscard]] const PackedGradient* gather_gradients(const RowGradients& node);
  void search_categorical(std::span<const PackedGradient> bins, std::uint32_t feature,
                          const GradientQuantization& quantization, SplitEvaluator& evaluator,
                          NodeSplit& best);

  const BinnedColumns& columns_;
  const HistogramBuilder& builder_;
  SplitConstraints constraints_;
  double mean_row_weight_;
  bool has_random_thresholds_;
  // See list_feature_columns.
  std::vector<std::uint32_t> feature_columns_;
  std::size_t sampled_feature_count_;
  // The maximum split score of each numeric feature.
  std::vector<double> scores_;
  FeatureHistogram feature_histogram_;
  Buffer<PackedGradient> gathered_;
};

}  // namespace foldwise::trees
