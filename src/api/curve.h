// Learning curves: training and validation scores against training set size, with a bias/variance diagnosis.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/study_result.h"
#include "foldwise/table.h"

namespace foldwise {

// The first enumerator that applies at the largest training set size.
enum class CurveDiagnosis {
  // The validation score meets the goal.
  good,
  // Only the training score meets the goal.
  variance,
  // Neither score meets the goal, and there is a generalization gap.
  both,
  // The curves have converged without reaching the goal.
  bias,
};

[[nodiscard]] std::string_view get_name(CurveDiagnosis diagnosis);

// A model's best candidate at one size. Its scores are NaN if every candidate failed there.
struct CurvePoint {
  Params params;
  double training_score = missing;
  double validation_score = missing;
  // Standard deviations over the splits. NaN where they are scored as one.
  double training_deviation = missing;
  double validation_deviation = missing;
  // Standard error of `validation_score`.
  double standard_error = missing;
  std::string failure;
};

// The change in validation score from about 30% of the largest size to 100%, on the same held-out rows.
struct CurveTrend {
  // Index into LearningCurves::fractions.
  std::size_t start_size_index = 0;
  ScoreDifference gain;
  // Whether `gain` is statistically significant and exceeds 1% of the error.
  bool is_significant = false;
  // Whether the training score gained at least half as much, as it does for a fixed number of neighbours.
  bool improves_training_score = false;
};

struct ScoreForecast {
  // Relative to the largest training set size.
  double size_multiplier = 0;
  double score = missing;
  Interval range;
};

struct ModelCurve {
  // Index into ModelSelectionResult::models.
  std::size_t model_index = 0;
  // One for each size. The last has scores.
  std::vector<CurvePoint> points;
  CurveDiagnosis diagnosis = CurveDiagnosis::good;
  // Whether the model can fit any training set exactly, which makes its training score uninformative.
  bool can_interpolate = false;
  // Absent with only one size.
  std::optional<CurveTrend> trend;
  // Empty unless the same extrapolation from the early points predicted the later ones.
  std::vector<ScoreForecast> forecasts;

  // Once the curves have converged, the validation score can improve only if the training score does.
  [[nodiscard]] bool benefits_from_more_data() const {
    return trend && trend->is_significant &&
           (diagnosis != CurveDiagnosis::bias || trend->improves_training_score);
  }
};

struct LearningCurves {
  // For each size: the fraction of each split's training rows, and the mean row count.
  std::vector<double> fractions;
  std::vector<std::size_t> row_counts;
  double goal = missing;
  // The best default model, if its score is the goal.
  std::string goal_model;
  // In the order in which they were requested, less any that failed at the largest size.
  std::vector<ModelCurve> models;
  // Index into `models` of the selected model's curve.
  std::size_t selected_index = 0;
  // Fits in addition to those of model selection.
  std::size_t fit_count = 0;
};

// The result of `compare` on these models, with their curves. Throws InputError.
[[nodiscard]] StudyResult run_curve(const Table& table, Options options, const RunControl& control = {});

}  // namespace foldwise
