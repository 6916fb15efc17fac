#include "learners/linear/moments.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/eigen.h"
#include "core/parallel.h"
#include "core/sorting.h"
#include "learners/linear/block_products.h"

namespace foldwise::linear {
namespace {

std::size_t get_response_count(const Dataset& data) {
  return std::max<std::size_t>(1, data.schema.classes.size());
}

Eigen::VectorXd compute_column_means(const Moments& moments) {
  std::vector<double> means = compute_slot_means(moments.summary);
  means.insert(means.end(), moments.response_means.begin(), moments.response_means.end());
  return as_eigen_vector(means);
}

void allocate_missing_sums(Moments& moments) {
  if (moments.has_missing_values()) return;
  const std::size_t numbers = moments.summary.numeric_features.size();
  moments.missing_sums = Matrix(numbers, moments.scatter.get_column_count(), 0.0);
  moments.missing_pairs = Matrix(numbers, numbers, 0.0);
}

// Adds to `into` what the sums of `from` gain when z becomes z + shift * (1 - m), if the z sum to zero.
// The two may be the same.
void add_shift(const Moments& from, double weight, const Eigen::VectorXd& shift, Moments& into) {
  auto scatter = as_eigen(into.scatter.as_view());
  scatter.noalias() += (weight * shift) * shift.transpose();
  if (!from.has_missing_values()) return;
  const Eigen::Index numbers = from.missing_pairs.get_row_count();
  const auto pairs = as_eigen(from.missing_pairs.as_view());
  RowMajorMatrix change = pairs.diagonal() * shift.transpose();
  const RowMajorMatrix both_missing = pairs * shift.head(numbers).asDiagonal();
  const RowMajorMatrix loss =
      shift.head(numbers).asDiagonal() * (as_eigen(from.missing_sums.as_view()) + change);
  scatter.topRows(numbers) -= loss;
  scatter.leftCols(numbers) -= loss.transpose();
  scatter.topLeftCorner(numbers, numbers) += shift.head(numbers).asDiagonal() * both_missing;
  change.leftCols(numbers) -= both_missing;
  as_eigen(into.missing_sums.as_view()) += change;
}

// `means` minus `common`. Zero for a numeric feature with no observed values.
Eigen::VectorXd compute_mean_shift(const FeatureSummary& summary, Eigen::VectorXd means,
                                   const Eigen::VectorXd& common) {
  means -= common;
  for (std::size_t number = 0; number < summary.numeric_features.size(); ++number) {
    if (summary.numeric_features[number].weight == 0) means[number] = 0;
  }
  return means;
}

// Sums of products about a provisional origin, in one pass over the rows.
class RawSums {
 public:
  // `origin` holds the numeric features and then the responses. Levels are summed about zero.
  RawSums(const Dataset& data, const Design& design, std::vector<double> origin)
      : data_(data),
        design_(design),
        origin_(std::move(origin)),
        numeric_count_(design.get_numeric_count()),
        dense_(origin_.size() + 1),
        lowest_(numeric_count_, NumericSummary().min_value),
        highest_(numeric_count_, NumericSummary().max_value),
        gram_(get_padded_size(dense_), get_block_stride(dense_), 0.0),
        level_sums_(design.get_level_count(), dense_, 0.0),
        level_pairs_(design.get_level_count(), design.get_level_count(), 0.0) {}

  void add(Rows rows) {
    const std::size_t size = std::min(rows.size(), get_cache_block_rows(dense_) * 3 / 4);
    const std::size_t width = get_padded_size(dense_);
    Matrix buffer(size, get_block_stride(dense_), 0.0);
    for_each_block(rows, size, [&](std::size_t first, Rows block) {
      const Rows later_rows = rows.subspan(first + block.size());
      const Rows next_block = later_rows.first(std::min(size, later_rows.size()));
      const MatrixView values = buffer.as_view().slice_rows(0, block.size());
      write_block(block, values.slice_columns(0, dense_));
      add_block_gram(values.slice_columns(0, width), gram_.as_view().slice_columns(0, width),
                     {data_.inputs.numeric_values, next_block});
    });
  }

  [[nodiscard]] Moments compute_centred_moments() const;

 private:
  // Writes the dense columns of `rows`, weighted, and adds those rows to every sum but `gram_`.
  void write_block(Rows rows, MatrixView block);
  void add_levels(Row row, std::span<const double> values);
  void add_missing_values(Row row, std::span<const double> values,
                          std::vector<std::size_t>& missing_features);
  [[nodiscard]] Moments compute_raw_moments(Eigen::VectorXd& sums) const;

  const Dataset& data_;
  const Design& design_;
  std::vector<double> origin_;
  std::size_t numeric_count_;
  // The numeric features, the responses and a column of ones, which yields the plain sums.
  std::size_t dense_;
  std::vector<double> lowest_;
  std::vector<double> highest_;
  Matrix gram_;
  Matrix level_sums_;
  Matrix level_pairs_;
  // For each numeric feature, over the rows where it is missing: sums of dense columns, levels and missing
  // indicators.
  Matrix missing_sums_;
};

void RawSums::write_block(Rows rows, MatrixView block) {
  const bool has_missing = design_.write_centred(data_.inputs, rows, origin_, block, {lowest_, highest_});
  if (has_missing && missing_sums_.get_row_count() == 0)
    missing_sums_ = Matrix(numeric_count_, dense_ + design_.get_slot_count(), 0.0);
  std::vector<std::size_t> missing_features;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::span<double> values = block.get_row(i);
    if (data_.is_classification()) {
      std::ranges::fill(values.subspan(numeric_count_), 0.0);
      values[numeric_count_ + data_.get_class(rows[i])] = 1;
    } else {
      values[numeric_count_] = data_.target[rows[i]] - origin_[numeric_count_];
    }
    values.back() = 1;
    add_levels(rows[i], values);
    if (has_missing) add_missing_values(rows[i], values, missing_features);
    if (!data_.weights.empty()) as_eigen_vector(values) *= std::sqrt(data_.weights[rows[i]]);
  }
}

void RawSums::add_levels(Row row, std::span<const double> values) {
  for (std::size_t category = 0; category < design_.get_categorical_count(); ++category) {
    const double weight = data_.get_weight(row);
    const std::size_t level = design_.get_slot(data_.inputs, row, category) - numeric_count_;
    as_eigen_vector(level_sums_.get_row(level)) += weight * as_eigen_vector(values);
    for (std::size_t other = category; other < design_.get_categorical_count(); ++other)
      level_pairs_(level, design_.get_slot(data_.inputs, row, other) - numeric_count_) += weight;
  }
}

void RawSums::add_missing_values(Row row, std::span<const double> values,
                                 std::vector<std::size_t>& missing_features) {
  missing_features.clear();
  for (std::size_t number = 0; number < numeric_count_; ++number) {
    if (std::isnan(data_.inputs.numeric_values(row, number))) missing_features.push_back(number);
  }
  const double weight = data_.get_weight(row);
  for (const std::size_t number : missing_features) {
    as_eigen_vector(missing_sums_.get_row(number).first(dense_)) += weight * as_eigen_vector(values);
    for (const std::size_t other : missing_features) missing_sums_(number, dense_ + other) += weight;
    for (std::size_t category = 0; category < design_.get_categorical_count(); ++category)
      missing_sums_(number, dense_ + design_.get_slot(data_.inputs, row, category)) += weight;
  }
}

// The sums of products in the order of Moments' columns, and the plain `sums` of those columns.
Moments RawSums::compute_raw_moments(Eigen::VectorXd& sums) const {
  const std::size_t slots = design_.get_slot_count();
  const std::size_t constant_column = dense_ - 1;
  const std::size_t columns = slots + constant_column - numeric_count_;
  const auto to_moment_column = [&](std::size_t dense) {
    return dense < numeric_count_ ? dense : dense - numeric_count_ + slots;
  };
  Moments moments{.summary = FeatureSummary(data_.schema), .scatter = {columns, columns}};
  moments.summary.numeric_features.resize(numeric_count_);
  moments.summary.weight = gram_(constant_column, constant_column);
  const auto set_symmetric = [&](std::size_t a, std::size_t b, double sum) {
    moments.scatter(a, b) = moments.scatter(b, a) = sum;
  };
  sums.resize(columns);
  for (std::size_t a = 0; a < constant_column; ++a) {
    sums[to_moment_column(a)] = gram_(a, constant_column);
    for (std::size_t b = a; b < constant_column; ++b)
      set_symmetric(to_moment_column(a), to_moment_column(b), gram_(a, b));
  }
  for (std::size_t level = 0; level < design_.get_level_count(); ++level) {
    sums[numeric_count_ + level] = level_sums_(level, constant_column);
    for (std::size_t b = 0; b < constant_column; ++b)
      set_symmetric(numeric_count_ + level, to_moment_column(b), level_sums_(level, b));
    for (std::size_t b = level; b < design_.get_level_count(); ++b)
      set_symmetric(numeric_count_ + level, numeric_count_ + b, level_pairs_(level, b));
  }
  if (missing_sums_.get_row_count() > 0) allocate_missing_sums(moments);
  for (std::size_t number = 0; number < missing_sums_.get_row_count(); ++number) {
    const std::span<const double> by_slot = missing_sums_.get_row(number).subspan(dense_);
    for (std::size_t b = 0; b < constant_column; ++b)
      moments.missing_sums(number, to_moment_column(b)) = missing_sums_(number, b);
    std::ranges::copy(by_slot.subspan(numeric_count_), &moments.missing_sums(number, numeric_count_));
    std::ranges::copy(by_slot.first(numeric_count_), &moments.missing_pairs(number, 0));
  }
  return moments;
}

Moments RawSums::compute_centred_moments() const {
  Eigen::VectorXd sums;
  Moments moments = compute_raw_moments(sums);
  FeatureSummary& summary = moments.summary;
  Eigen::VectorXd shift = -sums / summary.weight;
  for (std::size_t index = 0; index < numeric_count_; ++index) {
    NumericSummary& number = summary.numeric_features[index];
    const double missing_weight = moments.has_missing_values() ? moments.missing_pairs(index, index) : 0;
    number = {.min_value = lowest_[index], .max_value = highest_[index], .has_missing = missing_weight > 0};
    if (number.min_value > number.max_value || missing_weight >= summary.weight) continue;
    number.weight = summary.weight - missing_weight;
    shift[index] = -sums[index] / number.weight;
    number.mean = std::clamp(origin_[index] - shift[index], number.min_value, number.max_value);
  }
  std::size_t column = numeric_count_;
  for (std::vector<double>& weights : summary.level_weights) {
    for (double& weight : weights) weight = sums[column++];
  }
  for (std::size_t index = numeric_count_; index < origin_.size(); ++index)
    moments.response_means.push_back(origin_[index] - shift[column++]);

  as_eigen(moments.scatter.as_view()).noalias() += shift * sums.transpose();
  as_eigen(moments.scatter.as_view()).noalias() += sums * shift.transpose();
  add_shift(moments, summary.weight, shift, moments);
  for (std::size_t index = 0; index < numeric_count_; ++index)
    summary.numeric_features[index].scatter = moments.scatter(index, index);
  return moments;
}

// The means of the first rows serve as the origin. If that is over 4 standard deviations from the true means,
// which would lose precision, the pass is repeated about those.
Moments compute_partial_moments(const Dataset& data, const Design& design, Rows rows) {
  // In the table's order, consecutive rows share page table entries, which pays for sorting long rows.
  std::vector<Row> read_order(rows.begin(), rows.end());
  if (design.get_numeric_count() >= 64 && design.get_terms() == nullptr)
    read_order = gather_elements(rows, argsort(rows));
  const auto run_pass = [&](const FeatureSummary& guess) {
    std::vector<double> origin(design.get_numeric_count() + get_response_count(data), 0.0);
    std::ranges::transform(guess.numeric_features, origin.begin(), &NumericSummary::mean);
    if (!data.is_classification()) origin.back() = compute_target_moments(data, read_order).mean;
    RawSums sums(data, design, std::move(origin));
    sums.add(read_order);
    return sums.compute_centred_moments();
  };
  const FeatureSummary guess =
      design.summarize_rows(data, rows.first(std::min<std::size_t>(rows.size(), 16)));
  Moments moments = run_pass(guess);
  for (std::size_t index = 0; index < design.get_numeric_count(); ++index) {
    const NumericSummary& found = moments.summary.numeric_features[index];
    const double distance = found.mean - guess.numeric_features[index].mean;
    if (found.weight * distance * distance > 16 * found.scatter) return run_pass(moments.summary);
  }
  return moments;
}

}  // namespace

void Moments::merge(const Moments& other) {
  const FeatureSummary before = summary;
  const Eigen::VectorXd means = compute_column_means(*this);
  summary.merge(other.summary);
  as_eigen_vector(response_means) +=
      (as_eigen_vector(other.response_means) - as_eigen_vector(response_means)) *
      (other.summary.weight / summary.weight);
  const Eigen::VectorXd common = compute_column_means(*this);

  add_shift(*this, before.weight, compute_mean_shift(before, means, common), *this);
  as_eigen_vector(scatter.get_values()) += as_eigen_vector(other.scatter.get_values());
  if (other.has_missing_values()) {
    allocate_missing_sums(*this);
    as_eigen_vector(missing_sums.get_values()) += as_eigen_vector(other.missing_sums.get_values());
    as_eigen_vector(missing_pairs.get_values()) += as_eigen_vector(other.missing_pairs.get_values());
  }
  add_shift(other, other.summary.weight,
            compute_mean_shift(other.summary, compute_column_means(other), common), *this);
}

Moments compute_moments(const Dataset& data, const Design& design, Rows rows) {
  constexpr std::size_t max_parts = 16;
  // Each part has its own matrices, which together should stay well below the table's size.
  const std::size_t min_rows =
      std::max<std::size_t>(8192, 8 * estimate_moments_size(data, design) / (design.get_numeric_count() + 1));
  const std::size_t count = std::clamp<std::size_t>(rows.size() / min_rows, 1, max_parts);
  const std::size_t size = divide_round_up(rows.size(), count);
  std::vector<std::optional<Moments>> parts(count);
  parallel_for_blocks(rows.size(), size, [&](std::size_t begin, std::size_t end) {
    parts[begin / size] = compute_partial_moments(data, design, rows.subspan(begin, end - begin));
  });
  for (std::size_t part = 1; part < count; ++part) parts[0]->merge(*parts[part]);
  return std::move(*parts[0]);
}

std::size_t estimate_moments_size(const Dataset& data, const Design& design) {
  const std::size_t columns = design.get_slot_count() + get_response_count(data);
  return columns * (columns + 8) + 64;
}

std::vector<double> compute_slot_means(const FeatureSummary& summary) {
  std::vector<double> means(summary.numeric_features.size());
  std::ranges::transform(summary.numeric_features, means.begin(), &NumericSummary::mean);
  for (const std::vector<double>& weights : summary.level_weights) {
    for (const double weight : weights) means.push_back(weight / summary.weight);
  }
  return means;
}

}  // namespace foldwise::linear
