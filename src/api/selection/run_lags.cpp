#include "api/selection/run_lags.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/string_format.h"
#include "learners/meta/lags/lag_planning.h"

namespace foldwise {
namespace {

// These losses reject a negative target, such as the difference from an anchor.
bool has_non_negative_loss(const GridAxis& axis) {
  return std::ranges::contains(axis.values, ParameterValue("poisson")) ||
         std::ranges::contains(axis.values, ParameterValue("gamma"));
}

std::string describe_lag_features(const LagLayout& layout, const Schema& schema, bool has_dates) {
  std::vector<std::string> seasons;
  for (const LagFeature& feature : layout.features) {
    if (feature.kind == LagFeature::Kind::seasonal_mean)
      seasons.push_back(format_duration(feature.period, has_dates));
  }
  return fmt::format(
      "Models marked [lags] read the past of {}{}, as known when each forecast is made: its last values and "
      "rolling means{}. --lags none leaves them out.",
      quote_text(schema.target),
      schema.series.name.empty() ? "" : " for each " + quote_text(schema.series.name),
      seasons.empty() ? "" : ", and its seasons of " + format_list(seasons));
}

}  // namespace

RunLags::RunLags(const Options& options, const EvaluationContext& evaluation, bool has_dates) {
  const auto can_read_lags = [](const ModelSpec& spec) {
    return !spec.learner->get_info().is_baseline && !spec.learner->get_info().is_external;
  };
  if (!options.columns.lags || options.splits.time.empty() || evaluation.plan.get_kind() != PlanKind::time ||
      (!options.models.empty() && std::ranges::none_of(options.models, can_read_lags)))
    return;
  // The plan has validated both spans, and only a span of dates ends in a letter.
  const auto parse_span = [](const std::string& text, std::string_view flag) {
    return text.empty() ? TimeSpan() : TimeSpan::parse(text, text.back() > '9', flag);
  };
  const Schema& schema = evaluation.data.schema;
  std::optional<LagLayout> layout =
      plan_lag_features(evaluation.data, evaluation.plan,
                        {.horizon = parse_span(options.splits.horizon, "--horizon"),
                         .gap = parse_span(options.splits.gap, "--gap")},
                        has_dates);
  if (layout) {
    // Only --horizon limits `predict`. With a holdout test set it cannot: the history ends before the test
    // rows, so every new row would be beyond it.
    const TestOptions& test = options.test;
    if (options.splits.horizon.empty() || test.fraction || !test.from.empty() || !test.file.empty())
      layout->supported_lead = std::numeric_limits<double>::max();
    lags_ = make_shared_lags(*layout);
    lags_without_anchor_ = make_shared_lags(*layout, false);
    note_ = describe_lag_features(*layout, schema, has_dates);
  } else if (schema.classes.size() > max_lagged_classes) {
    note_ = fmt::format("Added no lags: {} has more than {} classes.", quote_text(schema.target),
                        max_lagged_classes);
  } else {
    note_ =
        fmt::format("Added no lags: in the earliest rows, the past of {} does not predict it that far ahead.",
                    quote_text(schema.target));
  }
}

const std::shared_ptr<SharedLags>& RunLags::get_lags(const ParameterGrid& grid) const {
  return std::ranges::any_of(grid, has_non_negative_loss) ? lags_without_anchor_ : lags_;
}

}  // namespace foldwise
