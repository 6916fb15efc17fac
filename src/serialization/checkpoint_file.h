// The checkpoint file of --resume: append-only, with one checksummed frame for each finished batch. However a
// run ends, the file holds complete frames and at most one truncated frame, which the next run drops.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "foldwise/table.h"
#include "io/bytes.h"
#include "model_selection/checkpoint_store.h"
#include "serialization/file_descriptor.h"

namespace foldwise {

class CheckpointFile final : public CheckpointStore {
 public:
  // Opens or creates the checkpoint file of a run on `table`. `settings` are all options that can change the
  // result, in command-line form. Throws InputError, and leaves the file unchanged, if it is not a checkpoint
  // file, belongs to another run, or is locked.
  CheckpointFile(std::string path, const Table& table, std::span<const std::string> settings);

  [[nodiscard]] std::optional<Record> lookup(const Fingerprint& key) override;
  // Throws if the batch cannot be written.
  void insert(const Fingerprint& key, const Record& batch_result) override;

  // How many batches did not have to be run again.
  [[nodiscard]] std::size_t get_hit_count() const { return hit_count_; }

 private:
  // Returns the length in bytes of the file's valid prefix.
  std::size_t read_batches(const Record& identity);

  std::string path_;
  FileDescriptor file_;
  // The file's contents when it was opened, and the batches in it by key.
  Bytes initial_contents_;
  std::unordered_map<std::string_view, std::string_view> batches_;
  std::atomic<std::size_t> hit_count_ = 0;

  std::mutex mutex_;
  // Written with the first batch, so a run that fails on an invalid flag does not bind the file to its
  // settings.
  std::string pending_header_;
  std::chrono::steady_clock::time_point last_flush_ = std::chrono::steady_clock::now();
};

}  // namespace foldwise
