// One sheet of a workbook as comma-separated text, so that titles, headers, missing cells and numbers typed
// as text are treated as in any other file. Row n is line n: a line break inside a cell becomes a space.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/number_format.h"
#include "io/sheet_cells.h"
#include "io/xml_archive.h"

namespace foldwise {

// What the cells of every sheet refer to.
struct SheetContext {
  std::vector<std::string> shared_strings;
  // By style index.
  std::vector<NumberFormat> number_formats;
  bool uses_1904_epoch = false;
  // The mark that the text will be read with, if the user named one.
  std::optional<char> decimal_mark;
};

// Replaces each `_xHHHH_` escape, which stands for one UTF-16 code unit, by its character.
[[nodiscard]] std::string unescape_workbook_text(std::string_view text);

[[nodiscard]] std::vector<std::string> read_shared_strings(const XmlArchive& archive,
                                                           const std::string& part);

[[nodiscard]] SheetText read_sheet(const XmlArchive& archive, const std::string& part,
                                   const SheetContext& context);

}  // namespace foldwise
