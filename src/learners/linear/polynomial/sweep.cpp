#include "learners/linear/polynomial/sweep.h"

#include <algorithm>

#include "learners/linear/polynomial/fit.h"
#include "learners/linear/polynomial/shared_basis.h"
#include "learners/linear/ridge/leave_one_out.h"

namespace foldwise::linear {
namespace {

class PolynomialSweep final : public Sweep {
 public:
  explicit PolynomialSweep(const SweepInputs& sweep_inputs)
      : sweep_inputs_(sweep_inputs), unscaled_(sweep_inputs) {
    unscaled_.context.scaling = Scaling::none;
  }

  void run(const SweepRequest& request) override {
    Groups unpenalised;
    Groups penalised;
    for (const std::vector<std::size_t>& group : group_candidates_ignoring(request.candidates, {"alpha"})) {
      const bool wide = count_terms(get_degree(request, group)) >=
                        sweep_inputs_.plan.get_training_size(sweep_inputs_.plan.get_split_count() - 1);
      const auto assign_group = [&](std::vector<std::size_t> candidate_indices, Groups& groups) {
        if (wide) return refit_splits(request, request.splits, candidate_indices);
        groups.push_back(std::move(candidate_indices));
      };
      std::vector<std::size_t> with_penalty;
      for (const std::size_t candidate : group) {
        if (request.candidates[candidate].get_number("alpha") > 0) {
          with_penalty.push_back(candidate);
        } else {
          assign_group({candidate}, unpenalised);
        }
      }
      if (!with_penalty.empty()) assign_group(std::move(with_penalty), penalised);
    }
    run_in_shared_basis(request, unpenalised, SharedBasis::Kind::orthogonal, orthogonal_);
    run_in_shared_basis(request, penalised, SharedBasis::Kind::powers, powers_);
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    if (orthogonal_.full_moments || powers_.full_moments) return "leave-one-out from one fit";
    if (orthogonal_.basis) return "merged moments in an orthogonal basis";
    return powers_.basis ? "merged moments" : "one fit a degree and split";
  }

 private:
  // The candidates of a group have one degree, and are solved together.
  using Groups = std::vector<std::vector<std::size_t>>;

  // Cached for the highest degree requested so far.
  struct BasisCache {
    std::optional<SharedBasis> basis;
    std::optional<Moments> full_moments;
  };

  static std::size_t get_degree(const SweepRequest& request, std::span<const std::size_t> group) {
    return request.candidates[group[0]].get_count("degree");
  }

  [[nodiscard]] std::size_t count_terms(std::size_t degree) const {
    return static_cast<std::size_t>(
        count_polynomial_terms(sweep_inputs_.data.schema.numeric_features.size(), degree));
  }

  void run_in_shared_basis(const SweepRequest& request, const Groups& groups, SharedBasis::Kind kind,
                           BasisCache& shared) const {
    if (groups.empty()) return;
    std::vector<std::size_t> all;
    std::size_t degree = 0;
    for (const std::vector<std::size_t>& group : groups) {
      all.insert(all.end(), group.begin(), group.end());
      degree = std::max(degree, get_degree(request, group));
    }
    request.run_or_report_failure(all, [&] {
      if (!shared.basis || shared.basis->get_design().get_terms()->get_degree() < degree) {
        shared.basis.emplace(sweep_inputs_, degree, kind);
        shared.full_moments.reset();
      }
      // With scaling, each split has a different penalty.
      const bool one_problem =
          !shared.basis->has_imputation() &&
          (kind == SharedBasis::Kind::orthogonal || sweep_inputs_.context.scaling == Scaling::none);
      if (one_problem && LeaveOneOut::supports_request(unscaled_, shared.basis->get_design(), request))
        return solve_leave_one_out(request, groups, shared);
      solve_splits(request, groups, *shared.basis);
    });
  }

  void solve_splits(const SweepRequest& request, const Groups& groups, SharedBasis& basis) const {
    basis.prepare_splits(request.splits);
    parallel_for(request.splits.size(), [&](std::size_t i) {
      const std::span<const std::size_t> split = request.splits.subspan(i, 1);
      const std::optional<SharedBasis::TrainingMoments> training = basis.get_training_moments(split[0]);
      for (const std::vector<std::size_t>& group : groups) {
        const std::size_t degree = get_degree(request, group);
        const std::vector<double> alphas = get_parameter_values(request, group, "alpha");
        sweep_inputs_.predict_splits(request, split, group, [&](std::size_t index) {
          std::optional<Coefficients> fitted =
              training ? training->solve(count_terms(degree), alphas) : std::nullopt;
          return fitted ? std::move(*fitted) : fit(index, degree, alphas);
        });
      }
    });
  }

  void solve_leave_one_out(const SweepRequest& request, const Groups& groups, BasisCache& shared) const {
    if (!shared.full_moments)
      shared.full_moments = compute_moments(sweep_inputs_.data, shared.basis->get_design(),
                                            sweep_inputs_.plan.get_partitions()[0].rows);
    for (const std::vector<std::size_t>& group : groups) {
      const Design design =
          shared.basis->get_design().truncate_numeric(count_terms(get_degree(request, group)));
      request.run_or_report_failure(group, [&] {
        const LeaveOneOut solver(unscaled_, design, *shared.full_moments);
        refit_splits(request,
                     solver.predict_splits(request, group, get_parameter_values(request, group, "alpha")),
                     group);
      });
    }
  }

  // All of `candidate_indices` must have the same degree.
  void refit_splits(const SweepRequest& request, std::span<const std::size_t> splits,
                    std::span<const std::size_t> candidate_indices) const {
    const std::size_t degree = get_degree(request, candidate_indices);
    const std::vector<double> alphas = get_parameter_values(request, candidate_indices, "alpha");
    sweep_inputs_.predict_splits(request, splits, candidate_indices,
                                 [&](std::size_t split) { return fit(split, degree, alphas); });
  }

  [[nodiscard]] Coefficients fit(std::size_t split, std::size_t degree,
                                 std::span<const double> alphas) const {
    return fit_polynomial(sweep_inputs_.data, sweep_inputs_.plan.get_training_rows(split), degree, alphas,
                          sweep_inputs_.context);
  }

  SweepInputs sweep_inputs_;
  // Terms are not scaled again.
  SweepInputs unscaled_;
  BasisCache orthogonal_;
  BasisCache powers_;
};

}  // namespace

std::unique_ptr<Sweep> make_polynomial_sweep(const SweepInputs& sweep_inputs) {
  return std::make_unique<PolynomialSweep>(sweep_inputs);
}

}  // namespace foldwise::linear
