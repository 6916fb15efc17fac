// The columns that a linear model reads: the encoded dense features, then each sparse feature's.
#pragma once

#include <string>
#include <vector>

#include "data/encoder.h"
#include "data/sparse_encoder.h"

namespace foldwise::sparse {

struct SparseDesign {
  Encoder dense;
  std::vector<SparseEncoder> blocks;

  [[nodiscard]] static SparseDesign fit(const Dataset& data, Rows training, Scaling scaling);

  [[nodiscard]] std::size_t get_width() const;
  // The result has one more column, for an intercept, whose values are `constant`.
  [[nodiscard]] SparseMatrix encode(const Inputs& inputs, Rows rows, double constant) const;

  [[nodiscard]] Record to_record() const;
  // Throws InputError if `record` is corrupt.
  [[nodiscard]] static SparseDesign load(const Record& record, const Schema& schema);
};

}  // namespace foldwise::sparse
