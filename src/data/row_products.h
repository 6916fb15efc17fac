// The Gram matrix of the rows: all that a linear model needs of a table with more columns than rows. Results
// fill both triangles.
#pragma once

#include <optional>

#include "data/encoder.h"

namespace foldwise {

[[nodiscard]] Matrix compute_row_products(ConstMatrixView rows);

// Of the encoded rows, which are made a slice of columns at a time and never held whole. A level counts
// whether or not the encoder has seen it, which changes no product with one of the encoder's training rows.
[[nodiscard]] Matrix compute_row_products(const Encoder& encoder, const Inputs& inputs, Rows rows);

// The centred rows that have these products, in an orthonormal basis of the first `count` of them. A constant
// column is added, which restores the rank that centring took, and changes no fit that has a free intercept.
// Returns nullopt if the rows are nearly dependent, or the products are not finite.
[[nodiscard]] std::optional<Matrix> compute_cholesky_coordinates(Matrix products, std::size_t count);

// These rows of `data`, with `coordinates` in place of their features.
[[nodiscard]] Dataset make_coordinate_dataset(const Dataset& data, Rows rows, Matrix coordinates);

}  // namespace foldwise
