#include "io/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "core/parallel.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/field_text.h"
#include "io/header.h"
#include "io/limits.h"
#include "io/parse_column.h"
#include "io/type_inference.h"

namespace foldwise {
namespace {

std::size_t get_trimmed_width(const PreviewRow& row) {
  std::size_t count = row.fields.size();
  while (count > 0 && row.fields[count - 1].empty()) --count;
  return count;
}

bool is_comment(const PreviewRow& row) {
  return row.fields.front().starts_with('#') || row.fields.front().starts_with("sep=");
}

// R's write.table puts each row's name in front of it, and nothing above that column.
bool has_unnamed_index_column(PreviewRows rows, std::size_t width) {
  if (width < 3 || rows.size() < 2 || rows.front().fields.size() + 1 != width) return false;
  std::set<std::string_view> row_names;
  bool last_column_is_used = false;
  for (const PreviewRow& row : rows.subspan(1)) {
    if (row.fields.size() != width || !row_names.insert(row.fields.front()).second) return false;
    last_column_is_used |= !row.fields.back().empty();
  }
  return last_column_is_used && !is_comment(rows.front());
}

// Rows are skipped only when they cannot be part of the table, or when a header follows them.
std::size_t count_title_rows(const FilePreview& preview, const ReadOptions& options) {
  const PreviewRows rows = preview.rows;
  const auto has_width = [&](const PreviewRow& row) { return row.fields.size() == preview.width; };
  std::size_t used_width = 1;
  for (const PreviewRow& row : rows) {
    if (has_width(row)) used_width = std::max(used_width, row.count_filled_fields());
  }
  const auto can_start_table = [&](const PreviewRow& row) {
    return has_width(row) || (!is_comment(row) && 2 * row.count_filled_fields() >= used_width);
  };
  const auto is_full = [&](const PreviewRow& row) {
    return has_width(row) && 2 * row.count_filled_fields() > used_width;
  };
  const std::size_t earliest = std::ranges::find_if(rows, can_start_table) - rows.begin();
  const std::size_t first_full = std::ranges::find_if(rows, is_full) - rows.begin();
  if (earliest == rows.size()) return 0;
  if (first_full == earliest || first_full == rows.size()) return earliest;
  if (classify_first_row(rows.subspan(first_full), options) == RowKind::header) return first_full;

  // A header whose width differs from the rows' is still the header: R's format, or one that is rejected
  // later.
  const PreviewRow& above = rows[first_full - 1];
  if (!is_comment(above) && 2 * above.count_filled_fields() > used_width) return first_full - 1;
  const auto is_single_word = [&](const PreviewRow& row) {
    return get_trimmed_width(row) == 1 &&
           classify_field(row.fields.front(), options.missing) == FieldKind::word;
  };
  const bool only_titles_above =
      std::ranges::all_of(rows.subspan(earliest, first_full - earliest), is_single_word) &&
      classify_first_row(rows.subspan(earliest), options) != RowKind::data;
  // Above two columns of numbers, a single word is more likely the header of one column with decimal commas.
  const bool is_wide_enough =
      used_width > 2 || classify_first_row(rows.subspan(first_full), options) == RowKind::ambiguous;
  return only_titles_above && is_wide_enough ? first_full : earliest;
}

// The training names of the columns that had one, in lower case.
std::set<std::string> get_expected_names(const ReadOptions& options) {
  std::set<std::string> names;
  if (!options.training_format || options.header == false) return names;
  for (const ColumnFormat& column : options.training_format->columns) {
    if (!column.is_unnamed) names.insert(to_lower_case(column.name));
  }
  return names;
}

std::size_t count_expected_names(const PreviewRow& row, const std::set<std::string>& names) {
  if (names.empty()) return 0;
  return std::ranges::count_if(row.fields, [&](const std::string& field) {
    return names.contains(to_lower_case(normalize_name(field)));
  });
}

// A single-column file has no separator, so its decimal commas or spaces would be mistaken for one.
std::optional<char> choose_separator(std::string_view text, const ReadOptions& options) {
  if (options.separator || !options.training_format) return options.separator;
  const std::vector<ColumnFormat>& columns = options.training_format->columns;
  const std::string_view first_line = trim_whitespace(text.substr(0, text.find_first_of("\r\n")));
  const auto column = std::ranges::find(columns, first_line, &ColumnFormat::name);
  if (column == columns.end()) return std::nullopt;
  return column->parse.decimal_mark == ',' || first_line.contains(',') ? ';' : ',';
}

// The first row with the most training names, if it is better than the row at `guess` or as good and earlier.
std::size_t find_named_row(const FilePreview& preview, const std::set<std::string>& names,
                           std::size_t guess) {
  std::size_t best = guess;
  std::size_t best_count = count_expected_names(preview.rows[guess], names);
  for (std::size_t index = 0; index < std::min(preview.rows.size(), guess + 10); ++index) {
    const PreviewRow& row = preview.rows[index];
    const std::size_t count = row.fields.size() == preview.width ? count_expected_names(row, names) : 0;
    if (count == 0 || count < best_count || (count == best_count && index > best)) continue;
    best = index;
    best_count = count;
  }
  return best;
}

void detect_header(PreviewRows rows, const ReadOptions& options, bool has_known_header, FileLayout& layout) {
  layout.has_header = options.header.value_or(true);
  if (options.header || has_known_header) return;
  const RowKind kind = classify_first_row(rows, options);
  const bool had_no_header = options.training_format &&
                             std::ranges::all_of(options.training_format->columns, &ColumnFormat::is_unnamed);
  layout.has_header = kind == RowKind::header || (kind == RowKind::ambiguous && !had_no_header);
  layout.has_uncertain_header =
      layout.has_header && kind == RowKind::ambiguous && is_plausible_data(rows, options);
}

// Roles and training formats refer to the names and positions that the columns will have in the table.
void declare_columns(PreviewRows rows, const ReadOptions& options, FileLayout& layout) {
  const auto is_margin = [&](std::size_t column) {
    return !layout.keeps_margins && layout.names[column].empty() &&
           std::ranges::all_of(rows, [&](const PreviewRow& row) { return row.get_field(column).empty(); });
  };
  std::size_t first = 0;
  while (first + 1 < layout.names.size() && is_margin(first)) ++first;
  Table table;
  table.columns.reserve(layout.names.size() - first);
  for (const std::string& name : layout.names | std::views::drop(first))
    table.columns.push_back({.name = normalize_name(name)});
  make_names_unique(table.columns);
  layout.declarations.resize(first);
  layout.declarations.append_range(resolve_declarations(table, options));
}

struct ColumnTypeEvidence {
  ColumnKind kind = ColumnKind::number;
  std::optional<char> required_decimal_mark;
  // A mark that the fields prove, and that differs from the column's in training.
  std::optional<char> changed_decimal_mark;
  bool refutes_day_first = false;
  bool has_utc_offsets = false;
  bool has_only_digits = false;
};

ColumnTypeEvidence collect_type_evidence(PreviewRows rows, std::size_t column, const ReadOptions& options,
                                         const ColumnDeclaration& declaration) {
  ColumnTypeEvidence evidence;
  std::vector<std::string_view> fields;
  for (const PreviewRow& row : rows) {
    const std::string_view field = fields.emplace_back(row.get_field(column));
    if (classify_field(field, options.missing) == FieldKind::word) return {.kind = ColumnKind::category};
    if (const std::optional<ParsedDate> date = parse_date_fields(field)) {
      evidence.kind = ColumnKind::date;
      evidence.refutes_day_first |= !date->to_days(DateOrder::day_first);
      evidence.has_utc_offsets |= date->utc_offset.has_value();
    }
  }
  if (evidence.kind == ColumnKind::number && declaration.role != Role::text) {
    evidence.required_decimal_mark = infer_decimal_mark(fields);
    const char expected_mark =
        declaration.expected != nullptr ? declaration.expected->parse.decimal_mark : '\0';
    if (expected_mark != 0 && evidence.required_decimal_mark != expected_mark)
      evidence.changed_decimal_mark = find_proven_decimal_mark(fields);
  }
  evidence.has_only_digits = std::ranges::all_of(fields, [&](std::string_view field) {
    return is_digits(field) || is_missing_token(field, options.missing) || is_numeric_missing_token(field);
  });
  // Labels that are plain integers lose nothing as numbers, which are quicker to read.
  if (declaration.expected != nullptr ? !declaration.expects_kind(evidence.kind)
                                      : declaration.has_label_role() && !evidence.has_only_digits)
    evidence.kind = ColumnKind::category;
  return evidence;
}

ValueStorage find_sheet_storage(PreviewRows rows, std::size_t column) {
  bool has_text = false;
  for (const PreviewRow& row : rows) {
    if (row.get_field(column).empty()) continue;
    if (!row.has_leading_space[column]) return ValueStorage::sheet_value;
    has_text |= !is_missing_token(row.get_field(column), {});
  }
  return has_text ? ValueStorage::string : ValueStorage::sheet_value;
}

void infer_column_types(PreviewRows rows, const ReadOptions& options, bool is_sheet, FileLayout& layout) {
  std::vector<ColumnTypeEvidence> column_evidence(layout.names.size());
  parallel_for(column_evidence.size(), [&](std::size_t column) {
    column_evidence[column] = collect_type_evidence(rows, column, options, layout.declarations[column]);
  });
  for (std::size_t column = 0; column < column_evidence.size(); ++column) {
    const ColumnTypeEvidence& evidence = column_evidence[column];
    layout.storages.push_back(is_sheet ? find_sheet_storage(rows, column) : ValueStorage::field);
    bool& keeps_verbatim_text = layout.declarations[column].keeps_verbatim_text;
    keeps_verbatim_text |= options.keeps_date_text && evidence.kind == ColumnKind::date;
    const bool is_read_as_text = keeps_verbatim_text || layout.storages.back() == ValueStorage::string;
    layout.likely_kinds.push_back(is_read_as_text ? ColumnKind::category : evidence.kind);
    layout.likely_has_only_digits.push_back(evidence.has_only_digits);
    layout.likely_has_utc_offsets.push_back(evidence.has_utc_offsets);
    if (evidence.refutes_day_first) layout.likely_date_order = DateOrder::month_first;
  }
  // Each column of numbers that can be read with only one of the marks is a vote for it.
  const auto point_votes =
      std::ranges::count(column_evidence, '.', &ColumnTypeEvidence::required_decimal_mark);
  const auto comma_votes =
      std::ranges::count(column_evidence, ',', &ColumnTypeEvidence::required_decimal_mark);
  layout.decimal = options.decimal;
  if (!layout.decimal && point_votes + comma_votes > 0)
    layout.decimal = point_votes >= comma_votes ? '.' : ',';
  layout.has_changed_decimal =
      !is_sheet && layout.decimal && (point_votes == 0 || comma_votes == 0) &&
      std::ranges::contains(column_evidence, layout.decimal, &ColumnTypeEvidence::changed_decimal_mark);
}

}  // namespace

ParseContext FileLayout::make_column_context(ParseContext parse_context, std::size_t column) const {
  parse_context.file_decimal = decimal;
  parse_context.separator = separator;
  parse_context.has_changed_decimal = has_changed_decimal;
  parse_context.storage = storages[column];
  parse_context.declaration = declarations[column];
  return parse_context;
}

std::string normalize_name(std::string_view field) {
  std::string name = may_need_nfc(field) ? normalize_to_nfc(field) : std::string(field);
  // A name that wraps in its spreadsheet cell must still be one that can be typed in a flag.
  std::ranges::replace(name, '\n', ' ');
  return name;
}

FileLayout find_layout(std::string_view text, const std::string& name, const ReadOptions& options,
                       bool is_sheet) {
  const FilePreview preview = read_preview(text, choose_separator(text, options));
  if (preview.rows.empty()) throw InputError(fmt::format("{} is empty.", name));
  const std::set<std::string> expected_names = get_expected_names(options);
  FileLayout layout{
      .separator = preview.separator,
      .title_row_count = find_named_row(preview, expected_names, count_title_rows(preview, options))};
  PreviewRows rows = PreviewRows(preview.rows).subspan(layout.title_row_count);
  const PreviewRow& first = rows.front();
  check_table_size(name, 0, first.fields.size());
  if (std::ranges::any_of(first.fields,
                          [](const std::string& field) { return field.size() > max_field_bytes; })) {
    throw InputError(fmt::format("{}, line {}: {}", name, first.line, format_long_field_error()));
  }

  const bool lacks_first_name = options.header != false && has_unnamed_index_column(rows, preview.width);
  detect_header(rows, options, lacks_first_name || count_expected_names(first, expected_names) > 0, layout);
  layout.names.resize(first.fields.size());
  layout.min_field_count = get_trimmed_width(first);
  layout.keeps_margins = !layout.has_header && !is_sheet && options.training_format &&
                         first.fields.size() <= options.training_format->column_count;
  if (layout.has_header) {
    layout.names = first.fields;
    if (lacks_first_name) {
      layout.names.emplace(layout.names.begin());
      ++layout.min_field_count;
    }
    rows = rows.subspan(1);
  }
  declare_columns(rows, options, layout);
  if (layout.has_header) {
    layout.subheaders.assign_range(rows.first(count_subheader_rows(rows, options, layout.declarations)));
    rows = rows.subspan(layout.subheaders.size());
    const PreviewRow& last_header = layout.subheaders.empty() ? first : layout.subheaders.back();
    layout.start_offset = last_header.end_offset;
    layout.start_line = last_header.end_line;
  } else if (is_sheet || layout.title_row_count > 0) {
    layout.start_offset = first.offset;
    layout.start_line = first.line;
  }
  if (layout.start_offset == text.size()) reject_empty_table(name);
  infer_column_types(rows, options, is_sheet, layout);
  return layout;
}

void reject_empty_table(const std::string& name) {
  throw InputError(fmt::format("{} has a header but no rows.", name));
}

}  // namespace foldwise
