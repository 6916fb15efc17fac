// Columns of labels and codes, whose text matters even where it parses as a number: "042" is not "0042".
#pragma once

#include <span>
#include <string_view>

#include "foldwise/table.h"
#include "io/dictionary.h"
#include "io/parse_column.h"

namespace foldwise {

// Statistics of a column's parsed texts. `text_count` counts distinct texts.
struct LabelEvidence {
  std::size_t value_count = 0;
  std::size_t text_count = 0;
  // Two texts have one value, as "1.1" and "1.10" do.
  bool has_collisions = false;
  // Every text is its value's shortest representation, or every one is an integer, perhaps with a zero
  // fraction.
  bool is_canonical = true;
  bool has_only_integers = true;

  static constexpr std::size_t max_text_count = 1000;
  // Whether the texts, at most max_text_count, repeat enough to be classes or codes, and not measurements.
  [[nodiscard]] bool has_few_levels() const;
};

// `values` has one for each text, or NaN.
[[nodiscard]] LabelEvidence collect_label_evidence(const DictionaryColumn& encoded,
                                                   std::span<const double> values, ColumnKind kind);

// Digits only, with leading zeros that fill a fixed width or that a tenth of the values have.
[[nodiscard]] bool has_zero_padded_codes(const DictionaryColumn& encoded);

// `encoded` has its missing-value tokens cleared, and `source_texts` holds the original texts. Restores the
// tokens, such as "NA", that are labels under `parse_context`. Returns whether there were any.
bool restore_missing_tokens(DictionaryColumn& encoded, std::span<const std::string_view> source_texts,
                            const ParseContext& parse_context);

// Orders the levels of a category as numbers or dates, if they all are.
void sort_levels_by_value(Column& column);

}  // namespace foldwise
