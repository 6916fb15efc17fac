#include "learners/linear/polynomial/shared_basis.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "core/eigen.h"
#include "learners/linear/polynomial/fit.h"
#include "learners/linear/ridge/direct.h"

namespace foldwise::linear {
namespace {

Partition select_incomplete_rows(const Inputs& inputs, const Partition& partition) {
  Partition incomplete{.starts = {0}};
  for (std::size_t block = 0; block < partition.get_block_count(); ++block) {
    std::ranges::copy_if(partition.get_block_rows(block), std::back_inserter(incomplete.rows),
                         [&](Row row) { return has_missing_numeric(inputs, row); });
    incomplete.starts.push_back(incomplete.rows.size());
  }
  return incomplete;
}

// Ascending, which is the quickest order to read them in.
std::vector<Row> list_used_rows(const SweepInputs& sweep_inputs) {
  std::vector<char> used(sweep_inputs.data.get_row_count(), 0);
  for (const Partition& partition : sweep_inputs.plan.get_partitions()) {
    for (const Row row : partition.rows) used[row] = 1;
  }
  std::vector<Row> rows = make_indices(used.size());
  std::erase_if(rows, [&](Row row) { return used[row] == 0; });
  return rows;
}

// The matrix M, over the columns of some equations. It leaves the levels as they are.
class ChangeOfBasis {
 public:
  ChangeOfBasis(const PolynomialTerms& split_powers, const EncodedColumns& columns) {
    std::vector<PolynomialTerms::LinearCombination> term_expansions =
        split_powers.expand_in_raw_powers(columns.design.get_numeric_count());
    std::vector<std::size_t> column_indices(term_expansions.size());
    for (std::size_t j = 0; j < columns.numeric_count; ++j) {
      column_indices[columns.slots[j]] = j;
      PolynomialTerms::LinearCombination& sum =
          sums_.emplace_back(std::move(term_expansions[columns.slots[j]]));
      std::erase_if(sum, [](const auto& part) { return part.first == PolynomialTerms::constant_index; });
      for (auto& part : sum) part.first = column_indices[part.first];
    }
  }

  // Returns false if cancellation occurred: a combination's norm is much smaller than the norms of its parts.
  [[nodiscard]] bool transform_equations(NormalEquations& equations) const {
    constexpr double max_cancellation = 4;
    auto gram = as_eigen(equations.gram.as_view());
    const Eigen::VectorXd lengths = gram.diagonal().cwiseSqrt();
    combine_rows(equations.gram);
    gram.transposeInPlace();
    combine_rows(equations.gram);
    combine_rows({equations.right_sides.data(), equations.gram.get_row_count(), 1});
    for (std::size_t j = 0; j < sums_.size(); ++j) {
      double parts = 0;
      for (const auto& [part, multiplier] : sums_[j]) parts += std::abs(multiplier) * lengths[part];
      if (!(parts < max_cancellation * std::sqrt(gram(j, j)))) return false;
    }
    return true;
  }

  // Each row becomes the same function's coefficients in the shared powers.
  [[nodiscard]] Matrix to_shared_basis(const Matrix& solutions) const {
    Matrix shared = solutions;
    auto result = as_eigen(shared.as_view());
    result.leftCols(sums_.size()).setZero();
    for (std::size_t j = 0; j < sums_.size(); ++j) {
      for (const auto& [part, multiplier] : sums_[j])
        result.col(part) += multiplier * as_eigen(solutions.as_view()).col(j);
    }
    return shared;
  }

 private:
  // In place, from the last row up: a sum has no part of a later term.
  void combine_rows(MatrixView rows) const {
    Eigen::VectorXd row(rows.get_column_count());
    for (std::size_t j = sums_.size(); j-- > 0;) {
      row.setZero();
      for (const auto& [part, multiplier] : sums_[j]) row += multiplier * as_eigen_vector(rows.get_row(part));
      as_eigen_vector(rows.get_row(j)) = row;
    }
  }

  std::vector<PolynomialTerms::LinearCombination> sums_;
};

}  // namespace

SharedBasis::SharedBasis(const SweepInputs& sweep_inputs, std::size_t degree, Kind kind)
    : sweep_inputs_(sweep_inputs),
      scaled_(kind == Kind::powers
                  ? std::optional(Encoder::fit(sweep_inputs.data, list_used_rows(sweep_inputs),
                                               sweep_inputs.context.scaling))
                  : std::nullopt),
      design_(scaled_ ? make_power_design(sweep_inputs.data.schema, *scaled_, degree)
                      : make_orthogonal_design(sweep_inputs.data, list_used_rows(sweep_inputs), degree)),
      imputes_(has_missing_numeric(sweep_inputs.data.inputs, list_used_rows(sweep_inputs))),
      complete_moments_(
          sweep_inputs, design_,
          imputes_ ? SplitMoments::RowFilter::complete_rows : SplitMoments::RowFilter::all_rows),
      summaries_(sweep_inputs.data, sweep_inputs.plan, sweep_inputs.context) {
  if (!imputes_) return;
  for (const Partition& partition : sweep_inputs.plan.get_partitions())
    incomplete_.push_back(select_incomplete_rows(sweep_inputs.data.inputs, partition));
}

void SharedBasis::prepare_splits(std::span<const std::size_t> splits) {
  complete_moments_.prepare_splits(splits);
  if (imputes_ || scaled_) summaries_.build_trees(splits);
}

std::optional<SharedBasis::TrainingMoments> SharedBasis::get_training_moments(std::size_t split) const {
  std::optional<Moments> moments = complete_moments_.get_moments(split);
  if (!moments) return std::nullopt;
  if (!imputes_ && !scaled_) return TrainingMoments{design_, std::move(*moments)};

  const FeatureSummary summary = *summaries_.compute_for_split(split);
  if (!imputes_) return TrainingMoments{design_, std::move(*moments), compute_split_powers(summary)};
  for (std::size_t feature = 0; feature < summary.numeric_features.size(); ++feature) {
    // The imputed mean may be an additional distinct value, which a degree-deficient basis cannot represent.
    if (summary.numeric_features[feature].has_missing && design_.get_terms()->is_degree_deficient(feature))
      return std::nullopt;
  }
  const Design design = design_.with_imputed_means(summary);
  const Split blocks = sweep_inputs_.plan.get_split(split);
  std::vector<Row> incomplete;
  for (const BlockRange range : blocks.training)
    std::ranges::copy(incomplete_[blocks.partition].get_range_rows(range), std::back_inserter(incomplete));
  if (!incomplete.empty()) moments->merge(compute_moments(sweep_inputs_.data, design, incomplete));
  return TrainingMoments{design, std::move(*moments), compute_split_powers(summary)};
}

std::optional<PolynomialTerms> SharedBasis::compute_split_powers(const FeatureSummary& training) const {
  if (!scaled_) return std::nullopt;
  Encoder split_encoder = Encoder::fit(training, sweep_inputs_.context.scaling);
  for (std::size_t feature = 0; feature < split_encoder.fill_values.size(); ++feature) {
    split_encoder.centre[feature] =
        (split_encoder.centre[feature] - scaled_->centre[feature]) * scaled_->scale_factors[feature];
    if (scaled_->scale_factors[feature] > 0)
      split_encoder.scale_factors[feature] /= scaled_->scale_factors[feature];
  }
  return PolynomialTerms::make_powers(split_encoder, design_.get_terms()->get_degree());
}

std::optional<Coefficients> SharedBasis::TrainingMoments::solve(std::size_t terms,
                                                                std::span<const double> alphas) const {
  for (std::size_t term = 0; term < terms; ++term) {
    const NumericSummary& number = moments.summary.numeric_features[term];
    const bool varies_enough =
        number.scatter * max_gram_condition > number.weight * number.mean * number.mean;
    if (!design.get_terms()->is_zero(term) && (number.is_constant() || !varies_enough)) return std::nullopt;
  }
  NormalEquations equations(design.truncate_numeric(terms), moments, Scaling::none);
  std::optional<ChangeOfBasis> change;
  if (split_powers && !change.emplace(*split_powers, equations.columns).transform_equations(equations))
    return std::nullopt;
  std::optional<Matrix> solutions =
      solve_directly(make_deflated_gram(equations), equations.right_sides.get_row(0), alphas);
  if (!solutions) return std::nullopt;
  if (change) solutions = change->to_shared_basis(*solutions);
  return equations.columns.make_coefficients(*solutions, equations.target_mean);
}

}  // namespace foldwise::linear
