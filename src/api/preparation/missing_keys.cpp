#include "api/preparation/missing_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "api/preparation/columns.h"
#include "core/string_format.h"

namespace foldwise {
namespace {

// Any valid time will do, since those rows are then removed.
void fill_missing_times(Column& column) {
  std::vector<double> times = gather_elements(column.numbers, make_indices(column.size()));
  const double latest =
      std::ranges::fold_left(times, missing, [](double a, double b) { return std::fmax(a, b); });
  std::ranges::replace_if(times, [](double time) { return std::isnan(time); }, latest);
  column.numbers = NumericArray::from_buffer(Buffer<double>{times.begin(), times.end()});
}

void fill_missing_groups(Column& column) {
  column = column.as_category();
  std::ranges::replace(column.codes, missing_code, static_cast<std::int32_t>(column.levels.size()));
  column.levels.emplace_back("(missing)");
}

}  // namespace

StudyDataset make_dataset_with_missing_keys(const Table& table, const std::string& time,
                                            const std::string& group, Diagnostics& diagnostics,
                                            FunctionRef<StudyDataset(const Table&)> make_dataset) {
  constexpr double max_missing_fraction = 0.2;
  const bool has_time = !time.empty();
  if (!has_time && group.empty()) return make_dataset(table);
  const std::size_t key_index = table.get_column_index(has_time ? time : group);
  const Column& key = table.columns[key_index];
  const auto is_missing = [&](std::size_t row) { return key.is_missing(row); };
  if (std::ranges::none_of(std::views::iota(0UZ, key.size()), is_missing) ||
      (has_time && key.kind == ColumnKind::category))
    return make_dataset(table);

  Table filled = table;
  (has_time ? fill_missing_times : fill_missing_groups)(filled.columns[key_index]);
  StudyDataset dataset = make_dataset(filled);
  const std::size_t missing_count = std::ranges::count_if(dataset.table_rows, is_missing);
  if (missing_count == 0) return dataset;
  if (missing_count > max_missing_fraction * dataset.get_row_count())
    require_non_missing(table, key, dataset.table_rows, has_time ? "time" : "group");
  const std::string rows =
      fmt::format("{} with no {}", format_count(missing_count, "row"), quote_text(key.name));
  diagnostics.notes.push_back(has_time ? fmt::format("Left out {}.", rows)
                                       : fmt::format("Took {} as one group.", rows));
  if (!has_time) return dataset;
  std::vector<Row> kept = make_indices(dataset.get_row_count());
  std::erase_if(kept, [&](Row row) { return is_missing(dataset.table_rows[row]); });
  return dataset.select_rows(kept);
}

}  // namespace foldwise
