#include "report/result_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"

namespace foldwise {
namespace {

constexpr int max_decimals = 6;

int count_decimals(double value, int digits) {
  return value > 0 && std::isfinite(value) ? digits - 1 - static_cast<int>(std::floor(std::log10(value))) : 0;
}

}  // namespace

ScoreFormat::ScoreFormat(double spread, double magnitude, int digits)
    : decimals_(std::clamp(count_decimals(spread * 2, 2),
                           std::max(0, count_decimals(magnitude * 0.999, digits)),
                           std::max(0, count_decimals(magnitude, max_decimals)) + 1)) {}

std::string ScoreFormat::operator()(double score) const {
  if (!std::isfinite(score)) return "-";
  if (std::abs(score) >= 1e9) return fmt::format("{:.3g}", score);
  if (decimals_ > max_decimals + 1) return format_significant(score);
  if (decimals_ == 0) return format_significant(std::round(score), 1);
  const std::string text = fmt::format("{:.{}f}", score, decimals_);
  return text.find_first_not_of("-0.") == std::string::npos && text[0] == '-' ? text.substr(1) : text;
}

std::string ScoreFormat::operator()(Interval interval) const {
  return fmt::format("{} to {}", (*this)(interval.low), (*this)(interval.high));
}

std::string format_with_interval(double score, const std::optional<Interval>& interval,
                                 std::string_view suffix) {
  if (!interval)
    return fmt::format("{}{} (too few rows for an interval)", ScoreFormat(0, std::abs(score), 3)(score),
                       suffix);
  const ScoreFormat format(interval->high - interval->low, std::abs(score));
  return fmt::format("{}{} (95% interval {})", format(score), suffix, format(*interval));
}

std::string format_model_name(const LearnerInfo& declaration) {
  return declaration.variant.empty() ? declaration.name
                                     : fmt::format("{} [{}]", declaration.name, declaration.variant);
}

std::string format_hyperparameters(const Params& params, std::span<const std::string> axes) {
  std::string values;
  for (const std::string& axis : axes)
    values += fmt::format("{}{}={}", values.empty() ? "" : ", ", axis, to_string(params.at(axis)));
  return values;
}

std::string format_candidate_name(const LearnerInfo& declaration, const Params& params,
                                  std::span<const std::string> axes) {
  const std::string values = format_hyperparameters(params, axes);
  return values.empty() ? format_model_name(declaration)
                        : fmt::format("{} ({})", format_model_name(declaration), values);
}

std::string format_elapsed_time(double seconds) {
  if (seconds < 60)
    return fmt::format("{:.{}f} s", std::max(seconds, 0.01), seconds < 1 ? 2 : seconds < 10 ? 1 : 0);
  const long total_seconds = std::lround(seconds);
  return total_seconds < 3600 ? fmt::format("{} min {} s", total_seconds / 60, total_seconds % 60)
                              : fmt::format("{} h {} min", total_seconds / 3600, total_seconds / 60 % 60);
}

}  // namespace foldwise
