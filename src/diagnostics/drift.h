// Detects distribution drift between the training rows and later rows.
//
// A profile holds the fraction of training rows in simple events: a numeric value is at most a quantile, a
// value is missing, a categorical feature has a level, a text has a term. Between independent samples of n
// and m rows, the largest change in fraction over a feature's quantiles exceeds d with probability about 2
// exp(-2 d² nm / (n
// + m)) (Kolmogorov-Smirnov), and Hoeffding gives the same bound for any one event. A shift is reported when
// it is significant after correcting for the number of events, and is at least `min_shift`.
#pragma once

#include <vector>

#include "core/record.h"
#include "data/dataset.h"
#include "diagnostics/finding.h"
#include "diagnostics/row_filter.h"
#include "diagnostics/text_profile.h"

namespace foldwise {

struct FeatureProfile {
  struct Column {
    // The ascending quantiles of a numeric column. Empty for a categorical one.
    std::vector<double> thresholds;
    // Numeric: the fraction at or below each threshold, then the fraction missing. Categorical: that of each
    // code.
    std::vector<double> fractions;
  };

  // The sample size behind `fractions`.
  std::size_t row_count = 0;
  // The schema's numeric features, then its categorical features, then the target.
  std::vector<Column> columns;
  // Set for a saved model. Empty in a file that version 0.2.0 wrote.
  RowFilter training_rows;
  // One for each free text of the schema, or none in a file without them.
  std::vector<TextProfile> texts;

  [[nodiscard]] Record to_record() const;
  // Throws InputError for a record that is damaged.
  [[nodiscard]] static FeatureProfile load(const Record& record, const Schema& schema);
};

// From a sample of a large table.
[[nodiscard]] FeatureProfile profile_features(const Dataset& data);

// A `drift` finding for each of the few columns that changed most. `later` has the profiled rows' schema.
// Time columns are expected to change, and are skipped. For grouped rows, `groups` is the number of groups in
// `later`, which is then the effective sample size.
[[nodiscard]] std::vector<Finding> check_drift(const FeatureProfile& profile, const Dataset& later,
                                               std::size_t groups = 0);

}  // namespace foldwise
