// The module foldwise._engine: bindings for the engine's types and functions, with no statistics of its own.
// Long-running calls release the GIL. foldwise/_engine.pyi declares the Python interface.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <memory>
#include <vector>

#include "api/extension_hooks.h"
#include "core/parallel.h"
#include "foldwise/options.h"

namespace foldwise::python {

namespace nb = nanobind;

// One call's options and progress.
struct RunContext {
  std::shared_ptr<ExtensionHooks> hooks = std::make_shared<ExtensionHooks>();
  Options options{.hooks = hooks};
  mutable Progress progress;
  // The checkpoint file, or empty, and all the arguments that can change the result.
  std::string checkpoint_path;
  std::vector<std::string> arguments;
  // Whether numeric columns are scanned for infinite values as they are added to a table. Prediction finds
  // them as it reads the rows, which saves a pass over the memory.
  bool scans_added_columns = true;

  // Runs `work` on the options' threads, without the GIL.
  void run_without_gil(FunctionRef<void()> work) const {
    const nb::gil_scoped_release release;
    run_with_threads(options.threads, work);
  }
};

// The parameters of a candidate, as a Python dict.
using NamedValues = std::map<std::string, ParameterValue>;

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class T>
using RowMajor = nb::ndarray<const T, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

template <class T>
std::vector<T> to_vector(const Vector<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class T>
nb::capsule make_capsule(T* owned) {
  return {owned, [](void* pointer) noexcept { delete static_cast<T*>(pointer); }};
}

// A NumPy array that takes ownership of `values`: 1-D, or 2-D with `row_count` rows.
template <class T>
nb::object to_array(std::vector<T> values, std::optional<std::size_t> row_count = std::nullopt) {
  auto* const owned = new std::vector<T>(std::move(values));
  using Array = nb::ndarray<nb::numpy, T>;
  if (!row_count) return Array(owned->data(), {owned->size()}, make_capsule(owned)).cast();
  return Array(owned->data(), {*row_count, *row_count > 0 ? owned->size() / *row_count : 0},
               make_capsule(owned))
      .cast();
}

template <class T>
nb::object to_array(std::span<const T> values) {
  return to_array(std::vector<T>(values.begin(), values.end()));
}

// A read-only NumPy view of `values`, which `owner` keeps alive.
template <class T>
nb::object to_view(View<const T> values, const std::shared_ptr<const void>& owner) {
  return nb::ndarray<nb::numpy, const T>(values.data(), {values.get_row_count(), values.get_column_count()},
                                         make_capsule(new std::shared_ptr<const void>(owner)),
                                         {static_cast<std::int64_t>(values.get_stride()), 1})
      .cast();
}

void bind_tables(nb::module_& module);
void bind_datasets(nb::module_& module);
void bind_sweeps(nb::module_& module);
void bind_models(nb::module_& module);
void bind_results(nb::module_& module);
void bind_refit(nb::module_& module);

// Has the engine decode Parquet files with pyarrow, which is imported when the first one is read.
void register_parquet_decoder();

// The columns and rows that a study uses, so that an external estimator can receive the original data.
void bind_selection(nb::module_& module);

}  // namespace foldwise::python
