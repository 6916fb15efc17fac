// A regression table whose least-squares results follow by hand.
#pragma once

#include <string>

#include "foldwise/foldwise.h"

namespace foldwise::testing {

inline constexpr int line_row_count = 40;

// Row i has x = i / 2 and y = 3 + 2x + e, where e repeats 1, -1, -1, 1. That residual is orthogonal to x and
// to a constant, so least squares on all rows gives exactly 3 + 2x.
[[nodiscard]] inline Table make_line_table(const std::string& header = "x,y",
                                           const std::string& name = "line.csv") {
  std::string csv = header + '\n';
  for (int row = 0; row < line_row_count; ++row) {
    const int residual = row % 4 == 0 || row % 4 == 3 ? 1 : -1;
    csv += std::to_string(row / 2.0) + ',' + std::to_string(3 + row + residual) + '\n';
  }
  return parse_table(csv, name, {.separator = ',', .header = true});
}

// Leave-one-out of `linear`, scored by mse.
[[nodiscard]] inline Options make_line_options() {
  return {.target = "2",
          .models = {"linear"},
          .metrics = {"mse"},
          .task = {.kind = Task::regression, .transform = TargetTransform::none},
          .splits = {.leave_one_out = true},
          .checks = false};
}

// A left-out residual is e / (1 - h), where the leverage h is 1/n + (x - mean)^2 / sum((x - mean)^2).
[[nodiscard]] inline double compute_line_loo_mse() {
  constexpr double n = line_row_count;
  double total = 0;
  for (int row = 0; row < line_row_count; ++row) {
    const double deviation = row - (n - 1) / 2;
    const double leverage = 1 / n + deviation * deviation / (n * (n * n - 1) / 12);
    total += 1 / ((1 - leverage) * (1 - leverage));
  }
  return total / n;
}

}  // namespace foldwise::testing
