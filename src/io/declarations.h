// Prior information for parsing a column: its role in the study, or its format in training.
#pragma once

#include <string_view>
#include <vector>

#include "foldwise/table.h"
#include "io/table_format.h"

namespace foldwise {

struct ColumnDeclaration {
  Role role = Role::none;
  // Points into ReadOptions::training_format. If not null, its `kind` is set.
  const ColumnFormat* expected = nullptr;
  bool keeps_verbatim_text = false;

  [[nodiscard]] bool has_label_role() const { return role > Role::target && role != Role::value; }
  [[nodiscard]] bool expects_kind(ColumnKind kind) const {
    return expected != nullptr && expected->kind == kind;
  }
};

// One for each column of `table`, of which only the names are read. A role that names no column is ignored:
// the study reports it.
[[nodiscard]] std::vector<ColumnDeclaration> resolve_declarations(const Table& table,
                                                                  const ReadOptions& options);

// For a column that is read apart from the rest of its table.
[[nodiscard]] ColumnDeclaration find_declaration(std::string_view name, const ReadOptions& options);

}  // namespace foldwise
