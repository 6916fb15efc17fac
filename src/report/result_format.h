// Formatting of scores, model names and durations, shared by the text and HTML reports.
#pragma once

#include <optional>
#include <string>

#include "inference/distributions.h"
#include "learners/learner.h"

namespace foldwise {

// Formats scores with a fixed number of decimals, chosen from their uncertainty.
class ScoreFormat {
 public:
  // Uses enough decimals for 2 significant digits of `spread` and `digits` significant digits of `magnitude`.
  ScoreFormat(double spread, double magnitude, int digits = 2);

  // Returns "-" if `score` is not finite.
  [[nodiscard]] std::string operator()(double score) const;
  // "0.78 to 0.87".
  [[nodiscard]] std::string operator()(Interval interval) const;

 private:
  int decimals_;
};

// "0.83 (95% interval 0.78 to 0.87)", with `suffix` after the score.
[[nodiscard]] std::string format_with_interval(double score, const std::optional<Interval>& interval,
                                               std::string_view suffix = {});

// "ridge", or "ridge [log]".
[[nodiscard]] std::string format_model_name(const LearnerInfo& declaration);

// The most that are shown beside a model's name.
inline constexpr std::size_t max_inline_hyperparameters = 3;

// "C=1, gamma=0.01", for the parameters named in `axes`.
[[nodiscard]] std::string format_hyperparameters(const Params& params, std::span<const std::string> axes);

// "svm (C=1, gamma=0.01)", with the parameters named in `axes`.
[[nodiscard]] std::string format_candidate_name(const LearnerInfo& declaration, const Params& params,
                                                std::span<const std::string> axes);

// "0.04 s", "2 min 10 s".
[[nodiscard]] std::string format_elapsed_time(double seconds);

}  // namespace foldwise
