// Detects duplicate rows, as opposed to rows that are equal by chance.
//
// Equal rows are duplicates when they are far more frequent than two null models predict. One assumes
// independent columns. The other holds for dependent columns too: where rows coincide by chance, rows that
// differ in just one column are common as well.
//
// Rows are compared on all of their content, including columns that are not features. A row number or a
// generated key is not content: it can confirm a duplicate, but cannot hide one.
#pragma once

#include "diagnostics/levels.h"

namespace foldwise {

struct DuplicateRows {
  Evidence evidence = Evidence::none;
  // Rows whose content equals an earlier row's.
  std::size_t duplicate_count = 0;
  // Duplicates share a label. Empty if `evidence` is none.
  Labels sets;
};

// `unused_columns` are the table's columns that are neither features nor the target.
[[nodiscard]] DuplicateRows find_duplicates(const Dataset& data, std::span<const ColumnView> unused_columns,
                                            const FitContext& context);

// The number of rows of `later` that equal a row of `training`; zero if training rows equal each other as
// often.
[[nodiscard]] std::size_t count_train_test_duplicates(const Dataset& training, const Dataset& later);

}  // namespace foldwise
