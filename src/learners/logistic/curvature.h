// A loss's Hessian H, or an approximation of it, with a solver for (H + diag(penalties)) x = b.
//
// It is a diagonal with any number of dense blocks. The levels of one categorical feature never meet in a
// row, so among themselves they are diagonal too. A block may therefore take thousands of them as a *tail*,
// which is eliminated first:
//   (core - cross' tail^-1 cross) x_core = b_core - cross' tail^-1 b_tail.
#pragma once

#include <vector>

#include "core/matrix.h"

namespace foldwise::logistic {

// Coefficients are numbered output by output.
class Curvature {
 public:
  struct Block {
    std::vector<std::size_t> members;
    // Between the members, in both triangles. Factoring overwrites the upper one.
    Matrix core;
    // Between each of the coefficients from `tail_start` on, and each member.
    Matrix cross;
    std::size_t tail_start = 0;
  };

  Curvature() = default;
  // The blocks share no coefficient. It is `exact` if no entry of the Hessian is left out.
  explicit Curvature(Matrix diagonal, std::vector<Block> blocks = {}, bool exact = false);
  [[nodiscard]] static Curvature from_hessian(Matrix hessian);

  [[nodiscard]] bool has_blocks() const { return !blocks_.empty(); }
  [[nodiscard]] bool is_exact() const { return exact_; }

  // Must precede `solve`.
  void factorize(std::span<const double> penalties);
  // Replaces b with x.
  void solve(std::span<double> vector) const;

 private:
  [[nodiscard]] bool factor_block(Block& block, std::span<const double> penalties) const;

  Matrix diagonal_;
  std::vector<Block> blocks_;
  bool exact_ = false;
  // The reciprocals of the diagonal plus the penalties.
  std::vector<double> inverses_;
};

}  // namespace foldwise::logistic
