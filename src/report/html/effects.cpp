#include "report/html/effects.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "report/axis_range.h"
#include "report/effect_sentences.h"
#include "report/html/chart.h"
#include "report/text_writer.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_effect_classes = 4;
constexpr std::size_t max_level_width = 40;

// One column of FeatureEffect::predictions.
struct EffectSeries {
  std::size_t output = 0;
  std::string color;
  // Empty unless there are more than two classes.
  std::string label;
};

// A class keeps its color in every figure, if there are colors for all.
std::vector<EffectSeries> select_effect_series(const FeatureEffect& effect, const Schema& schema) {
  std::vector<std::size_t> outputs = rank_effect_outputs(effect);
  outputs.resize(std::min(outputs.size(), max_effect_classes));
  std::ranges::sort(outputs);
  std::vector<EffectSeries> series;
  series.reserve(outputs.size());
  for (const std::size_t output : outputs) {
    series.push_back(
        {output, get_series_color(schema.classes.size() <= series_color_count ? output : series.size()),
         schema.classes.size() > 2 ? truncate_to_width(schema.classes[output], max_level_width) : ""});
  }
  return series;
}

Markup render_numeric_effect(const StudyResult& result, const FeatureEffect& effect, const Scale& scale,
                             std::string_view caption) {
  Scale x_scale = Scale::make_linear({effect.numbers.front(), effect.numbers.back()});
  // Whole numbers, such as a flag's, have no ticks between them.
  if (std::ranges::all_of(effect.numbers, [](double number) { return number == std::floor(number); })) {
    std::erase_if(x_scale.ticks, [](const Scale::Tick& tick) {
      return std::abs(tick.value - std::round(tick.value)) > 1e-6;
    });
    if (std::max(-x_scale.start, x_scale.end) < 1e4) {
      for (Scale::Tick& tick : x_scale.ticks) tick.label = std::to_string(std::lround(tick.value));
    }
  }
  Chart chart({x_scale, "", scale, format_effect_response(result), 150});
  for (const auto& [output, color, label] : select_effect_series(effect, result.get_schema())) {
    std::vector<Point> points;
    for (std::size_t value = 0; value < effect.numbers.size(); ++value) {
      const Point point =
          points.emplace_back(Point{effect.numbers[value], effect.predictions(value, output)});
      chart.add_marker(
          point, color,
          fmt::format("{} at {}", format_effect_prediction(effect, point.y), format_feature_value(point.x)));
    }
    chart.add_line(points, color);
    if (!label.empty()) chart.add_legend_entry(color, label);
  }
  return chart.render_figure(effect.column, caption);
}

// A row for each level, since names do not fit under an axis.
Markup render_categorical_effect(const StudyResult& result, const FeatureEffect& effect, const Scale& scale,
                                 std::string_view caption) {
  const std::vector<EffectSeries> series = select_effect_series(effect, result.get_schema());
  const std::size_t main_output = rank_effect_outputs(effect).front();
  std::vector<std::size_t> levels = make_indices<std::size_t>(effect.levels.size());
  std::ranges::stable_sort(levels, std::greater(),
                           [&](std::size_t level) { return effect.predictions(level, main_output); });
  Markup rows;
  for (const std::size_t level : levels) {
    Markup marks = make_element("line.grid", {}, {{"x2", "100%"}, {"y1", "50%"}, {"y2", "50%"}});
    for (const EffectSeries& one : series) {
      const double prediction = effect.predictions(level, one.output);
      marks += make_element(
          "circle." + one.color, make_element("title", format_effect_prediction(effect, prediction)),
          {{"cx", format_svg_percent(scale.normalize_value(prediction))}, {"cy", "50%"}, {"r", "4"}});
    }
    rows += make_element(
        "tr",
        {make_element("th", truncate_to_width(effect.levels[level], max_level_width)),
         make_element("td", make_element("svg", marks)),
         make_element("td.number", series.size() > 1 ? ""
                                                     : format_effect_prediction(
                                                           effect, effect.predictions(level, main_output)))});
  }
  Markup legend;
  for (const EffectSeries& one : series) {
    if (!one.label.empty()) legend += make_element("li", {make_element("i.swatch." + one.color), one.label});
  }
  return make_element(
      "figure",
      {make_element("h3", effect.column), make_element("p.y-title", format_effect_response(result)),
       make_element("table.levels", rows), legend.empty() ? Markup() : make_element("ul.legend", legend),
       make_element("figcaption", caption)});
}

}  // namespace

Markup render_effect_figures(const StudyResult& result) {
  if (!result.effects || result.effects->columns.empty()) return {};
  Interval extent{INFINITY, -INFINITY};
  for (const FeatureEffect& effect : result.effects->columns) {
    const auto [lowest, highest] = std::ranges::minmax(effect.predictions.get_values());
    extent = {std::min(extent.low, lowest), std::max(extent.high, highest)};
  }
  const Scale scale = Scale::make_linear(compute_axis_range({extent.low, extent.high}));
  Markup figures;
  for (const FeatureEffect& effect : result.effects->columns) {
    std::string caption = describe_effect(effect, result.get_schema()) + ".";
    if (result.get_schema().classes.size() <= 2) caption.insert(0, "It ");
    figures += effect.levels.empty() ? render_numeric_effect(result, effect, scale, caption)
                                     : render_categorical_effect(result, effect, scale, caption);
  }
  return {make_element("p.detail",
                       "Below, one column is varied while the others stay as they are (partial dependence). "
                       "That shows what "
                       "the model does, which need not be cause and effect."),
          make_element("div.figures.small", figures)};
}

}  // namespace foldwise::html
