#include "report/effect_sentences.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/string_format.h"
#include "report/result_format.h"

namespace foldwise {
namespace {

std::vector<double> get_effect_curve(const FeatureEffect& effect, std::size_t output) {
  std::vector<double> curve(effect.predictions.get_row_count());
  for (std::size_t value = 0; value < curve.size(); ++value) curve[value] = effect.predictions(value, output);
  return curve;
}

// ", mostly between 3 and 4", if most of a numeric effect's change lies in a small part of its range.
std::string describe_step(const FeatureEffect& effect, std::span<const double> curve) {
  constexpr double min_change_fraction = 0.7;
  constexpr double max_width_fraction = 1.0 / 3;
  const std::vector<double>& numbers = effect.numbers;
  for (std::size_t i = 1; i < curve.size(); ++i) {
    if ((curve[i] - curve[i - 1]) / (curve.back() - curve.front()) >= min_change_fraction &&
        numbers[i] - numbers[i - 1] <= max_width_fraction * (numbers.back() - numbers.front()))
      return fmt::format(", mostly between {} and {}", format_feature_value(numbers[i - 1]),
                         format_feature_value(numbers[i]));
  }
  return "";
}

std::string describe_effect_curve(const FeatureEffect& effect, std::span<const double> curve) {
  // Of the curve's range: the change from end to end that counts as a trend.
  constexpr double min_trend_fraction = 0.6;
  const std::size_t lowest = std::ranges::min_element(curve) - curve.begin();
  const std::size_t highest = std::ranges::max_element(curve) - curve.begin();
  const auto format_point = [&](std::size_t value) {
    const std::string prediction = format_effect_prediction(effect, curve[value]);
    return effect.levels.empty()
               ? fmt::format("{} at {}", prediction, format_feature_value(effect.numbers[value]))
               : fmt::format("{} for {}", prediction, quote_text(effect.levels[value]));
  };
  if (!(curve[highest] > curve[lowest])) return "is flat on average";
  if (!effect.levels.empty())
    return fmt::format("ranges from {} to {}", format_point(lowest), format_point(highest));
  const double change = curve.back() - curve.front();
  if (std::abs(change) >= min_trend_fraction * (curve[highest] - curve[lowest]))
    return fmt::format("{} from {} to {}{}", change > 0 ? "rises" : "falls", format_point(0),
                       format_point(curve.size() - 1), describe_step(effect, curve));
  return curve[highest] + curve[lowest] > curve.front() + curve.back()
             ? fmt::format("rises to {}, then falls", format_point(highest))
             : fmt::format("falls to {}, then rises", format_point(lowest));
}

}  // namespace

std::string format_feature_value(double value) {
  const bool may_be_year = value >= 1900 && value <= 2100;
  if (std::abs(value) >= 1000 && !may_be_year) return format_significant(value);
  return fmt::format("{:.{}g}", value, std::abs(value) < 100 ? 3 : 4);
}

std::string format_effect_response(const StudyResult& result) {
  const Schema& schema = result.get_schema();
  if (schema.task == Task::regression) return "predicted " + quote_text(schema.target);
  const std::string label =
      schema.classes.size() == 2 ? quote_text(schema.classes[schema.positive_class]) : "a class";
  return (result.effects->has_probabilities ? "probability of " : "fraction predicted as ") + label;
}

std::vector<std::size_t> rank_effect_outputs(const FeatureEffect& effect) {
  std::vector<std::size_t> outputs = make_indices<std::size_t>(effect.predictions.get_column_count());
  std::ranges::stable_sort(outputs, std::greater(), [&](std::size_t output) {
    const auto [lowest, highest] = std::ranges::minmax(get_effect_curve(effect, output));
    return highest - lowest;
  });
  return outputs;
}

std::string format_effect_prediction(const FeatureEffect& effect, double prediction) {
  const auto [lowest, highest] = std::ranges::minmax(effect.predictions.get_values());
  const double range = highest - lowest;
  if (!(range > 0) || !std::isfinite(range)) return format_significant(prediction);
  // Probabilities mostly get the same two decimals in every column.
  if (lowest >= 0 && highest <= 1 && range >= 0.03) return fmt::format("{:.2f}", prediction);
  const double unit = std::pow(10, std::floor(std::log10(range)) - 1);
  return ScoreFormat(range / 2,
                     std::max(std::abs(lowest), std::abs(highest)))(std::round(prediction / unit) * unit);
}

std::string describe_effect(const FeatureEffect& effect, const Schema& schema) {
  const std::size_t output = rank_effect_outputs(effect).front();
  const std::string words = describe_effect_curve(effect, get_effect_curve(effect, output));
  return schema.classes.size() > 2 ? fmt::format("{} {}", quote_text(schema.classes[output]), words) : words;
}

}  // namespace foldwise
