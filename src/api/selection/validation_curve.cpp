#include "api/selection/validation_curve.h"

#include <algorithm>

#include "model_selection/candidate_selection.h"

namespace foldwise {
namespace {

std::vector<ValidationCurve::Point> compute_curve_points(const ModelResult& model,
                                                         const std::string& parameter,
                                                         const ConfiguredMetric& primary_metric,
                                                         double standard_error) {
  const Candidate& best = model.get_best_candidate();
  std::vector<std::size_t> candidate_indices = sort_by_complexity(model.get_learner_info(), model.candidates);
  std::erase_if(candidate_indices, [&](std::size_t index) {
    return model.candidates[index].params.with_value(parameter, best.params.at(parameter)) != best.params;
  });
  const auto is_worse_than = [&](std::size_t index, const Candidate& other, double margin) {
    return primary_metric.metric->compute_gain(other.get_score(), model.candidates[index].get_score()) >
           margin + primary_metric.get_tie_tolerance(other.get_score());
  };
  // What --pick one-se would take among these.
  const Candidate& simplest = model.candidates[*std::ranges::find_if_not(
      candidate_indices, [&](std::size_t index) { return is_worse_than(index, best, standard_error); })];

  std::vector<ValidationCurve::Point> points;
  FitRegime regime = FitRegime::underfits;
  for (const std::size_t index : candidate_indices) {
    const Candidate& reference = regime == FitRegime::underfits ? simplest : best;
    const double error = compute_paired_standard_error(primary_metric, reference.cluster_sums,
                                                       model.candidates[index].cluster_sums);
    const bool is_worse =
        is_worse_than(index, best, standard_error) && is_worse_than(index, reference, error);
    points.push_back({index, is_worse ? regime : FitRegime::near_best});
    if (index == *model.best_index) regime = FitRegime::overfits;
  }
  return points;
}

}  // namespace

std::vector<ValidationCurve> compute_validation_curves(const ModelSelectionResult& selection,
                                                       const ConfiguredMetric& primary_metric) {
  std::vector<ValidationCurve> validation_curves;
  for (std::size_t index = 0; index < selection.models.size(); ++index) {
    const ModelResult& model = selection.models[index];
    if (!model.best_index) continue;
    for (const Parameter& parameter : model.get_learner_info().parameters) {
      if (parameter.simpler_direction == SimplerDirection::neither) continue;
      ValidationCurve validation_curve{
          index, parameter.name,
          compute_curve_points(model, parameter.name, primary_metric, selection.standard_error)};
      if (validation_curve.points.size() < 2) continue;
      validation_curves.push_back(std::move(validation_curve));
      break;
    }
  }
  return validation_curves;
}

}  // namespace foldwise
