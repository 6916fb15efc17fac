#include <gtest/gtest.h>

#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/random.h"
#include "learners/svm/active_set.h"
#include "learners/svm/dual_solver.h"
#include "learners/svm/newton_system.h"
#include "learners/svm/working_set.h"
#include "support/learner_checks.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

// The kernel from its formula, on the dense one-hot encoding.
double compute_reference_kernel(const svm::Kernel& kernel, std::span<const double> a,
                                std::span<const double> b) {
  double distance = 0;
  double product = 0;
  for (std::size_t column = 0; column < a.size(); ++column) {
    distance += (a[column] - b[column]) * (a[column] - b[column]);
    product += a[column] * b[column];
  }
  return kernel.kind == svm::KernelKind::rbf ? std::exp(-kernel.gamma * distance)
                                             : std::pow(kernel.gamma * product + kernel.coef0, kernel.degree);
}

// A dataset's dual problem, with optimality checks that are independent of the solver.
struct SolverFixture {
  std::vector<Row> rows;
  Encoder encoder;
  svm::FeatureSpace space;
  svm::Kernel kernel;
  svm::SvmDualProblem problem;
  Matrix dense;
  FitContext context;

  SolverFixture(const Dataset& data, const svm::Kernel& chosen)
      : rows(make_indices(data.get_row_count())),
        encoder(Encoder::fit(data, rows, Scaling::standard)),
        space(encoder.encode(data.inputs, rows)),
        kernel(chosen),
        problem{.point_indices = rows, .is_regression = !data.is_classification()},
        dense(rows.size(), encoder.width) {
    encoder.encode_dense(data.inputs, rows, dense);
    for (const Row row : rows) {
      problem.targets.push_back(problem.is_regression ? data.target[row] - 10 : 2 * data.target[row] - 1);
      problem.weights.push_back(data.get_weight(row));
    }
  }

  [[nodiscard]] svm::SvmPenalty make_penalty(double cost) const {
    return {cost, problem.is_regression ? 0.3 : 0};
  }

  // A feasible dual solution whose objective meets the primal's is optimal, however it was found.
  void expect_no_duality_gap(const svm::SvmSolution& solution, double cost) const {
    const auto& [coefficients, bias] = solution;
    const double epsilon = make_penalty(cost).epsilon;
    double primal = 0;
    double dual = 0;
    for (const Row row : rows) {
      double fitted = 0;
      for (const Row other : rows)
        fitted +=
            coefficients[other] * compute_reference_kernel(kernel, dense.get_row(row), dense.get_row(other));
      const double target = problem.targets[row];
      const double loss =
          problem.is_regression ? std::abs(target - fitted - bias) - epsilon : 1 - target * (fitted + bias);
      primal += coefficients[row] * fitted / 2 + cost * problem.weights[row] * std::max(0.0, loss);
      dual += coefficients[row] * (target - fitted / 2) - epsilon * std::abs(coefficients[row]);
      ASSERT_LE(std::abs(coefficients[row]), cost * problem.weights[row]);
      ASSERT_TRUE(problem.is_regression || coefficients[row] * target >= 0);
    }
    EXPECT_NEAR(std::accumulate(coefficients.begin(), coefficients.end(), 0.0), 0, 1e-9);
    EXPECT_NEAR(dual / primal, 1, 1e-5);
  }

  void expect_solved(std::size_t max_points, const std::vector<double>& costs = {0.2, 3.0}) const {
    svm::Workspace workspace(max_points);
    svm::PairwiseRowCache pairwise(space, rows, kernel.get_pairwise_metric(), 1, workspace);
    svm::DualSolver solver(problem, space, kernel, rows.size() <= max_points ? &pairwise : nullptr, workspace,
                           context);
    for (const double cost : costs) expect_no_duality_gap(solver.solve(make_penalty(cost)), cost);
  }

  // From zero, with no pairwise steps.
  [[nodiscard]] svm::SvmSolution solve_by_active_set(double cost) const {
    svm::DualState state{.residuals = Buffer<double>(svm::round_up_to_panels(rows.size()), 0.0),
                         .epsilon = make_penalty(cost).epsilon};
    std::ranges::copy(problem.targets, state.residuals.begin());
    for (const Row row : rows) {
      const double bound = cost * problem.weights[row];
      state.coefficients.push_back(
          {.lower_bound = problem.is_regression || problem.targets[row] < 0 ? -bound : 0,
           .upper_bound = problem.is_regression || problem.targets[row] > 0 ? bound : 0});
    }
    svm::Workspace workspace;
    svm::PairwiseRowCache pairwise(space, rows, kernel.get_pairwise_metric(), 1, workspace);
    svm::KernelRowCache values(pairwise, kernel, workspace, context);
    svm::run_active_set(state, values, 1e-8, context);
    svm::SvmSolution solution{.bias = state.compute_slope_bounds().get_bias()};
    for (const svm::DualCoefficient& coefficient : state.coefficients)
      solution.coefficients.push_back(coefficient.value);
    return solution;
  }
};

TEST(SvmSolver, LeavesNoDualityGapWhetherOrNotTheMatrixFits) {
  for_each_vector_target([] {
    for (const std::size_t classes : {0, 2}) {
      const Dataset data = make_random_dataset(
          {.row_count = 90, .level_counts = {3}, .class_count = classes, .has_weights = true});
      for (const std::size_t max_points : {20, 100}) {
        SolverFixture(data, {svm::KernelKind::rbf, 0.3}).expect_solved(max_points);
        SolverFixture(data, {svm::KernelKind::poly, 0.2, 1, 3}).expect_solved(max_points);
      }
    }
  });
}

// Pairs are chosen together throughout under the narrow kernel, and only at first under the wide one.
TEST(SvmSolver, LeavesNoDualityGapWhereSeveralPairsAreChosenTogether) {
  for_each_vector_target([] {
    for (const std::size_t classes : {0, 2}) {
      const Dataset data = make_random_dataset(
          {.row_count = 650, .numeric_count = 6, .class_count = classes, .has_weights = true});
      for (const double gamma : {0.05, 2.0})
        SolverFixture(data, {svm::KernelKind::rbf, gamma}).expect_solved(650);
    }
  });
}

TEST(SvmWorkingSet, SeveralPairsReachTheOptimumWithFewerMembersThanPairs) {
  // Under an identity kernel, each coefficient is its target less their mean.
  constexpr std::size_t padded = svm::round_up_to_panels(3);
  constexpr float blocked = std::numeric_limits<float>::infinity();
  for_each_vector_target([&] {
    BasicMatrix<float> kernel(3, padded, 0.0F);
    svm::WorkingSet set{.coefficients = {3, {.lower_bound = -9, .upper_bound = 9}},
                        .use_multiple_pairs = true,
                        .shifts = {0, 0, 0},
                        .residuals = Buffer<float>(padded, 0.0F),
                        .up_offsets = Buffer<float>(padded, -blocked),
                        .down_offsets = Buffer<float>(padded, blocked),
                        .diagonal = Buffer<float>(padded, 1.0F),
                        .rows = {nullptr, nullptr, nullptr}};
    const std::array targets = {1.0F, 2.0F, 6.0F};
    for (std::size_t member = 0; member < 3; ++member) {
      kernel(member, member) = 1;
      set.residuals[member] = targets[member];
      set.set_offsets(member);
    }
    const auto make_row = [&](std::size_t member) -> const float* { return kernel.get_row(member).data(); };
    EXPECT_LT(svm::run_smo(set, make_row, 1e-5, 1000).steps, 1000);
    for (std::size_t member = 0; member < 3; ++member)
      EXPECT_NEAR(set.coefficients[member].value, targets[member] - 3, 1e-5);
  });
}

template <class T>
void expect_exponentials(double largest) {
  std::vector<T> distances(4096);
  for (std::size_t i = 0; i < distances.size(); ++i) distances[i] = largest * std::pow(i / 4095.0, 3);
  std::vector<T> values(distances.size());
  svm::Kernel{svm::KernelKind::rbf, 1}.apply(distances, values);
  EXPECT_EQ(values[0], 1);
  for (std::size_t i = 0; i < distances.size(); ++i) {
    // Rounding the exponent alone costs as many units as it is large.
    const double units = 1 + distances[i];
    ASSERT_NEAR(values[i] / std::exp(-static_cast<double>(distances[i])), 1,
                units * std::numeric_limits<T>::epsilon());
  }
  svm::Kernel{svm::KernelKind::rbf, std::numeric_limits<double>::max()}.apply(distances, values);
  EXPECT_EQ(values[0], 1);
  EXPECT_NEAR(values.back(), 0, 1e-17);
}

TEST(SvmKernel, GaussianMatchesTheStandardExponential) {
  for_each_vector_target([] {
    expect_exponentials<float>(40);
    expect_exponentials<double>(600);
  });
}

TEST(SvmSolver, LeavesNoDualityGapOnAWideTable) {
  const Dataset data =
      make_random_dataset({.row_count = 70, .numeric_count = 1000, .class_count = 2, .has_weights = true});
  SolverFixture(data, {svm::KernelKind::rbf, 1e-3}).expect_solved(100);
}

TEST(SvmSolver, LeavesNoDualityGapWhereTheKernelIsNearlySingular) {
  for (const std::size_t classes : {0, 2}) {
    for (const bool ties : {false, true}) {
      const Dataset data = make_random_dataset(
          {.row_count = 250, .numeric_count = 2, .class_count = classes, .has_ties = ties});
      SolverFixture(data, {svm::KernelKind::rbf, 0.1}).expect_solved(250, {1, 30});
      SolverFixture(data, {svm::KernelKind::poly, 0.5, 1, 2}).expect_solved(250, {1, 10});
    }
  }
}

TEST(SvmSolver, MeetsTheOptimalityConditionsUnderAnIndefiniteKernel) {
  const Dataset data = make_random_dataset({.row_count = 150, .numeric_count = 3, .class_count = 2});
  const SolverFixture fixture(data, {svm::KernelKind::poly, 0.3, -1, 3});
  // The two objectives meet at any point that satisfies the conditions.
  fixture.expect_solved(150);
  const std::vector<double> coefficients = fixture.solve_by_active_set(3).coefficients;
  EXPECT_NEAR(std::accumulate(coefficients.begin(), coefficients.end(), 0.0), 0, 1e-9);
}

TEST(SvmActiveSet, LeavesNoDualityGapByItself) {
  for_each_vector_target([] {
    for (const std::size_t classes : {0, 2}) {
      const Dataset data = make_random_dataset(
          {.row_count = 150, .numeric_count = 3, .class_count = classes, .has_weights = true});
      for (const svm::Kernel& kernel : {svm::Kernel{svm::KernelKind::rbf, 0.5}, svm::Kernel{}}) {
        const SolverFixture fixture(data, kernel);
        fixture.expect_no_duality_gap(fixture.solve_by_active_set(5), 5);
      }
    }
  });
}

// Solves the bordered system of the `present` slots by elimination.
void expect_newton_step(std::span<const double> step, const Eigen::MatrixXd& hessian,
                        const Eigen::VectorXd& slopes, const std::vector<int>& present) {
  const auto size = std::ssize(present);
  Eigen::MatrixXd bordered = Eigen::MatrixXd::Ones(size + 1, size + 1);
  bordered.topLeftCorner(size, size) = hessian(present, present);
  bordered(size, size) = 0;
  Eigen::VectorXd right = Eigen::VectorXd::Zero(size + 1);
  right.head(size) = slopes(present);
  const Eigen::VectorXd solved = bordered.fullPivLu().solve(right);
  Eigen::VectorXd expected = Eigen::VectorXd::Zero(slopes.size());
  expected(present) = solved.head(size);
  for (std::size_t slot = 0; slot < step.size(); ++slot) EXPECT_NEAR(step[slot], expected[slot], 1e-10);
}

TEST(SvmNewtonSystem, MatchesEliminationAsCoefficientsAreRemoved) {
  constexpr int size = 21;
  Random random(1, "system");
  const Eigen::MatrixXd root =
      Eigen::MatrixXd::NullaryExpr(size, 2 * size, [&] { return random.draw_normal(); });
  const Eigen::MatrixXd hessian = root.lazyProduct(root.transpose());
  for_each_vector_target([&] {
    svm::NewtonSystem system(size);
    for (std::size_t slot = 0; slot < size; ++slot)
      ASSERT_TRUE(system.add({hessian.col(slot).data(), slot}, hessian(slot, slot), 1e-9));
    Eigen::VectorXd slopes = root.col(0);
    system.set_slopes({slopes.data(), size});
    std::vector<int> present = make_indices<int>(size);
    for (const int removed_slot : {8, 0, 20, 7, 13}) {
      expect_newton_step(system.compute_step(), hessian, slopes, present);
      system.apply_step_fraction(0.25);
      slopes *= 0.75;
      system.remove(removed_slot);
      std::erase(present, removed_slot);
    }
    expect_newton_step(system.compute_step(), hessian, slopes, present);
  });
}

TEST(SvmNewtonSystem, RejectsACoefficientThatWouldLeaveItIndefinite) {
  svm::NewtonSystem system(2);
  EXPECT_TRUE(system.add({}, 1, 1e-9));
  EXPECT_FALSE(system.add(std::vector{2.0}, 3, 1e-9));
  EXPECT_TRUE(system.add(std::vector{2.0}, 5, 1e-9));
}

}  // namespace
}  // namespace foldwise::testing
