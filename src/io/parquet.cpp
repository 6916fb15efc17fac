#include "io/parquet.h"

#include <fmt/core.h>

#ifdef FOLDWISE_PARQUET
#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#endif

#include "foldwise/error.h"
#include "io/arrow_stream.h"
#include "io/limits.h"

namespace foldwise {
namespace {

ParquetDecoder fallback_parquet_decoder = nullptr;

#ifdef FOLDWISE_PARQUET

arrow::Status export_table(std::string_view contents, const std::string& name, ArrowArrayStream& stream) {
  const auto input = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(contents));
  ARROW_ASSIGN_OR_RAISE(const auto file, parquet::arrow::OpenFile(input, arrow::default_memory_pool()));
  const auto metadata = file->parquet_reader()->metadata();
  check_parquet_size(name, metadata->num_rows(), metadata->num_columns());
  file->set_batch_size(std::max<std::int64_t>(metadata->num_rows(), 1));
  ARROW_ASSIGN_OR_RAISE(const auto batches, file->GetRecordBatchReader());
  ARROW_ASSIGN_OR_RAISE(const auto table, batches->ToTable());
  // The stream's reader trusts offsets and text, which here come from a file.
  ARROW_RETURN_NOT_OK(table->ValidateFull());
  return arrow::ExportRecordBatchReader(std::make_shared<arrow::TableBatchReader>(table), &stream);
}

void decode_parquet(std::string_view contents, const std::string& name, ArrowArrayStream& stream) {
  const arrow::Status status = export_table(contents, name, stream);
  if (!status.ok()) throw InputError(fmt::format("cannot read {} as Parquet: {}", name, status.message()));
}

#else

void decode_parquet(std::string_view contents, const std::string& name, ArrowArrayStream& stream) {
  if (fallback_parquet_decoder != nullptr) return fallback_parquet_decoder(contents, name, stream);
  throw InputError(fmt::format(
      "{} is a Parquet file, and this foldwise was built without Arrow. Use the Python package's foldwise "
      "command, with pyarrow installed; build in the conda-forge environment (environment.yml); or save the "
      "table as CSV.",
      name));
}

#endif

}  // namespace

void set_fallback_parquet_decoder(ParquetDecoder decoder) { fallback_parquet_decoder = decoder; }

void check_parquet_size(const std::string& name, std::size_t row_count, std::size_t column_count) {
  check_table_size(name, row_count, column_count);
  check_read_memory(name, 8.0 * row_count * column_count);
}

Table read_parquet(std::string_view contents, const std::string& name, const ReadOptions& options) {
  ArrowArrayStream stream = {};
  decode_parquet(contents, name, stream);
  Table table = read_arrow_stream(stream, name, options, "Parquet");
  if (table.get_row_count() == 0) throw InputError(fmt::format("{} has no rows.", name));
  return table;
}

}  // namespace foldwise
