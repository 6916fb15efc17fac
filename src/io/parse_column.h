// Parses the texts of one column as numbers or as dates. An ambiguous field (1,234 or 03/04/05) is resolved
// by the other fields, or else reported: it is never guessed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/rows.h"
#include "io/date_parser.h"
#include "io/declarations.h"

namespace foldwise {

// Number and date formats given by the user or inferred from the rest of the file.
struct ParseContext {
  // Set by --decimal; applies to every column.
  std::optional<char> required_decimal;
  // Inferred from the file's other columns.
  std::optional<char> file_decimal;
  // The field separator. Semicolons hint at decimal commas, and commas at decimal points.
  char separator = ',';
  std::optional<DateOrder> date_order;
  std::vector<std::string> missing;
  // Those of `missing` that are numbers: -999 also means -999.0.
  std::vector<double> missing_numbers;
  // For sources that have nulls of their own, where a category "NA" is a name.
  bool keeps_categories_exact = false;
  // Whether the file proves another decimal mark than training had, which is then `file_decimal`.
  bool has_changed_decimal = false;
  // See TableFormat::is_legacy.
  bool is_legacy = false;
  // `storage` and `declaration` are set per column.
  ValueStorage storage = ValueStorage::field;
  ColumnDeclaration declaration;

  // Whether --missing lists `text` or its numeric value.
  [[nodiscard]] bool is_declared_missing(std::string_view text) const;
  // The mark that training gives to a column's numbers, unless the file or the user overrules it.
  [[nodiscard]] std::optional<char> get_expected_decimal() const;

  [[nodiscard]] double mask_missing_number(double number) const {
    return std::ranges::contains(missing_numbers, number) ? foldwise::missing : number;
  }
};

struct ParseResult {
  struct Ambiguity {
    std::size_t text_index = 0;
    // "could be ... or ...", and "Say which with ...".
    std::string cause;
    std::string hint;
  };

  // One per text; NaN if it does not parse.
  std::vector<double> values;
  std::optional<Ambiguity> ambiguity;
  // Set if the dates' field order was ambiguous.
  std::optional<DateOrder> date_order;
  // A note on the format for the user, such as "day first". Empty for the default format.
  std::string note;
  // Only the members that are inferred from the text are set.
  ParseFormat format;
  // For each text. Empty if no date has an offset.
  std::vector<std::int32_t> utc_offsets;
};

// The kind of a field in isolation: missing, a number or date, or other text.
enum class FieldKind { empty, value, word };
[[nodiscard]] FieldKind classify_field(std::string_view field,
                                       std::span<const std::string> extra_missing_tokens);

// The decimal mark that `fields` require, if any.
[[nodiscard]] std::optional<char> infer_decimal_mark(std::span<const std::string_view> fields);

// As infer_decimal_mark, but nullopt if most `fields` fit either mark, since the others may be typos.
[[nodiscard]] std::optional<char> find_proven_decimal_mark(std::span<const std::string_view> fields);

// `is in "lb", but the training rows were in "kg"`, and the hint that goes with it.
[[nodiscard]] std::string describe_unit_mismatch(std::string_view unit, std::string_view expected_unit);
inline constexpr std::string_view unit_mismatch_hint = "Convert the column to the training unit.";

// The order that training had, if it applies to dates that are, or are not, written with dots.
[[nodiscard]] std::optional<DateOrder> get_expected_order(const ColumnDeclaration& declaration,
                                                          bool is_dotted);

// "dates with the day first".
[[nodiscard]] std::string describe_date_order(DateOrder order);

// `counts` is the number of occurrences of each of `texts`. Texts with a count of zero are skipped.
[[nodiscard]] ParseResult parse_number_column(std::span<const std::string_view> texts,
                                              std::span<const std::size_t> counts,
                                              const ParseContext& parse_context);
[[nodiscard]] ParseResult parse_date_column(std::span<const std::string_view> texts,
                                            std::span<const std::size_t> counts,
                                            const ParseContext& parse_context);

}  // namespace foldwise
