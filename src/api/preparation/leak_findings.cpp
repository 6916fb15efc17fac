#include "api/preparation/leak_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "api/preparation/columns.h"
#include "api/preparation/split_override.h"
#include "api/selection/model_selection.h"
#include "core/string_format.h"
#include "learners/registry.h"

namespace foldwise {
namespace {

constexpr std::size_t max_rows = 3000;
constexpr std::size_t screening_fold_count = 5;
// In the cost model's seconds, for each model.
constexpr double max_screening_seconds = 0.04;
constexpr auto screening_models =
    std::to_array<std::string_view>({"baseline", "ridge", "lda", "naive_bayes", "tree:max_leaf_nodes=2,8,32",
                                     "boosting:max_iter=30:learning_rate=0.2:max_leaf_nodes=12"});

struct ScreeningScores {
  double baseline = missing;
  double best = missing;
};

ScreeningScores compute_screening_scores(const Dataset& data, const SplitPlan& plan,
                                         const CrossValidationProblem& problem) {
  const EvaluationContext evaluation{data,
                                     plan,
                                     {{problem.scoring.metrics.front()}, problem.scoring.metric_context},
                                     {problem.options.seed}};
  Options options;
  for (const ModelSpec spec : screening_models) {
    const LearnerInfo& learner_info = spec.learner->get_info();
    if (learner_info.supports_task(data.schema.task) &&
        (data.schema.get_total_feature_count() > 0 || learner_info.is_baseline))
      options.models.push_back(spec);
  }
  SearchPlan search_plan = make_search_plan(options, evaluation);
  // The baseline and the simplest model always run.
  const auto first_optional =
      search_plan.model_specs.begin() + std::min<std::ptrdiff_t>(2, std::ssize(search_plan.model_specs));
  search_plan.model_specs.erase(std::remove_if(first_optional, search_plan.model_specs.end(),
                                               [](const ModelSearchSpec& model_spec) {
                                                 return model_spec.estimated_seconds > max_screening_seconds;
                                               }),
                                search_plan.model_specs.end());
  const ModelSelectionResult selection = select_best_model(search_plan, evaluation);
  if (!selection.selected_id || !selection.models.front().best_index) return {};
  return {selection.models.front().get_best_candidate().get_score(),
          selection.get_selected_candidate().get_score()};
}

// The other features of `data`, without its times and series.
Dataset remove_columns(const Dataset& data, std::span<const std::string> columns) {
  Dataset subset = extract_subset(data, make_indices(data.get_row_count()),
                                  FeatureSubset::make_excluding(data.schema, columns));
  for (const auto& [feature, block] :
       std::views::zip(data.schema.sparse_features, data.inputs.sparse_blocks)) {
    if (std::ranges::contains(columns, feature.name)) continue;
    subset.schema.sparse_features.push_back(feature);
    subset.inputs.sparse_blocks.push_back(block);
  }
  return subset;
}

struct AblationScores {
  ScreeningScores with_columns;
  ScreeningScores without_columns;
};

// Screening scores with and without `columns`, on a row sample with the study's split strategy.
AblationScores compute_ablation_scores(std::span<const std::string> columns,
                                       const CrossValidationProblem& problem) {
  const Dataset& data = problem.dataset.data;
  const std::vector<Row> rows = sample_rows(make_indices(data.get_row_count()),
                                            choose_sample_size(data, max_rows), problem.get_context());
  const StudyDataset dataset = problem.dataset.select_rows(rows);
  Options options{.seed = problem.options.seed};
  if (!dataset.has_time())
    options.splits.folds =
        std::min(screening_fold_count, make_fold_constraints(dataset, options, 1).get_item_count());
  try {
    Diagnostics ignored_diagnostics;
    const SplitPlan plan = make_plan(dataset, options, ignored_diagnostics).plan;
    const auto score_without = [&](std::span<const std::string> excluded_columns) {
      return compute_screening_scores(remove_columns(dataset.data, excluded_columns), plan, problem);
    };
    return {score_without({}), score_without(columns)};
  } catch (const InputError&) {
    // The sample is too small to split. The finding is reported without scores.
    return {};
  }
}

std::string format_sum(std::span<const SumTerm> terms) {
  std::string formula;
  for (const auto& [column, coefficient] : terms) {
    const std::string size = format_significant(std::abs(coefficient));
    formula += formula.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
    formula += (std::abs(std::abs(coefficient) - 1) < 0.005 ? "" : size + " * ") + quote_text(column);
  }
  return formula;
}

std::string format_product(std::vector<SumTerm> factors) {
  std::ranges::stable_partition(factors, [](const SumTerm& factor) { return factor.coefficient > 0; });
  std::string formula;
  for (const auto& [column, exponent] : factors) {
    formula += formula.empty() ? (exponent < 0 ? "1 / " : "") : (exponent < 0 ? " / " : " * ");
    formula +=
        quote_text(column) + (std::abs(exponent) == 1 ? "" : "^" + format_shortest(std::abs(exponent)));
  }
  return formula;
}

// A sentence on how the first free text among `suspect_columns` reveals the target, or nothing.
std::string format_text_evidence(const LeakageReport& leaks, std::span<const std::string> suspect_columns) {
  constexpr std::size_t max_listed_terms = 3;
  for (const std::string& column : suspect_columns) {
    const auto markers = leaks.text_markers.find(column);
    if (markers == leaks.text_markers.end()) continue;
    if (markers->second.empty())
      return fmt::format(" The text of {} contains the value.", quote_text(column));
    std::vector<std::string> terms;
    std::ranges::transform(markers->second, std::back_inserter(terms), quote_text);
    return fmt::format(" The text of {} reveals the class by the {} {}.", quote_text(column),
                       terms.size() == 1 ? "term" : "terms", format_list(terms, "and", max_listed_terms));
  }
  return "";
}

std::string format_leak_cause(const LeakageReport& leaks, std::span<const std::string> suspect_columns,
                              const std::string& target) {
  std::vector<std::string> names;
  std::ranges::transform(suspect_columns, std::back_inserter(names), quote_text);
  if (!leaks.dominant_column.empty())
    return fmt::format("{} alone explains most of {}.", names.front(), target);
  const std::string formula =
      leaks.is_product ? format_product(leaks.formula_terms) : format_sum(leaks.formula_terms);
  const std::string sum = formula.empty() ? "" : ", which follows exactly from " + formula;
  return fmt::format("Leak: {} {} away {}{}.", format_list(names), names.size() == 1 ? "gives" : "give",
                     target, sum);
}

std::string format_leak_hint(std::span<const std::string> suspect_columns, bool is_leak) {
  std::string list;
  for (const std::string& name : suspect_columns) list += (list.empty() ? "" : ",") + name;
  if (!is_leak)
    return fmt::format("If it is not known when a prediction is needed, use --drop {}.",
                       quote_argument(list));
  return fmt::format("Use --drop {}; or --keep, if {} known when a prediction is needed.",
                     quote_argument(list), suspect_columns.size() == 1 ? "it is" : "they are");
}

}  // namespace

std::vector<Finding> make_leak_findings(const LeakageReport& leaks, const CrossValidationProblem& problem,
                                        const Table& table) {
  const bool is_leak = leaks.dominant_column.empty();
  std::vector<std::string> suspect_columns =
      is_leak ? leaks.get_column_names() : std::vector{leaks.dominant_column};
  for (const std::size_t kept : resolve_columns(table, problem.options.columns.keep))
    std::erase(suspect_columns, table.columns[kept].name);
  if (suspect_columns.empty()) return {};

  const Metric& metric = *problem.scoring.metrics.front();
  const auto [with_columns, without_columns] = compute_ablation_scores(suspect_columns, problem);
  const double remaining_gain_ratio = metric.compute_gain(without_columns.best, with_columns.baseline) /
                                      metric.compute_gain(with_columns.best, with_columns.baseline);
  const bool is_exact =
      !leaks.formula_terms.empty() ||
      std::ranges::find_first_of(suspect_columns, leaks.exact_columns) != suspect_columns.end();
  if (!is_exact && remaining_gain_ratio > (is_leak ? 0.95 : 0.7)) return {};

  const std::string target = quote_text(problem.dataset.data.schema.target);
  Finding first{.kind = is_leak ? "leak" : "dominant_column",
                .column = suspect_columns.front(),
                .message = format_leak_cause(leaks, suspect_columns, target) +
                           format_text_evidence(leaks, suspect_columns),
                .serious = is_leak};
  if (!std::isnan(with_columns.best + without_columns.best)) {
    first.message +=
        fmt::format(" Without {}, a quick model scores {} {}.", suspect_columns.size() == 1 ? "it" : "them",
                    metric.name, format_significant(without_columns.best));
    first.figures = {{"score_with", with_columns.best}, {"score_without", without_columns.best}};
  }
  first.message += " " + format_leak_hint(suspect_columns, is_leak);

  constexpr std::size_t max_findings = 8;
  std::vector<Finding> findings(std::min(suspect_columns.size(), max_findings), first);
  for (std::size_t index = 1; index < findings.size(); ++index) {
    findings[index].column = suspect_columns[index];
    findings[index].message = fmt::format("{} is part of that leak.", quote_text(suspect_columns[index]));
  }
  return findings;
}

}  // namespace foldwise
