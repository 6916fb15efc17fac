#include "learners/objectives/objective.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "learners/objectives/loss_kernels.h"

namespace foldwise::objectives {
namespace {

double compute_weighted_mean(const Targets& targets) {
  double weight = 0;
  double sum = 0;
  for (std::size_t row = 0; row < targets.values.size(); ++row) {
    weight += targets.get_weight(row);
    sum += targets.get_weight(row) * targets.values[row];
  }
  return sum / weight;
}

// Interpolates linearly between order statistics. Reorders `values`.
double compute_quantile(std::span<double> values, double quantile) {
  const double position = quantile * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::ranges::nth_element(values, lower);
  if (lower + 1 == values.end()) return *lower;
  return std::lerp(*lower, *std::min_element(lower + 1, values.end()), position - std::floor(position));
}

// The lowest value whose cumulative weight reaches `quantile` of the total. `pairs` are (value, weight).
double compute_weighted_quantile(std::span<std::pair<double, double>> pairs, double quantile) {
  const auto sum_weights = [](std::span<const std::pair<double, double>> part) {
    double total = 0;
    for (const auto& [value, weight] : part) total += weight;
    return total;
  };
  double remaining_weight = quantile * sum_weights(pairs);
  while (pairs.size() > 1) {
    const std::size_t half = pairs.size() / 2;
    std::ranges::nth_element(pairs, pairs.begin() + half);
    const double lower_weight = sum_weights(pairs.first(half));
    if (lower_weight >= remaining_weight) {
      pairs = pairs.first(half);
    } else {
      remaining_weight -= lower_weight;
      pairs = pairs.subspan(half);
    }
  }
  return pairs.front().first;
}

class SquaredError final : public Objective {
 public:
  [[nodiscard]] Link get_link() const override { return Link::identity; }
  [[nodiscard]] std::vector<double> compute_initial_scores(const Targets& targets) const override {
    return {compute_weighted_mean(targets)};
  }
  [[nodiscard]] Derivatives compute_derivatives(std::size_t /*output*/, std::span<const double> predictions,
                                                const Targets& targets,
                                                const DerivativeBuffers& buffers) const override {
    return write_derivatives({.kind = LossKind::squared_error}, predictions, targets, buffers);
  }
};

// The pinball loss times `scale`. Absolute error is twice that of the median.
class PinballLoss final : public Objective {
 public:
  PinballLoss(double quantile, double scale) : quantile_(quantile), scale_(scale) {}

  [[nodiscard]] Link get_link() const override { return Link::identity; }
  [[nodiscard]] std::vector<double> compute_initial_scores(const Targets& targets) const override {
    const std::size_t row_count = targets.values.size();
    return {compute_optimal_step(std::vector(row_count, 0.0), targets, make_indices(row_count))};
  }
  [[nodiscard]] Derivatives compute_derivatives(std::size_t /*output*/, std::span<const double> predictions,
                                                const Targets& targets,
                                                const DerivativeBuffers& buffers) const override {
    return write_derivatives({.kind = LossKind::pinball,
                              .upper_gradient = scale_ * quantile_,
                              .lower_gradient = scale_ * (quantile_ - 1)},
                             predictions, targets, buffers);
  }

  [[nodiscard]] bool needs_line_search() const override { return true; }
  [[nodiscard]] double compute_optimal_step(std::span<const double> scores, const Targets& targets,
                                            Rows rows) const override {
    const auto get_residual = [&](Row row) { return targets.values[row] - scores[row]; };
    double step = 0;
    if (targets.weights.empty()) {
      Buffer<double> residuals(rows.size());
      std::ranges::transform(rows, residuals.begin(), get_residual);
      step = compute_quantile(residuals, quantile_);
    } else {
      std::vector<std::pair<double, double>> pairs(rows.size());
      std::ranges::transform(rows, pairs.begin(),
                             [&](Row row) { return std::pair(get_residual(row), targets.weights[row]); });
      step = compute_weighted_quantile(pairs, quantile_);
    }
    if (!std::isfinite(step)) throw FitError("the target is too large to subtract");
    return step;
  }

 private:
  double quantile_;
  double scale_;
};

// Half the Poisson or gamma deviance.
class Deviance final : public Objective {
 public:
  explicit Deviance(LossKind kind) : kind_(kind) {}

  [[nodiscard]] Link get_link() const override { return Link::log; }
  void validate_targets(const Dataset& data) const override {
    const bool is_poisson = kind_ == LossKind::poisson;
    const double min_target = std::ranges::min(data.target);
    if (min_target > 0 || (is_poisson && min_target == 0)) return;
    throw InputError(fmt::format("loss={} needs a target that is {}, but {} reaches {}. Use another loss.",
                                 is_poisson ? "poisson" : "gamma", is_poisson ? "never negative" : "positive",
                                 quote_text(data.schema.target), format_shortest(min_target)));
  }
  [[nodiscard]] std::vector<double> compute_initial_scores(const Targets& targets) const override {
    const double mean = compute_weighted_mean(targets);
    if (!(mean > 0) || std::ranges::min(targets.values) < 0)
      throw FitError("a loss with a log link needs training targets that are non-negative and not all zero");
    return {std::log(mean)};
  }
  [[nodiscard]] Derivatives compute_derivatives(std::size_t /*output*/, std::span<const double> predictions,
                                                const Targets& targets,
                                                const DerivativeBuffers& buffers) const override {
    return write_derivatives({.kind = kind_}, predictions, targets, buffers);
  }

 private:
  LossKind kind_;
};

class LogLoss final : public Objective {
 public:
  explicit LogLoss(std::size_t class_count) : class_count_(class_count) {}

  [[nodiscard]] Link get_link() const override { return Link::logit; }
  // The log odds, or the log of each class prior.
  [[nodiscard]] std::vector<double> compute_initial_scores(const Targets& targets) const override {
    std::vector<double> scores(class_count_, 0.0);
    for (std::size_t row = 0; row < targets.values.size(); ++row)
      scores[static_cast<std::size_t>(targets.values[row])] += targets.get_weight(row);
    const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
    // A class that is absent from `targets` still gets a finite score.
    for (double& score : scores) score = std::log(std::max(score / total, 1e-15));
    if (class_count_ == 2) return {scores[1] - scores[0]};
    return scores;
  }
  [[nodiscard]] Derivatives compute_derivatives(std::size_t output, std::span<const double> predictions,
                                                const Targets& targets,
                                                const DerivativeBuffers& buffers) const override {
    const double label = class_count_ == 2 ? 1 : static_cast<double>(output);
    return write_derivatives({.kind = LossKind::log_loss, .label = label}, predictions, targets, buffers);
  }

 private:
  std::size_t class_count_;
};

}  // namespace

std::vector<std::string> list_loss_names() {
  return {"auto", "squared_error", "absolute_error", "poisson", "gamma", "quantile", "log_loss"};
}

std::unique_ptr<const Objective> make_objective(std::string_view loss, double quantile,
                                                const Schema& schema) {
  const bool is_classification = schema.task == Task::classification;
  if (loss != "auto" && (loss == "log_loss") != is_classification) {
    throw InputError(fmt::format("loss={} is for {}, but {} holds {}. Use loss=auto, or set --task.", loss,
                                 is_classification ? "numbers" : "classes", quote_text(schema.target),
                                 is_classification ? "classes" : "numbers"));
  }
  if (is_classification) return std::make_unique<LogLoss>(schema.classes.size());
  if (loss == "absolute_error") return std::make_unique<PinballLoss>(0.5, 2);
  if (loss == "poisson") return std::make_unique<Deviance>(LossKind::poisson);
  if (loss == "gamma") return std::make_unique<Deviance>(LossKind::gamma);
  if (loss != "quantile") return std::make_unique<SquaredError>();
  if (quantile > 0 && quantile < 1) return std::make_unique<PinballLoss>(quantile, 1);
  throw InputError(fmt::format("loss=quantile needs a quantile above 0 and below 1, but quantile={}.",
                               format_shortest(quantile)));
}

}  // namespace foldwise::objectives
