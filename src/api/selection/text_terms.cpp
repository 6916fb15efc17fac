#include "api/selection/text_terms.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/parallel.h"
#include "core/string_format.h"
#include "data/sparse_encoder.h"
#include "data/sparse_ridge.h"

namespace foldwise {
namespace {

// Adds the terms with the largest positive products of `sign` and their coefficient.
TermRanking add_strongest_terms(TermRanking ranking, const SparseEncoder& encoder,
                                std::span<const double> coefficients, double sign) {
  constexpr std::size_t max_term_count = 20;
  std::vector<std::size_t> columns = make_indices<std::size_t>(coefficients.size());
  std::erase_if(columns, [&](std::size_t column) { return !(sign * coefficients[column] > 0); });
  const std::size_t count = std::min(columns.size(), max_term_count);
  std::ranges::partial_sort(columns, columns.begin() + count, {}, [&](std::size_t column) {
    return std::pair(-sign * coefficients[column], column);
  });
  for (const std::size_t column : std::span(columns).first(count)) {
    ranking.terms.push_back(encoder.get_label(column));
    ranking.weights.push_back(sign * coefficients[column]);
  }
  return ranking;
}

std::vector<TermRanking> rank_column_terms(const Dataset& data, std::size_t feature, std::uint64_t seed) {
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const SparseBlock& block = *data.inputs.sparse_blocks[feature];
  const SparseEncoder encoder = SparseEncoder::fit(block, rows, Scaling::none);
  const SparseMatrix encoded = encoder.encode(block, rows);
  const std::vector<double> weights = gather_weights(data, rows);
  const std::vector<SparseResponse> responses = make_sparse_responses(data, rows);
  std::vector<TermRanking> rankings(std::max<std::size_t>(responses.size(), 2));
  parallel_for(responses.size(), [&](std::size_t index) {
    const CrossFittedRidge ridge = fit_cross_fitted_ridge(encoded, weights, responses[index].values, seed);
    const auto rank_terms = [&](const std::string& outcome, double sign) {
      return add_strongest_terms({.column = data.schema.sparse_features[feature].name,
                                  .outcome = outcome,
                                  .vocabulary_size = encoder.get_width()},
                                 encoder, ridge.coefficients, sign);
    };
    const std::vector<std::string>& classes = data.schema.classes;
    rankings[index] = rank_terms(classes.empty() ? "higher" : classes[responses[index].class_index], 1);
    if (responses.size() == 1) rankings[1] = rank_terms(classes.empty() ? "lower" : classes[0], -1);
  });
  return rankings;
}

std::string describe_term_rankings(std::span<const TermRanking> rankings, bool is_classification) {
  constexpr std::size_t max_listed_outcomes = 6;
  const std::size_t max_listed_terms = rankings.size() > 2 ? 5 : 8;
  std::string note = fmt::format("{} has a vocabulary of {}.", quote_text(rankings.front().column),
                                 format_count(rankings.front().vocabulary_size, "term"));
  for (const TermRanking& ranking : rankings.first(std::min(rankings.size(), max_listed_outcomes))) {
    if (ranking.terms.empty()) continue;
    std::vector<std::string> terms = ranking.terms;
    terms.resize(std::min(terms.size(), max_listed_terms));
    for (std::string& term : terms) term = quote_text(term);
    note += fmt::format(" Strongest words for {}: {}.",
                        is_classification ? quote_text(ranking.outcome) : "a " + ranking.outcome + " target",
                        format_list(terms));
  }
  return note;
}

}  // namespace

std::shared_ptr<const TextTerms> rank_text_terms(const CrossValidationProblem& problem,
                                                 Diagnostics& diagnostics) {
  const Dataset& data = problem.dataset.data;
  TextTerms text_terms;
  for (std::size_t feature = 0; feature < data.schema.sparse_features.size(); ++feature) {
    if (!data.schema.sparse_features[feature].is_text) continue;
    const std::vector<TermRanking> rankings = rank_column_terms(data, feature, problem.options.seed);
    diagnostics.notes.push_back(describe_term_rankings(rankings, data.is_classification()));
    text_terms.rankings.append_range(rankings);
  }
  return text_terms.rankings.empty() ? nullptr : std::make_shared<const TextTerms>(std::move(text_terms));
}

}  // namespace foldwise
