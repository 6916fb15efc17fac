// The studies: a table and options in, a result out. Each throws InputError if either is invalid.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "foldwise/options.h"

namespace foldwise {

struct StudyResult;

// The selected candidate.
struct Winner {
  std::string model;
  std::map<std::string, ParameterValue> params;
  // The mean held-out score.
  double score = 0;
  // The score to expect on new rows, corrected for selection bias, with its 95% confidence interval.
  double estimate = 0;
  std::optional<Interval> interval;
  // For two classes with probabilities: the decision threshold, as given or as its goal chose it.
  std::optional<double> threshold;
};

// to_json gives everything else.
struct Result {
  // The name of the primary metric.
  std::string metric;
  // Absent for `check`, which fits no model.
  std::optional<Winner> winner;
  std::shared_ptr<const StudyResult> details;
};

// Cross-validates the models, selects the best, and estimates its score on new rows.
[[nodiscard]] Result compare(const Table& table, const Options& options);
// As `compare`, with training scores, validation curves and the refitted winner.
[[nodiscard]] Result tune(const Table& table, const Options& options);
// As `compare`, with learning curves.
[[nodiscard]] Result curve(const Table& table, const Options& options);
// Checks the table for data leakage and dependent rows.
[[nodiscard]] Result check(const Table& table, const Options& options);
// Scores the predictions in the columns Options::predictions.
[[nodiscard]] Result score(const Table& table, const Options& options);

[[nodiscard]] std::string to_text(const Result& result);
[[nodiscard]] std::string to_json(const Result& result);
[[nodiscard]] std::string to_html(const Result& result, std::string_view command_line = {});

}  // namespace foldwise
