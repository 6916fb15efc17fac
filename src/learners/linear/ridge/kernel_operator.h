// Applies X X' for many splits in one pass over a table, where each split encodes X in its own way.
//
// Let Z be the numeric features minus a common centre, zero where the mask M marks them missing, and d a
// split's means minus that centre. The split's encoded features are (Z + M diag(d) - 1 d') diag(factors). The
// term 1 d' vanishes against a vector that sums to zero, and adds only a constant to the result. So all
// splits multiply the same Z and M.
#pragma once

#include <span>
#include <vector>

#include "data/encoder.h"

namespace foldwise::linear {

class KernelOperator {
 public:
  enum class Precision { float64, float32 };

  // Each encoder centres on its own means; those of encoders[0] are the common centre, and `variance` is the
  // total of its encoded numeric features. `inputs` and `encoders` must outlive this object.
  KernelOperator(const Inputs& inputs, std::span<const Encoder* const> encoders, double variance);

  // Multiplies row i of `vectors` by encoder i's X X', up to an additive constant. That row must sum to zero
  // and be zero outside the encoder's training rows. X has every row of the table.
  [[nodiscard]] Matrix apply_kernel(ConstMatrixView vectors, Precision precision);

 private:
  // Columns are processed in panels: one slice of floats, or two of doubles.
  struct Panel {
    // Whether it must be copied before each product: it has missing values, or too few columns.
    bool needs_copy = false;
    bool is_rounded = false;
    // False if it has values that single precision cannot represent safely.
    bool has_usable_floats = false;
  };
  struct Workspace;

  void apply_panel(std::size_t panel, Precision precision, Workspace& workspace);
  void round_panel(std::size_t panel);
  void apply_floats(std::size_t panel, Workspace& workspace) const;
  // Returns false, with no effect on the sums, if the slice at column `first` has a missing value.
  [[nodiscard]] bool try_apply_in_place(std::size_t first, Workspace& workspace) const;
  void apply_copy(std::size_t first, Workspace& workspace) const;
  // The slice after the one at column `first`; that one itself if the next is incomplete.
  [[nodiscard]] ConstMatrixView get_next_slice(std::size_t first) const;

  const Inputs& inputs_;
  std::span<const Encoder* const> encoders_;
  double variance_;
  std::vector<Row> rows_;
  // In doubles.
  std::size_t slice_width_;
  std::vector<Panel> panels_;
  // For each panel, Z times a common scale for each column; and each encoder's squared factors over those.
  BasicMatrix<float> rounded_values_;
  BasicMatrix<float> rounded_factors_;
  // Empty without categorical features.
  Matrix level_products_;
  bool backwards_ = true;
};

}  // namespace foldwise::linear
