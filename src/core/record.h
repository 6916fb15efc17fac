// Named numbers, texts and child records: what a model or a checkpoint file stores, with no file format
// attached.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/matrix.h"

namespace foldwise {

// A record may come from a damaged file, so every getter checks, and throws InputError.
class Record {
 public:
  using Field = std::variant<std::vector<double>, std::vector<std::string>, std::vector<Record>>;
  using Fields = std::map<std::string, Field, std::less<>>;

  Record& set(std::string_view name, Field field);
  Record& set(std::string_view name, double number);
  Record& set(std::string_view name, std::string_view text);
  Record& set(std::string_view name, Record child);
  Record& set(std::string_view name, ConstMatrixView matrix);
  // Any range of integers or floats.
  template <class Values>
  Record& set_numbers(std::string_view name, const Values& values) {
    return set(name, Field(std::vector<double>(values.begin(), values.end())));
  }

  [[nodiscard]] bool has_field(std::string_view name) const { return fields_.contains(name); }
  [[nodiscard]] double get_number(std::string_view name) const;
  // An integer in [0, bound).
  [[nodiscard]] std::size_t get_index(std::string_view name, std::size_t bound) const;
  [[nodiscard]] const std::string& get_text(std::string_view name) const;
  [[nodiscard]] const Record& get_child(std::string_view name) const;
  [[nodiscard]] const std::vector<double>& get_numbers(std::string_view name) const;
  [[nodiscard]] const std::vector<double>& get_numbers(std::string_view name, std::size_t count) const;
  // Integers in [min_value, bound).
  [[nodiscard]] std::vector<int> get_integers(std::string_view name, int min_value, std::size_t bound) const;
  [[nodiscard]] Matrix get_matrix(std::string_view name, std::size_t row_count,
                                  std::size_t column_count) const;
  [[nodiscard]] const std::vector<std::string>& get_texts(std::string_view name) const;
  [[nodiscard]] const std::vector<Record>& get_children(std::string_view name) const;
  [[nodiscard]] const Fields& get_fields() const { return fields_; }

  // Throws InputError naming the field unless `is_valid`. For consistency checks across fields.
  static void require_valid_field(bool is_valid, std::string_view name);

 private:
  template <class T>
  const std::vector<T>& get_list(std::string_view name) const;
  template <class T>
  const T& get_scalar(std::string_view name) const;

  Fields fields_;
};

}  // namespace foldwise
