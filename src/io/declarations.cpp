#include "io/declarations.h"

#include <algorithm>

#include "core/string_format.h"
#include "io/field_text.h"

namespace foldwise {
namespace {

void apply_role(const ColumnRole& column, ColumnDeclaration& declaration) {
  declaration.role = std::max(declaration.role, column.role);
  declaration.keeps_verbatim_text |= column.keeps_verbatim_text;
}

void apply_expected_format(const ColumnFormat& expected, ColumnDeclaration& declaration) {
  declaration.role = expected.kind == ColumnKind::category ? Role::text : Role::value;
  declaration.expected = &expected;
}

}  // namespace

std::vector<ColumnDeclaration> resolve_declarations(const Table& table, const ReadOptions& options) {
  std::vector<ColumnDeclaration> declarations(table.columns.size());
  for (const ColumnRole& column : options.roles) {
    const auto assign_role = [&](std::string_view reference) {
      const std::optional<std::size_t> index =
          reference.empty() ? std::nullopt : table.find_column(reference);
      if (index) apply_role(column, declarations[*index]);
      return index.has_value();
    };
    if (assign_role(column.reference)) continue;
    for (const std::string& part : split_string(column.reference, ',')) assign_role(trim_whitespace(part));
  }
  if (!options.training_format) return declarations;
  const std::vector<std::optional<std::size_t>> matches =
      match_columns(*options.training_format, table.columns);
  for (std::size_t index = 0; index < matches.size(); ++index) {
    const ColumnFormat& expected = options.training_format->columns[index];
    if (matches[index] && expected.kind) apply_expected_format(expected, declarations[*matches[index]]);
  }
  return declarations;
}

ColumnDeclaration find_declaration(std::string_view name, const ReadOptions& options) {
  const std::string key = to_lower_case(name);
  const auto has_key = [&](std::string_view other) {
    return other.size() == key.size() && to_lower_case(other) == key;
  };
  ColumnDeclaration declaration;
  for (const ColumnRole& column : options.roles) {
    if (has_key(column.reference) ||
        std::ranges::any_of(split_string(column.reference, ','), has_key, trim_whitespace))
      apply_role(column, declaration);
  }
  if (options.training_format) {
    const std::vector<ColumnFormat>& columns = options.training_format->columns;
    auto expected = std::ranges::find(columns, name, &ColumnFormat::name);
    if (expected == columns.end()) expected = std::ranges::find_if(columns, has_key, &ColumnFormat::name);
    if (expected != columns.end() && expected->kind) apply_expected_format(*expected, declaration);
  }
  return declaration;
}

}  // namespace foldwise
