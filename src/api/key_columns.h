// The columns that join an output's rows to other tables: those of --id, and a time plan's series and time.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/schema.h"
#include "foldwise/table.h"

namespace foldwise {

struct KeyColumn {
  std::string name;
  // One for each row of the table.
  std::shared_ptr<const Column> values;
  bool is_identifier = false;
};

struct KeyColumns {
  std::vector<KeyColumn> columns;
  // As Table::empty_records, if the output's "row" counts them.
  std::vector<Row> empty_records;
};

// The names of the columns that `references` list, each once. Throws InputError for one that is absent.
[[nodiscard]] std::vector<std::string> resolve_column_names(const Table& table,
                                                            std::span<const std::string> references);

// The column called `name`, in any letter case. Null if there is none.
[[nodiscard]] const Column* find_named_column(const Table& table, const std::string& name);

// Those of `identifiers`, and of the schema's series and time, that `table` has.
[[nodiscard]] KeyColumns collect_key_columns(const Table& table, std::span<const std::string> identifiers,
                                             const Schema& schema);

// Has the reader keep the text of these columns as it was written. An empty reference is ignored.
void request_verbatim_text(std::span<const std::string> references, ReadOptions& read_options);

// Adds the keys as text to `output`, whose first column is "row". Identifiers follow that column. The series
// and the time come last, so that the other columns have the same positions under every plan. A key whose
// name is taken gets a number, as in "fold (2)".
void add_key_columns(const KeyColumns& keys, Table& output);

}  // namespace foldwise
