// Eigen expressions over our matrices, for small algebra. Heavy: include it in .cpp files only.
#pragma once

#include <Eigen/Core>

#include <span>

#include "core/matrix.h"

namespace foldwise {

using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
[[nodiscard]] auto as_eigen(View<T> view) {
  using Mapped = std::conditional_t<std::is_const_v<T>, const RowMajorMatrix, RowMajorMatrix>;
  return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::OuterStride<>>(
      view.data(), view.get_row_count(), view.get_column_count(), Eigen::OuterStride<>(view.get_stride()));
}

// Any contiguous doubles as a column vector.
template <class Values>
[[nodiscard]] auto as_eigen_vector(Values&& values) {
  constexpr bool is_read_only = std::is_const_v<std::remove_pointer_t<decltype(values.data())>>;
  using Mapped = std::conditional_t<is_read_only, const Eigen::VectorXd, Eigen::VectorXd>;
  return Eigen::Map<Mapped>(values.data(), values.size());
}

}  // namespace foldwise
