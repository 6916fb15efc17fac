#include "report/model_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/string_format.h"

namespace foldwise {
namespace {

constexpr std::size_t max_coefficients = 40;
constexpr std::size_t max_rules = 80;
constexpr std::size_t max_classes_shown = 6;

void add_coefficients(TextWriter& writer, std::vector<ModelDescription::Coefficient> coefficients,
                      const Schema& schema) {
  const auto is_zero = [](const ModelDescription::Coefficient& coefficient) {
    return std::ranges::all_of(coefficient.values, [](double value) { return value == 0; });
  };
  const std::size_t zero_count = std::erase_if(coefficients, is_zero);
  const std::size_t column_count = std::min(schema.get_output_count(), max_classes_shown);
  TextTable table{std::vector(1 + column_count, Align::right), {{"term"}}};
  table.alignments[0] = Align::left;
  for (std::size_t output = 0; output < column_count; ++output)
    table.rows[0].push_back(column_count == 1 ? "coefficient" : schema.classes[output]);
  for (const auto& [term, values] :
       std::span(coefficients).first(std::min(coefficients.size(), max_coefficients))) {
    std::vector<std::string>& row = table.rows.emplace_back(1, term);
    for (std::size_t output = 0; output < column_count; ++output)
      row.push_back(fmt::format("{:.6g}", values[output]));
  }
  writer.add_table(table);
  if (zero_count > 0)
    writer.add_line(fmt::format("  {} zero.", format_count(zero_count, "other term is", "other terms are")));
  if (coefficients.size() > max_coefficients || column_count < schema.get_output_count())
    writer.add_line("  --json has the rest.");
}

}  // namespace

void add_model_description(TextWriter& writer, std::string_view heading, const FittedModel& fitted) {
  ModelDescription description = fitted.model->describe(fitted.schema);
  if (description.summary.empty() && description.coefficients.empty() && description.rules.empty()) return;
  writer.add_blank_line();
  writer.add_line(fmt::format("{} {}", heading, description.summary));
  if (!description.coefficients.empty()) add_coefficients(writer, description.coefficients, fitted.schema);
  if (description.rules.size() > max_rules) {
    description.rules.resize(max_rules);
    description.rules.emplace_back("--json has the rest.");
  }
  writer.add_lines(description.rules, "  ");
}

}  // namespace foldwise
