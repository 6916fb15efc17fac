#include "api/preparation/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "api/preparation/classes.h"
#include "api/preparation/columns.h"
#include "api/preparation/formats.h"
#include "api/preparation/scoring.h"
#include "core/string_format.h"
#include "data/gather.h"
#include "foldwise/error.h"
#include "io/field_text.h"
#include "io/numbers.h"
#include "learners/learner.h"

namespace foldwise {
namespace {

// Two values, or a few whole numbers that count from 0 or 1 as codes do.
bool has_class_codes(const Column& numbers, Rows rows) {
  constexpr std::size_t max_class_codes = 10;
  constexpr std::size_t min_rows_per_code = 3;
  std::set<double> values;
  for (const Row row : rows) {
    values.insert(numbers.numbers[row]);
    if (values.size() > max_class_codes) return false;
  }
  const double lowest = *values.begin();
  const bool are_codes = (lowest == 0 || lowest == 1) && *values.rbegin() - lowest + 1 == values.size() &&
                         std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
  return values.size() == 2 || (are_codes && rows.size() >= min_rows_per_code * values.size());
}

// Continuous values seldom repeat. This detects a classifier requested by mistake for a regression target.
bool has_repeated_values(const Column& numbers, Rows rows) {
  std::set<double> values;
  for (const Row row : rows) {
    values.insert(numbers.numbers[row]);
    if (values.size() > std::min(max_classes, rows.size() / 2)) return false;
  }
  return true;
}

Task infer_task(const Table& table, const Options& options, const Column& column, Rows rows) {
  if (options.task.kind) return *options.task.kind;
  if (is_declared_categorical(table, options, column.name)) return Task::classification;
  if (!column.type_error.empty()) throw InputError(column.type_error);
  if (column.kind == ColumnKind::category) return Task::classification;
  // A requested metric determines the task.
  for (const std::string& name : options.metrics) {
    if (const std::optional<Task> task = resolve_metric(name, options, {}).task) return *task;
  }
  const auto is_handled_by_all = [&](Task task) {
    return std::ranges::all_of(
        options.models, [&](const ModelSpec& spec) { return spec.learner->get_info().supports_task(task); });
  };
  if (!is_handled_by_all(Task::classification) && is_handled_by_all(Task::regression))
    return Task::regression;
  if (column.format.keeps_text || (requests_classifier(options) && has_repeated_values(column, rows)))
    return Task::classification;
  return has_class_codes(column, rows) ? Task::classification : Task::regression;
}

// "No disease" beside "Disease" or "Heart disease"; "not_fraud" beside "fraud"; "nonsmoker" beside "smoker".
bool is_negation(std::string_view label, std::string_view other_label) {
  const auto split_words = [](std::string_view text) {
    std::string words = fold_case_and_width(trim_whitespace(text));
    std::ranges::replace_if(words, [](char byte) { return byte == '-' || byte == '_' || byte == '.'; }, ' ');
    return words;
  };
  const std::string words = split_words(label);
  const std::string other_words = split_words(other_label);
  return std::ranges::any_of(std::array{"no", "not", "non"}, [&](std::string_view prefix) {
    std::string_view rest = words;
    if (!consume_prefix(rest, prefix) || trim_whitespace(rest).empty()) return false;
    if (!rest.starts_with(' ')) return rest == other_words;
    return (" " + other_words + " ").contains(" " + std::string(trim_whitespace(rest)) + " ");
  });
}

// The label that the other negates; or else an affirmative label; or else the rarer class, which is nearly
// always the one of interest.
std::size_t infer_positive_class(const std::vector<std::string>& classes, std::span<const double> weights) {
  constexpr auto affirmative =
      std::to_array<std::string_view>({"1", "yes", "y", "true", "t", "positive", "pos", "up"});
  const auto is_affirmative = [&](std::size_t label) {
    return std::ranges::contains(affirmative, to_lower_case(classes[label]));
  };
  if (is_negation(classes[0], classes[1])) return 1;
  if (is_negation(classes[1], classes[0])) return 0;
  if (is_affirmative(1) || parse_number(classes[1])) return 1;
  return is_affirmative(0) || weights[0] < weights[1] ? 0 : 1;
}

std::size_t resolve_positive_class(const Schema& schema, const std::string& label) {
  const auto code = encode_classes(schema, Column::from_texts("", {&label, 1}), make_indices(1))[0];
  if (code < 2) return code;
  const auto case_insensitive_match = std::ranges::find(schema.classes, to_lower_case(label), to_lower_case);
  if (case_insensitive_match != schema.classes.end()) return case_insensitive_match - schema.classes.begin();
  throw InputError(fmt::format("--positive {} is not a class of {}. Its classes are {} and {}.",
                               quote_text(label), quote_text(schema.target), quote_text(schema.classes[0]),
                               quote_text(schema.classes[1])));
}

[[noreturn]] void reject_constant_target(const Table& table, const Column& column, std::string_view value) {
  throw InputError(
      fmt::format("{}: the target {} is constant (always {}), so there is nothing to predict. "
                  "Choose another --target.",
                  table.name, quote_text(column.name), quote_text(value)));
}

}  // namespace

void describe_target(const Table& table, const Options& options, Rows rows, Schema& schema,
                     Diagnostics& diagnostics) {
  const Column& column = table.get_column(options.target);
  schema.target = column.name;
  const auto equals_first = [&](Row row) {
    return column.kind == ColumnKind::category ? column.codes[row] == column.codes[rows[0]]
                                               : column.numbers[row] == column.numbers[rows[0]];
  };
  if (std::ranges::all_of(rows, equals_first))
    reject_constant_target(table, column, column.format_field(rows[0]));
  schema.task = infer_task(table, options, column, rows);
  if (schema.task == Task::classification)
    schema.classes = find_classes(table, options, column.as_category(), rows, diagnostics);
  if (schema.classes.size() == 1) reject_constant_target(table, column, schema.classes[0]);

  const TaskOptions& task = options.task;
  if (schema.classes.size() != 2 && (task.costs || task.threshold || !task.positive.empty())) {
    throw InputError(fmt::format(
        "--cost, --threshold and --positive need a target of two classes, but {} has {}.",
        quote_text(column.name), schema.classes.empty() ? "numbers" : std::to_string(schema.classes.size())));
  }
}

void choose_positive_class(Dataset& data, const TaskOptions& task) {
  Schema& schema = data.schema;
  if (schema.classes.size() != 2) return;
  schema.positive_class =
      task.positive.empty()
          ? infer_positive_class(schema.classes, sum_class_weights(data, make_indices(data.get_row_count())))
          : resolve_positive_class(schema, task.positive);
}

std::vector<double> read_target(const Schema& schema, const Table& table, Rows rows) {
  if (schema.task == Task::regression) {
    return gather_elements(require_numeric_column(table, schema.target, "the target of a regression").numbers,
                           rows);
  }
  const Column& column = table.get_column(schema.target);
  const std::vector<std::int32_t> codes = encode_classes(schema, column, rows);
  const auto unknown_class =
      std::ranges::find_if(codes, [&](std::size_t code) { return code >= schema.classes.size(); });
  if (unknown_class != codes.end()) {
    const Row row = rows[unknown_class - codes.begin()];
    throw InputError(fmt::format(
        "{}: the class {} is not among the training rows' classes ({}). Correct or remove the row.",
        table.format_source_location(row), quote_text(column.format_field(row)),
        format_list(schema.classes)));
  }
  return {codes.begin(), codes.end()};
}

}  // namespace foldwise
