// Decodes Parquet files with pyarrow, for a build without Arrow.
#include "io/parquet.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "binding.h"
#include "foldwise/error.h"

namespace foldwise::python {
namespace {

nb::object read_pyarrow_table(std::string_view contents, const std::string& name) {
  // A copy, because pyarrow's buffers may outlive `contents`.
  const nb::bytes file_bytes(contents.data(), contents.size());
  const nb::object file =
      nb::module_::import_("pyarrow.parquet")
          .attr("ParquetFile")(nb::module_::import_("pyarrow").attr("BufferReader")(file_bytes));
  const nb::object metadata = file.attr("metadata");
  check_parquet_size(name, std::max<std::int64_t>(nb::cast<std::int64_t>(metadata.attr("num_rows")), 0),
                     nb::cast<std::size_t>(metadata.attr("num_columns")));
  // pyarrow's own threads would ignore --threads.
  nb::object table = file.attr("read")(nb::arg("use_threads") = false);
  // The stream's reader trusts offsets and text, which here come from a file.
  table.attr("validate")(nb::arg("full") = true);
  return table;
}

void decode_with_pyarrow(std::string_view contents, const std::string& name, ArrowArrayStream& stream) {
  const nb::gil_scoped_acquire acquire;
  try {
    const auto capsule =
        nb::cast<nb::capsule>(read_pyarrow_table(contents, name).attr("__arrow_c_stream__")());
    // The capsule's destructor skips a stream whose `release` is null.
    stream = std::exchange(*static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream")), {});
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    if (error.matches(PyExc_MemoryError)) throw std::bad_alloc();
    const std::string cause = nb::str(error.value()).c_str();
    if (error.matches(PyExc_ImportError)) {
      throw InputError(fmt::format(
          "{} is a Parquet file, and reading it needs pyarrow ({}). Run: pip install pyarrow", name, cause));
    }
    throw InputError(fmt::format("cannot read {} as Parquet: {}", name, cause.substr(0, cause.find('\n'))));
  }
}

}  // namespace

void register_parquet_decoder() { set_fallback_parquet_decoder(decode_with_pyarrow); }

}  // namespace foldwise::python
