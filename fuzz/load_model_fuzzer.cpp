// Any model file is either rejected with an InputError, or gives a model that can predict, describe itself,
// check for drift and be saved again. Inputs are model files, whose header line and checksum are recomputed.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <tuple>

#include "foldwise/table.h"
#include "io/conform.h"
#include "learners/registry.h"
#include "serialization/framing.h"
#include "serialization/model_file.h"
#include "serialization/record_encoding.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace foldwise {
namespace {

std::string make_model_file(std::string_view payload) {
  std::string contents = "foldwise model 2\n";
  append_frame(contents, payload);
  return contents;
}

std::string_view get_payload(const std::uint8_t* data, std::size_t size) {
  return std::string_view(reinterpret_cast<const char*>(data), size)
      .substr(std::min(size, make_model_file("").size()));
}

// With missing and extreme numbers, and with first, missing and unknown levels.
Dataset make_fuzz_dataset(const Schema& schema) {
  constexpr std::size_t row_count = 6;
  const std::array<double, row_count> values = {0, 1.5, -2, 40, missing, 1e300};
  const auto get_code = [](const CategoricalFeature& category, std::size_t row) {
    return static_cast<std::int32_t>((category.get_code_count() * row_count + row - 2) %
                                     category.get_code_count());
  };
  Matrix numbers(row_count, schema.numeric_features.size());
  BasicMatrix<std::int32_t> codes(row_count, schema.categorical_features.size());
  std::vector<double> times;
  std::vector<std::int32_t> series;
  for (std::size_t row = 0; row < row_count; ++row) {
    for (std::size_t i = 0; i < numbers.get_column_count(); ++i)
      numbers(row, i) = values[row < 4 ? (row + i) % 4 : row];
    for (std::size_t i = 0; i < codes.get_column_count(); ++i)
      codes(row, i) = get_code(schema.categorical_features[i], row);
    if (schema.time.empty()) continue;
    times.push_back(20.0 * row);
    series.push_back(schema.series.name.empty() ? 0 : get_code(schema.series, row));
  }
  return {schema,
          Inputs::from_matrices(std::move(numbers), std::move(codes), std::move(times), std::move(series)),
          std::vector(row_count, 0.0)};
}

// Reads a row of each kind of field with the stored formats.
void read_new_rows(const std::shared_ptr<const TableFormat>& format) {
  std::vector<std::string> names;
  std::string header;
  for (const ColumnFormat& column : format->columns) {
    names.push_back(column.name);
    header += column.name + '\t';
  }
  for (const char* field : {"1", "2,500", "25%", "03/04/2021", "2021-03-28T02:30:00+02:00", "12:30", "red"}) {
    std::string contents = header + "last\n";
    for (std::size_t index = 0; index < names.size(); ++index) contents += std::string(field) + '\t';
    try {
      std::vector<std::string> notes;
      std::ignore = conform_table(parse_table(contents + "0\n", "new", {.training_format = format}), *format,
                                  names, UnseenColumns::reject, notes);
    } catch (const InputError&) {
      continue;
    }
  }
}

void exercise_model(const SavedModel& saved) {
  const FittedModel& fitted = saved.fitted;
  const Dataset data = make_fuzz_dataset(fitted.schema);
  std::ignore = predict_rows(*fitted.model, data.inputs, make_indices(data.get_row_count()),
                             fitted.schema.get_output_count());
  std::ignore = fitted.model->describe(fitted.schema);
  std::ignore = check_drift(saved.profile, data);
  std::ignore = encode_model(saved);
  if (fitted.table_format) read_new_rows(fitted.table_format);
}

// Mutates one field and keeps the encoding valid, which a byte-level mutation seldom does.
class FieldMutator {
 public:
  explicit FieldMutator(unsigned seed) : random_(seed) {}

  void mutate_value(Record& record) {
    if (record.get_fields().empty()) return;
    const bool is_model_field = record.has_field("model") && draw_index(2) > 0;
    auto [name, field] =
        is_model_field ? *record.get_fields().find("model")
                       : *std::next(record.get_fields().begin(), draw_index(record.get_fields().size()));
    std::visit([&](auto& items) { mutate_list(items); }, field);
    record.set(name, std::move(field));
  }

 private:
  std::size_t draw_index(std::size_t bound) { return random_() % bound; }

  template <class Item>
  void mutate_list(std::vector<Item>& items) {
    if (items.empty()) {
      items.emplace_back();
    } else if (draw_index(8) == 0) {
      const Item filler = items.back();
      items.resize(draw_index(items.size() + 2), filler);
    } else {
      mutate_value(items[draw_index(items.size())]);
    }
  }

  void mutate_value(double& number) {
    const std::array choices = {0.0,    1.0,    -1.0,     number + 1, number - 1, 2 * number,
                                0.5,    255.0,  65536.,   0x1p31 - 2, 1e18,       1e308,
                                -1e308, 1e-320, HUGE_VAL, missing};
    number = choices[draw_index(choices.size())];
  }

  void mutate_value(std::string& text) {
    const Learners& learners = get_built_in_learners();
    const std::array<std::string, 5> choices = {"", "log", "calibrated", "linear",
                                                learners[draw_index(learners.size())]->get_info().name};
    text = choices[draw_index(choices.size())];
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace foldwise

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  using namespace foldwise;
  if (seed % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  try {
    Record record = decode_record(get_payload(data, size));
    FieldMutator(seed).mutate_value(record);
    const std::string mutated = make_model_file(encode_record(record));
    size = std::min(mutated.size(), max_size);
    std::memcpy(data, mutated.data(), size);
    return size;
  } catch (const InputError&) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace foldwise;
  SavedModel saved;
  try {
    saved = decode_model(make_model_file(get_payload(data, size)), "fuzz");
  } catch (const InputError&) {
    return 0;
  }
  exercise_model(saved);
  return 0;
}
