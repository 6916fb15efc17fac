#include "report/html/confusion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/text_writer.h"

namespace foldwise::html {
namespace {

// With more classes, counts and class names do not fit in the cells and column headers.
constexpr std::size_t max_labeled_classes = 5;
constexpr std::size_t max_classes_shown = 30;
constexpr std::size_t max_errors_shown = 10;
constexpr std::size_t max_name_width = 28;
// In characters. Longer names wrap.
constexpr std::size_t max_label_column_width = 10;

class ConfusionMatrix {
 public:
  explicit ConfusionMatrix(const StudyResult& result)
      : schema_(result.get_schema()),
        repeat_count_(result.problem->plan.get_partitions().size()),
        is_weighted_(!result.problem->dataset.data.weights.empty()),
        counts_(schema_.classes.size(), schema_.classes.size(), 0.0),
        totals_(schema_.classes.size(), 0.0) {
    const OutOfFoldPredictions& held_out = *result.out_of_fold;
    const Dataset& data = result.problem->dataset.data;
    for (std::size_t i = 0; i < held_out.rows.size(); ++i) {
      const Row row = held_out.rows[i];
      const double weight = data.get_weight(row) / repeat_count_;
      counts_(data.get_class(row),
              held_out.metric_context.predict_label(&held_out.values[i * schema_.get_output_count()])) +=
          weight;
      totals_[data.get_class(row)] += weight;
    }
  }

  [[nodiscard]] bool has_cell_labels() const { return totals_.size() <= max_labeled_classes; }

  [[nodiscard]] Markup render_figure() const {
    const std::vector<std::size_t> classes = find_most_frequent_classes();
    Markup heading = make_element("td");
    Markup rows;
    std::size_t max_width = 0;
    for (const std::size_t actual : classes) {
      const Markup name =
          make_element("th", format_class_name(actual), {{"title", quote_text(schema_.classes[actual])}});
      max_width = std::max(max_width, compute_display_width(format_class_name(actual)));
      heading += name;
      Markup cells = name;
      for (const std::size_t predicted : classes) cells += render_cell(actual, predicted);
      rows += make_element("tr", cells);
    }
    const Markup table = make_element(
        has_cell_labels() ? "table.confusion" : "table.confusion.dense",
        {has_cell_labels() ? make_element("thead", make_element("tr", heading)) : Markup(),
         make_element("tbody", rows)},
        {{"style", fmt::format("--names:{}ch", std::min(max_width, max_label_column_width) + 2)}});
    return make_element(
        "figure", {make_element("h3", "Confusion matrix"), make_element("p.y-title", "actual ↓ predicted →"),
                   table, make_element("figcaption", format_caption())});
  }

  [[nodiscard]] std::vector<Bar> find_top_errors() const {
    const std::size_t classes = totals_.size();
    std::vector<Row> cells = make_indices(classes * classes);
    std::erase_if(
        cells, [&](Row cell) { return cell / classes == cell % classes || counts_.get_values()[cell] == 0; });
    std::ranges::stable_sort(cells, std::greater(), [&](Row cell) { return counts_.get_values()[cell]; });
    cells.resize(std::min(cells.size(), max_errors_shown));
    std::vector<Bar> bars;
    for (const Row cell : cells) {
      const double count = counts_.get_values()[cell];
      bars.push_back(
          {fmt::format("{} → {}", format_class_name(cell / classes), format_class_name(cell % classes)),
           count, format_cell_count(count)});
    }
    return bars;
  }

 private:
  [[nodiscard]] std::string format_class_name(std::size_t label) const {
    return truncate_to_width(schema_.classes[label], max_name_width);
  }

  [[nodiscard]] static std::string format_cell_count(double count) {
    return count > 0 && count < 1 ? format_significant(count, 1) : format_significant(std::round(count), 1);
  }

  // In the schema's order.
  [[nodiscard]] std::vector<std::size_t> find_most_frequent_classes() const {
    std::vector<std::size_t> classes = make_indices<std::size_t>(totals_.size());
    std::ranges::stable_sort(classes, std::greater(), [&](std::size_t label) { return totals_[label]; });
    classes.resize(std::min(classes.size(), max_classes_shown));
    std::ranges::sort(classes);
    return classes;
  }

  [[nodiscard]] Markup render_cell(std::size_t actual, std::size_t predicted) const {
    const double count = counts_(actual, predicted);
    if (count == 0) return make_element("td", has_cell_labels() ? "0" : "");
    const double fraction = count / totals_[actual];
    const Markup figures = {format_cell_count(count),
                            make_element("small", fmt::format("{:.0f}%", 100 * fraction))};
    // The square root keeps rare errors visible when cells have no labels.
    const double shade = has_cell_labels() ? 0.5 * fraction : std::sqrt(fraction);
    return make_element(
        actual == predicted ? "td.series-1" : "td.series-2", has_cell_labels() ? figures : Markup(),
        {{"style", fmt::format("--shade:{:.2f}", shade)},
         {"title", fmt::format("{} called {}: {} ({:.1f}%)", format_class_name(actual),
                               format_class_name(predicted), format_cell_count(count), 100 * fraction)}});
  }

  [[nodiscard]] std::string format_caption() const {
    std::string text =
        fmt::format("{} of each class by predicted class{}.", is_weighted_ ? "Weighted rows" : "Rows",
                    repeat_count_ > 1 ? fmt::format(", averaged over {} repeats", repeat_count_) : "");
    if (!has_cell_labels()) text += " Columns are in the order of the rows, so the diagonal is right.";
    if (totals_.size() > max_classes_shown)
      text += fmt::format(" The {} commonest classes are shown.", max_classes_shown);
    return text;
  }

  const Schema& schema_;
  std::size_t repeat_count_;
  bool is_weighted_;
  // Indexed by (actual class, predicted class).
  Matrix counts_;
  std::vector<double> totals_;
};

}  // namespace

Markup render_confusion_figures(const StudyResult& result) {
  const ConfusionMatrix matrix(result);
  if (matrix.has_cell_labels()) return matrix.render_figure();
  return {matrix.render_figure(),
          render_bar_chart("Commonest mistakes", "The actual class, then the predicted class.",
                           matrix.find_top_errors())};
}

}  // namespace foldwise::html
