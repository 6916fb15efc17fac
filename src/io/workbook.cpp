#include "io/workbook.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/delimited.h"
#include "io/numbers.h"
#include "io/sheet.h"
#include "io/table_format.h"

namespace foldwise {
namespace {

struct SheetEntry {
  std::string name;
  std::string relationship_id;
  std::string part;
  bool is_visible = true;
};

struct Workbook {
  std::vector<SheetEntry> sheets;
  SheetContext context;
};

struct Relationship {
  std::string type;
  std::string part;
};

// By identifier.
using Relationships = std::map<std::string, Relationship, std::less<>>;

// The relationships of the part `source`, or of the package if that is empty.
Relationships read_relationships(const XmlArchive& archive, const std::filesystem::path& source) {
  const std::filesystem::path directory = source.parent_path();
  Relationships relationships;
  archive.parse_part(directory / "_rels" / (source.filename().string() + ".rels"), [&](const XmlTag& tag) {
    // An absolute target replaces the directory.
    const std::filesystem::path target = ("/" / directory / tag.get_attribute("Target")).lexically_normal();
    relationships[std::string(tag.get_attribute("Id"))] = {.type = std::string(tag.get_attribute("Type")),
                                                           .part = target.relative_path()};
  });
  return relationships;
}

// Empty if there is none. Transitional and strict workbooks differ only before `type_suffix`.
std::string find_part(const Relationships& relationships, std::string_view type_suffix) {
  const auto found = std::ranges::find_if(
      relationships, [&](const auto& entry) { return entry.second.type.ends_with(type_suffix); });
  return found == relationships.end() ? "" : found->second.part;
}

std::vector<NumberFormat> read_number_formats(const XmlArchive& archive, const std::string& part) {
  std::map<std::size_t, NumberFormat> custom_formats;
  std::vector<NumberFormat> formats;
  // Conditional formatting has `numFmt` elements too, and named styles have `xf` elements.
  std::string list;
  const auto on_open = [&](const XmlTag& tag) {
    if (tag.name == "numFmts" || tag.name == "cellXfs") list = tag.name;
    constexpr double max_id = 1e9;
    const auto id = static_cast<std::size_t>(
        std::clamp(parse_number(tag.get_attribute("numFmtId")).value_or(0), 0.0, max_id));
    if (tag.name == "numFmt" && list == "numFmts")
      custom_formats[id] = parse_number_format(tag.get_attribute("formatCode"));
    if (tag.name == "xf" && list == "cellXfs")
      formats.push_back(custom_formats.contains(id) ? custom_formats[id] : get_built_in_number_format(id));
  };
  archive.parse_part(part, on_open, [&](std::string_view element, std::string_view /*text*/) {
    if (element == list) list.clear();
  });
  return formats;
}

[[noreturn]] void reject_other_archive(const XmlArchive& archive) {
  throw InputError(fmt::format(
      "{} is a zip archive, but not an .xlsx workbook. Unpack it, or save the table as .xlsx or CSV.",
      archive.get_name()));
}

std::string find_workbook_part(const XmlArchive& archive) {
  std::string part =
      archive.has_part("_rels/.rels") ? find_part(read_relationships(archive, ""), "/officeDocument") : "";
  if (part.empty()) part = "xl/workbook.xml";
  // The part of an .xlsb workbook is binary.
  if (!archive.has_part(part) || part.ends_with(".bin")) reject_other_archive(archive);
  return part;
}

Workbook open_workbook(const XmlArchive& archive) {
  const std::string workbook_part = find_workbook_part(archive);
  Workbook workbook;
  bool has_workbook_root = false;
  archive.parse_part(workbook_part, [&](const XmlTag& tag) {
    has_workbook_root |= tag.name == "workbook";
    // Documents and presentations have the same type of relationship.
    if (!has_workbook_root) reject_other_archive(archive);
    if (tag.get_attribute("date1904") == "1" || tag.get_attribute("date1904") == "true") {
      workbook.context.uses_1904_epoch = true;
    }
    if (tag.name != "sheet") return;
    workbook.sheets.push_back(
        {.name = unescape_workbook_text(tag.get_attribute("name")),
         .relationship_id = std::string(tag.get_attribute("id")),
         .is_visible = tag.get_attribute("state").empty() || tag.get_attribute("state") == "visible"});
  });
  if (workbook.sheets.empty()) archive.throw_corrupt_file_error("it lists no sheet");

  Relationships relationships = read_relationships(archive, workbook_part);
  for (SheetEntry& sheet : workbook.sheets) sheet.part = relationships[sheet.relationship_id].part;
  if (const std::string part = find_part(relationships, "/sharedStrings"); archive.has_part(part))
    workbook.context.shared_strings = read_shared_strings(archive, part);
  if (const std::string part = find_part(relationships, "/styles"); archive.has_part(part))
    workbook.context.number_formats = read_number_formats(archive, part);
  return workbook;
}

// By name, in any letter case; else by position.
const SheetEntry& find_sheet(const Workbook& workbook, const std::string& sheet_reference,
                             const std::string& file_name) {
  std::vector<std::string> names;
  for (const SheetEntry& sheet : workbook.sheets) {
    if (to_lower_case(sheet.name) == to_lower_case(sheet_reference)) return sheet;
    names.push_back(quote_text(sheet.name));
  }
  for (std::size_t index = 0; index < workbook.sheets.size(); ++index) {
    if (std::to_string(index + 1) == sheet_reference) return workbook.sheets[index];
  }
  throw InputError(fmt::format("{} has no sheet {}. Give --sheet {}.", file_name, quote_text(sheet_reference),
                               format_list(names, "or", 20)));
}

struct ChosenSheet {
  std::string name;
  SheetText cells;
};

// Skips cover and note sheets. If no sheet looks like a table, returns the first non-empty one.
ChosenSheet read_first_table_sheet(const XmlArchive& archive, const Workbook& workbook) {
  ChosenSheet fallback;
  for (const SheetEntry& sheet : workbook.sheets) {
    if (!sheet.is_visible) continue;
    ChosenSheet chosen{.name = sheet.name, .cells = read_sheet(archive, sheet.part, workbook.context)};
    if (chosen.cells.multi_cell_row_count >= 2) return chosen;
    if (fallback.cells.text.empty()) fallback = std::move(chosen);
  }
  return fallback;
}

}  // namespace

Table read_workbook(std::string_view contents, const std::string& name, const ReadOptions& options) {
  const XmlArchive archive(contents, name);
  Workbook workbook = open_workbook(archive);
  workbook.context.decimal_mark = options.decimal;
  if (options.training_format && options.training_format->is_legacy) {
    // Such a model learned 0.5 for 50%, and fractions of a day for times.
    for (NumberFormat& format : workbook.context.number_formats) {
      if (format.kind != NumberFormat::Kind::date) format = {};
    }
  }
  ChosenSheet chosen;
  if (options.sheet.empty()) {
    chosen = read_first_table_sheet(archive, workbook);
  } else {
    const SheetEntry& sheet = find_sheet(workbook, options.sheet, name);
    chosen = {.name = sheet.name, .cells = read_sheet(archive, sheet.part, workbook.context)};
  }

  std::string origin = "sheet " + quote_text(chosen.name);
  if (workbook.sheets.size() > 1) origin += fmt::format(" (one of {}; see --sheet)", workbook.sheets.size());
  ReadOptions text_options = options;
  text_options.separator = ',';
  return read_delimited({.view = chosen.cells.text}, name, text_options, origin);
}

}  // namespace foldwise
