// Row-major matrices, light enough for any header. Arithmetic on them is in products.h and eigen.h.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "core/buffer.h"

namespace foldwise {

template <class T>
class View {
 public:
  View() = default;
  View(T* data, std::size_t row_count, std::size_t column_count, std::size_t stride)
      : data_(data), row_count_(row_count), column_count_(column_count), stride_(stride) {}
  View(T* data, std::size_t row_count, std::size_t column_count)
      : View(data, row_count, column_count, column_count) {}

  operator View<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data_, row_count_, column_count_, stride_};
  }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::size_t get_row_count() const { return row_count_; }
  [[nodiscard]] std::size_t get_column_count() const { return column_count_; }
  // Elements from the start of one row to the start of the next.
  [[nodiscard]] std::size_t get_stride() const { return stride_; }

  T& operator()(std::size_t row, std::size_t column) const { return data_[row * stride_ + column]; }
  [[nodiscard]] std::span<T> get_row(std::size_t index) const {
    return {data_ + index * stride_, column_count_};
  }
  [[nodiscard]] View slice_rows(std::size_t first, std::size_t count) const {
    return {data_ + first * stride_, count, column_count_, stride_};
  }
  [[nodiscard]] View slice_columns(std::size_t first, std::size_t count) const {
    return {data_ + first, row_count_, count, stride_};
  }

 private:
  T* data_ = nullptr;
  std::size_t row_count_ = 0;
  std::size_t column_count_ = 0;
  std::size_t stride_ = 0;
};

template <class T>
class BasicMatrix {
 public:
  BasicMatrix() = default;
  // Uninitialised.
  BasicMatrix(std::size_t row_count, std::size_t column_count)
      : values_(row_count * column_count), row_count_(row_count), column_count_(column_count) {}
  BasicMatrix(std::size_t row_count, std::size_t column_count, T fill_value)
      : values_(row_count * column_count, fill_value), row_count_(row_count), column_count_(column_count) {}

  [[nodiscard]] View<T> as_view() { return {values_.data(), row_count_, column_count_}; }
  [[nodiscard]] View<const T> as_view() const { return {values_.data(), row_count_, column_count_}; }
  operator View<T>() { return as_view(); }
  operator View<const T>() const { return as_view(); }

  [[nodiscard]] std::size_t get_row_count() const { return row_count_; }
  [[nodiscard]] std::size_t get_column_count() const { return column_count_; }
  [[nodiscard]] T* data() { return values_.data(); }
  [[nodiscard]] const T* data() const { return values_.data(); }
  [[nodiscard]] std::span<T> get_values() { return values_; }
  [[nodiscard]] std::span<const T> get_values() const { return values_; }

  T& operator()(std::size_t row, std::size_t column) { return values_[row * column_count_ + column]; }
  const T& operator()(std::size_t row, std::size_t column) const {
    return values_[row * column_count_ + column];
  }
  [[nodiscard]] std::span<T> get_row(std::size_t index) { return as_view().get_row(index); }
  [[nodiscard]] std::span<const T> get_row(std::size_t index) const { return as_view().get_row(index); }

 private:
  Buffer<T> values_;
  std::size_t row_count_ = 0;
  std::size_t column_count_ = 0;
};

using Matrix = BasicMatrix<double>;
using MatrixView = View<double>;
using ConstMatrixView = View<const double>;

}  // namespace foldwise
