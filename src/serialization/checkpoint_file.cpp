#include "serialization/checkpoint_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "foldwise/error.h"
#include "foldwise/version.h"
#include "serialization/framing.h"
#include "serialization/record_encoding.h"

namespace foldwise {
namespace {

constexpr FileFormat checkpoint_format{.kind = "journal", .version = 1, .flag = "--resume"};

// Hashes the parsed values, so that the input file may be moved, compressed or saved in another format.
Fingerprint compute_table_fingerprint(const Table& table) {
  Fingerprint fingerprint;
  for (const Column& column : table.columns) {
    fingerprint.add(column.name).add(static_cast<std::uint64_t>(column.kind)).add_values(column.codes);
    for (const std::string& level : column.levels) fingerprint.add(level);
    std::vector<double> numbers(column.numbers.count);
    for (std::size_t row = 0; row < numbers.size(); ++row) numbers[row] = column.numbers[row];
    fingerprint.add_values(numbers);
    if (const SparseMatrix* matrix = column.sparse_values.get())
      fingerprint.add_values(matrix->row_starts)
          .add_values(matrix->column_indices)
          .add_values(matrix->values);
  }
  return fingerprint;
}

Record make_run_identity(const Table& table, std::span<const std::string> settings) {
  const Fingerprint table_fingerprint = compute_table_fingerprint(table);
  Record identity;
  identity.set("written_by", version())
      .set_numbers("table", std::vector<unsigned char>(table_fingerprint.get_bytes().begin(),
                                                       table_fingerprint.get_bytes().end()))
      .set("settings", std::vector(settings.begin(), settings.end()));
  return identity;
}

// Completes "... is the journal of", or is empty for the same run.
std::string describe_run_mismatch(const Record& stored, const Record& current) {
  if (stored.get_texts("settings") != current.get_texts("settings")) {
    std::string command;
    for (const std::string& setting : stored.get_texts("settings")) command += " " + setting;
    return "a run with other options:" + command;
  }
  return stored.get_numbers("table") != current.get_numbers("table") ? "a run on other data" : "";
}

FileDescriptor open_checkpoint_file(const std::string& path) {
  try {
    if (path == "-" || std::filesystem::is_other(std::filesystem::status(path)))
      throw InputError(fmt::format("--resume needs an ordinary file, which {} is not.", path));
    return {path, O_RDWR | O_CREAT | O_APPEND};
  } catch (const std::system_error& error) {
    throw InputError(format_write_error(path, error));
  }
}

}  // namespace

CheckpointFile::CheckpointFile(std::string path, const Table& table, std::span<const std::string> settings)
    : path_(std::move(path)), file_(open_checkpoint_file(path_)) {
  if (::flock(file_.get_fd(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError(fmt::format("{} is in use by another run. Wait for it, or name another file.", path_));
  initial_contents_ = load_bytes(path_, path_);
  const Record identity = make_run_identity(table, settings);
  std::string header = checkpoint_format.format_header_line();
  append_frame(header, encode_record(identity));

  const bool is_new_file =
      initial_contents_.view.size() < header.size() && header.starts_with(initial_contents_.view);
  const std::size_t valid_bytes = is_new_file ? 0 : read_batches(identity);
  if (is_new_file) pending_header_ = std::move(header);
  if (::ftruncate(file_.get_fd(), static_cast<off_t>(valid_bytes)) != 0)
    throw InputError(format_write_error(path_, {errno, std::generic_category()}));
}

std::size_t CheckpointFile::read_batches(const Record& identity) {
  std::string_view remaining = checkpoint_format.parse_body(initial_contents_.view, path_);
  std::string mismatch;
  try {
    mismatch = describe_run_mismatch(decode_record(consume_frame(remaining).value_or("")), identity);
  } catch (const InputError&) {
    throw InputError(fmt::format("{} is damaged. Remove it, or name another file, to start again.", path_));
  }
  if (!mismatch.empty()) {
    throw InputError(
        fmt::format("{} is the journal of {}. Repeat that run, or name another file.", path_, mismatch));
  }
  const std::size_t key_size = Fingerprint().get_bytes().size();
  while (const std::optional<std::string_view> frame = consume_frame(remaining)) {
    if (frame->size() > key_size) batches_.emplace(frame->substr(0, key_size), frame->substr(key_size));
  }
  return initial_contents_.view.size() - remaining.size();
}

std::optional<Record> CheckpointFile::lookup(const Fingerprint& key) {
  const auto found = batches_.find(key.get_bytes());
  if (found == batches_.end()) return std::nullopt;
  ++hit_count_;
  Record batch_result = decode_record(found->second);
  initial_contents_.release_pages(found->second);
  return batch_result;
}

void CheckpointFile::insert(const Fingerprint& key, const Record& batch_result) {
  const std::string payload = std::string(key.get_bytes()) + encode_record(batch_result);
  const std::scoped_lock lock(mutex_);
  std::string appended_bytes = std::exchange(pending_header_, {});
  append_frame(appended_bytes, payload);
  try {
    write_all(file_.get_fd(), appended_bytes);
    // Written data survives a process crash. Only power loss needs fsync, which is too slow to call after
    // each of many short batches.
    const auto now = std::chrono::steady_clock::now();
    if (now - last_flush_ < std::chrono::seconds(1)) return;
    file_.sync_to_disk();
    last_flush_ = now;
  } catch (const std::system_error& error) {
    throw std::runtime_error(format_write_error(path_, error));
  }
}

}  // namespace foldwise
