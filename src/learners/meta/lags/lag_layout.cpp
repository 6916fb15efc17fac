#include "learners/meta/lags/lag_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace foldwise {
namespace {

constexpr std::size_t max_window = 1 << 24;
constexpr std::size_t averaged_season_count = 4;

// The shortest window of the means. It covers a whole short season, so that the means do not follow it.
std::size_t choose_base_window(const LagLayout& layout, std::span<const double> periods) {
  const double season_steps = periods.empty() ? 0 : std::round(periods.front() / layout.step);
  // A year of months or weeks would react too slowly.
  const bool is_short_season = season_steps >= 3 && (season_steps <= 7 || periods.front() <= 1);
  const double window = is_short_season ? season_steps : 3;
  // The longest mean reaches about as far back as the forecast does ahead.
  const double multiple = std::max(1.0, std::round(layout.max_lead / layout.step / (16 * window)));
  return static_cast<std::size_t>(std::min<double>(window * multiple, max_window / 32.0));
}

}  // namespace

std::string LagFeature::get_name() const {
  switch (kind) {
    case Kind::lag:
      return fmt::format("lag {}", window);
    case Kind::mean:
      return fmt::format("mean of last {}", window);
    case Kind::seasonal:
      return fmt::format("season {:g}", period);
    case Kind::seasonal_mean:
      return fmt::format("mean of season {:g}", period);
    case Kind::seasonal_growth:
      return fmt::format("season {:g} with growth", period);
  }
  std::unreachable();
}

Record LagLayout::to_record() const {
  std::vector<Record> children;
  for (const LagFeature& feature : features) {
    children.emplace_back()
        .set("kind", static_cast<double>(std::to_underlying(feature.kind)))
        .set("window", static_cast<double>(feature.window))
        .set("period", feature.period);
  }
  return Record()
      .set("step", step)
      .set("leads", std::vector{min_lead, max_lead, supported_lead})
      .set("features", std::move(children));
}

LagLayout LagLayout::load(const Record& record) {
  const auto is_positive = [](double value) { return value > 0 && std::isfinite(value); };
  const std::vector<double>& leads = record.get_numbers("leads", 3);
  LagLayout layout{record.get_number("step"), leads[0], leads[1], leads[2]};
  Record::require_valid_field(is_positive(layout.step), "step");
  Record::require_valid_field(std::ranges::all_of(leads, is_positive) && std::ranges::is_sorted(leads),
                              "leads");
  for (const Record& child : record.get_children("features")) {
    const std::size_t kind =
        child.get_index("kind", std::to_underlying(LagFeature::Kind::seasonal_growth) + 1);
    const LagFeature feature{static_cast<LagFeature::Kind>(kind), child.get_index("window", max_window),
                             child.get_number("period")};
    Record::require_valid_field(feature.window > 0 && (!feature.is_seasonal() || is_positive(feature.period)),
                                "features");
    Record::require_valid_field(
        feature.kind != LagFeature::Kind::seasonal_mean || feature.window <= averaged_season_count, "window");
    layout.features.push_back(feature);
  }
  return layout;
}

std::vector<LagFeature> list_lag_features(const LagLayout& layout, std::span<const double> periods,
                                          std::size_t output_count) {
  using enum LagFeature::Kind;
  const std::size_t window = choose_base_window(layout, periods);
  // With more than two classes each feature is repeated for each class, so there are fewer.
  const bool is_reduced = output_count > 1;
  std::vector<LagFeature> features = {{lag, 1}, {mean, window}, {mean, 4 * window}};
  if (!is_reduced) {
    features.insert(features.begin() + 1, {{lag, 2}, {lag, 3}});
    features.push_back({mean, 16 * window});
  }
  for (const double period : periods) {
    features.push_back({seasonal_mean, averaged_season_count, period});
    if (is_reduced) continue;
    const double season_steps = std::clamp<double>(std::round(period / layout.step), 1, 4 * window);
    features.push_back({seasonal, 1, period});
    features.push_back({seasonal_growth, static_cast<std::size_t>(season_steps), period});
  }
  return features;
}

}  // namespace foldwise
