// Extrapolates a learning curve to 2 and 4 times the training rows.
//
// Error is fitted as asymptote + coefficient × rows^-exponent. The fit must first pass a backtest: fitted to
// the sizes up to half the largest, it has to predict the later ones better than a constant does.
//
// The exponent is usually poorly determined, so the range spans every exponent whose loss is near the
// minimum. It is then widened by the last score's sampling error and by the backtest error.
#pragma once

#include <span>
#include <vector>

#include "api/curve.h"

namespace foldwise {

// Empty if the backtest fails, or there are too few sizes for one.
[[nodiscard]] std::vector<ScoreForecast> forecast_scores(const Metric& metric,
                                                         std::span<const std::size_t> row_counts,
                                                         std::span<const CurvePoint> points);

}  // namespace foldwise
