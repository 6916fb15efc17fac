#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/string_format.h"
#include "report/axis_range.h"
#include "report/html/blocks.h"
#include "report/html/chart.h"
#include "report/html/sections.h"
#include "report/model_ranking.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_figures = 12;
constexpr std::size_t max_line_values = 100;
constexpr std::size_t max_heatmap_values = 16;
// With more points than this, only the selected candidate's marker is visible.
constexpr std::size_t max_visible_markers = 25;

// A model's candidates along the one or two hyperparameters with the most values. The other hyperparameters
// are fixed at the selected candidate's values.
class GridSlice {
 public:
  GridSlice(const StudyResult& result, const ModelResult& model)
      : model_(model), selected_(get_reported_candidate(result, model)) {
    for (const std::string& name : find_varying_parameters(model)) {
      GridAxis axis = make_axis(name);
      if (axis.values.size() > 1) axes_.push_back(std::move(axis));
    }
    std::ranges::stable_sort(axes_, std::greater(), [](const GridAxis& axis) { return axis.values.size(); });
    if (axes_.size() > 2) axes_.resize(2);
    for (GridAxis& axis : axes_)
      downsample_axis(axis, axes_.size() == 1 ? max_line_values : max_heatmap_values);
  }

  struct Cell {
    Point position;
    const Candidate* candidate;
  };

  [[nodiscard]] const ParameterGrid& get_axes() const { return axes_; }
  [[nodiscard]] const Candidate& get_selected_candidate() const { return selected_; }
  [[nodiscard]] bool is_selected(const Cell& cell) const { return cell.candidate == &selected_; }
  [[nodiscard]] std::string format_cell_parameters(const Cell& cell) const {
    return format_hyperparameters(cell.candidate->params, model_.axes);
  }
  [[nodiscard]] std::string format_title() const { return format_model_name(model_.get_learner_info()); }
  [[nodiscard]] std::string format_caption() const {
    return fmt::format("Picked {}, of {}.",
                       format_hyperparameters(selected_.params, find_varying_parameters(model_)),
                       format_count(model_.candidates.size(), "candidate"));
  }

  [[nodiscard]] Scale make_scale(std::size_t axis) const {
    std::vector<std::string> labels;
    for (const ParameterValue& value : axes_[axis].values) {
      const double* number = std::get_if<double>(&value);
      const bool is_fraction = number != nullptr && *number != std::round(*number);
      labels.push_back(is_fraction ? fmt::format("{:g}", std::stod(fmt::format("{:.2g}", *number)))
                                   : to_string(value));
    }
    return Scale::make_categorical(labels);
  }

  // Sorted by x. Omits candidates that failed or that the search did not finish.
  [[nodiscard]] std::vector<Cell> collect_cells() const {
    std::vector<Cell> found;
    for (const Candidate& candidate : model_.candidates) {
      Params projected_params = candidate.params;
      std::vector<double> position;
      for (const auto& [name, values] : axes_) {
        const auto value = std::ranges::find(values, candidate.params.at(name));
        if (value != values.end()) position.push_back(value - values.begin());
        projected_params = projected_params.with_value(name, selected_.params.at(name));
      }
      if (candidate.is_selectable() && position.size() == axes_.size() &&
          projected_params == selected_.params)
        found.push_back({{position.front(), position.back()}, &candidate});
    }
    std::ranges::stable_sort(found, {}, [](const Cell& cell) { return cell.position.x; });
    return found;
  }

 private:
  // Values are sorted: numbers first, then strings.
  [[nodiscard]] GridAxis make_axis(const std::string& name) const {
    GridAxis axis{name};
    for (const Candidate& candidate : model_.candidates) {
      if (candidate.is_selectable()) axis.values.push_back(candidate.params.at(name));
    }
    std::ranges::sort(axis.values);
    axis.values.erase(std::unique(axis.values.begin(), axis.values.end()), axis.values.end());
    return axis;
  }

  // Keeps at most `max_count` evenly spaced values, including the selected candidate's.
  void downsample_axis(GridAxis& axis, std::size_t max_count) const {
    const std::size_t stride = divide_round_up(axis.values.size(), max_count);
    const std::size_t selected_index =
        std::ranges::find(axis.values, selected_.params.at(axis.name)) - axis.values.begin();
    std::vector<ParameterValue> kept;
    for (std::size_t i = selected_index % stride; i < axis.values.size(); i += stride)
      kept.push_back(axis.values[i]);
    axis.values = std::move(kept);
  }

  const ModelResult& model_;
  const Candidate& selected_;
  ParameterGrid axes_;
};

std::string format_cell_tooltip(const StudyResult& result, const GridSlice& slice,
                                const GridSlice::Cell& cell) {
  const ScoreFormat format = make_score_format(result);
  const Candidate& candidate = *cell.candidate;
  return fmt::format(
      "{}: {}{}", slice.format_cell_parameters(cell), format(candidate.get_score()),
      candidate.training.empty() ? "" : ", training " + format(candidate.training.front().mean));
}

Markup render_line_figure(const StudyResult& result, const GridSlice& slice) {
  const std::vector<GridSlice::Cell> cells = slice.collect_cells();
  std::vector<Point> validation;
  std::vector<Point> training;
  std::vector<double> scores;
  for (const auto& [position, candidate] : cells) {
    validation.push_back({position.x, scores.emplace_back(candidate->get_score())});
    if (!candidate->training.empty())
      training.push_back({position.x, scores.emplace_back(candidate->training.front().mean)});
  }
  // The standard error band sets the y scale, so that pure noise does not look like a trend.
  const double selected_score = slice.get_selected_candidate().get_score();
  const double error = compute_standard_error(result.problem->scoring.get_primary_metric(),
                                              slice.get_selected_candidate().cluster_sums);
  scores.insert(scores.end(), {selected_score - error, selected_score + error});
  const Scale x_scale = slice.make_scale(0);
  Chart chart({x_scale, slice.get_axes()[0].name, Scale::make_linear(compute_axis_range(scores)),
               std::string(result.get_primary_metric().name), training.empty() ? 150 : 240});
  chart.add_band(
      std::array{Point{x_scale.start, selected_score - error}, Point{x_scale.end, selected_score - error}},
      std::array{Point{x_scale.start, selected_score + error}, Point{x_scale.end, selected_score + error}},
      "plain");
  if (!training.empty()) {
    chart.add_line(training, "dashed." + get_series_color(1));
    chart.add_legend_entry(get_series_color(0), "validation");
    chart.add_legend_entry("dashed." + get_series_color(1), "training");
  }
  chart.add_line(validation, get_series_color(0));
  const std::string marker_style =
      get_series_color(0) + (cells.size() > max_visible_markers ? ".unseen" : "");
  for (std::size_t i = 0; i < cells.size(); ++i)
    chart.add_marker(validation[i], slice.is_selected(cells[i]) ? "pick" : marker_style,
                     format_cell_tooltip(result, slice, cells[i]));
  return chart.render_figure(slice.format_title(), slice.format_caption());
}

Markup render_heatmap_figure(const StudyResult& result, const GridSlice& slice) {
  const std::vector<GridSlice::Cell> cells = slice.collect_cells();
  // Opacity depends on rank, so that a few very poor scores do not compress the color scale.
  std::vector<double> errors;
  errors.reserve(cells.size());
  for (const GridSlice::Cell& cell : cells)
    errors.push_back(result.get_primary_metric().compute_gain(0, cell.candidate->get_score()));
  std::ranges::sort(errors);

  Chart chart({slice.make_scale(0), slice.get_axes()[0].name, slice.make_scale(1), slice.get_axes()[1].name,
               150, false});
  for (const GridSlice::Cell& cell : cells) {
    const auto [x, y] = cell.position;
    const double rank = std::ranges::lower_bound(errors, result.get_primary_metric().compute_gain(
                                                             0, cell.candidate->get_score())) -
                        errors.begin();
    const Box box{{x - 0.5, x + 0.5}, {y - 0.5, y + 0.5}};
    const std::string tooltip = format_cell_tooltip(result, slice, cell);
    chart.add_boxes({&box, 1}, "tile." + get_series_color(0), tooltip,
                    std::lerp(1, 0.06, rank / errors.size()));
    if (slice.is_selected(cell)) chart.add_marker(cell.position, "pick", tooltip);
  }
  const ScoreFormat format = make_score_format(result);
  const auto format_error_as_score = [&](double error) {
    return format(result.get_primary_metric().compute_gain(0, error));
  };
  chart.add_legend_entry(
      "swatch." + get_series_color(0),
      fmt::format("best {}: {}", result.get_primary_metric().name, format_error_as_score(errors.front())));
  chart.add_legend_entry("swatch.pale." + get_series_color(0),
                         "worst: " + format_error_as_score(errors.back()));
  return chart.render_figure(slice.format_title(), slice.format_caption());
}

}  // namespace

Markup render_tuning_section(const StudyResult& result) {
  if (!result.selection.selected_id) return {};
  Markup figures;
  std::size_t count = 0;
  for (const ModelResult* model : rank_models(result)) {
    if (!model->best_index || count == max_figures) continue;
    const GridSlice slice(result, *model);
    if (slice.get_axes().empty()) continue;
    figures += slice.get_axes().size() == 1 ? render_line_figure(result, slice)
                                            : render_heatmap_figure(result, slice);
    ++count;
  }
  return render_section(
      "Score against parameter",
      "A ring marks each model's pick, and the grey band one standard error on each side of it.",
      render_figure_grid(figures));
}

}  // namespace foldwise::html
