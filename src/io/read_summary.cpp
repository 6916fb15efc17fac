#include "io/read_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "core/string_format.h"

namespace foldwise {
namespace {

std::string describe_kinds(const Table& table) {
  std::vector<std::string> parts;
  for (const auto& [kind, word] :
       {std::pair(ColumnKind::number, "numbers"), std::pair(ColumnKind::date, "dates"),
        std::pair(ColumnKind::category, "text")}) {
    const std::size_t count = std::ranges::count(table.columns, kind, &Column::kind);
    if (count == 0) continue;
    parts.push_back(fmt::format(
        "{} of {}", parts.empty() ? format_count(count, "column") : format_with_commas(count), word));
  }
  return format_list(parts);
}

}  // namespace

std::string format_read_summary(const Table& table, std::string_view format_description,
                                std::span<const std::string> messages, std::span<const std::string> notes) {
  constexpr std::size_t max_listed = 3;
  std::map<std::string_view, std::vector<std::string>> columns_by_note;
  for (std::size_t index = 0; index < notes.size(); ++index) {
    if (!notes[index].empty()) columns_by_note[notes[index]].push_back(quote_text(table.columns[index].name));
  }
  std::vector<std::string> format_notes;
  format_notes.reserve(columns_by_note.size());
  for (const auto& [note, names] : columns_by_note) {
    format_notes.push_back(fmt::format("{} in {}", note, format_list(names, "and", max_listed)));
  }
  std::vector<std::string> sentences(messages.begin(), messages.end());
  if (!format_notes.empty()) sentences.push_back(fmt::format("Read {}.", format_list(format_notes)));

  std::string text = fmt::format("Read {} as {}: {}; {}.", table.name, format_description,
                                 format_count(table.get_row_count(), "row"), describe_kinds(table));
  for (std::size_t index = 0; index < sentences.size(); ++index) {
    text.append(index == 0 ? "\n" : " ").append(sentences[index]);
  }
  return text;
}

}  // namespace foldwise
