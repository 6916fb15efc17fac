#include "core/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "foldwise/error.h"

namespace foldwise {
namespace {

bool is_integer_in_range(double value, double min_value, std::size_t bound) {
  return value >= min_value && value < static_cast<double>(bound) && value == std::floor(value);
}

}  // namespace

void Record::require_valid_field(bool is_valid, std::string_view name) {
  if (!is_valid) throw InputError(fmt::format("its \"{}\" is missing or damaged", name));
}

template <class T>
const std::vector<T>& Record::get_list(std::string_view name) const {
  const auto found = fields_.find(name);
  require_valid_field(found != fields_.end() && std::holds_alternative<std::vector<T>>(found->second), name);
  return std::get<std::vector<T>>(found->second);
}

template <class T>
const T& Record::get_scalar(std::string_view name) const {
  const std::vector<T>& values = get_list<T>(name);
  require_valid_field(values.size() == 1, name);
  return values.front();
}

Record& Record::set(std::string_view name, Field field) {
  fields_.insert_or_assign(std::string(name), std::move(field));
  return *this;
}

Record& Record::set(std::string_view name, double number) { return set(name, Field(std::vector{number})); }

Record& Record::set(std::string_view name, std::string_view text) {
  return set(name, Field(std::vector{std::string(text)}));
}

Record& Record::set(std::string_view name, Record child) {
  std::vector<Record> children;
  children.push_back(std::move(child));
  return set(name, Field(std::move(children)));
}

Record& Record::set(std::string_view name, ConstMatrixView matrix) {
  std::vector<double> values;
  values.reserve(matrix.get_row_count() * matrix.get_column_count());
  for (std::size_t row = 0; row < matrix.get_row_count(); ++row) {
    values.insert(values.end(), matrix.get_row(row).begin(), matrix.get_row(row).end());
  }
  return set(name, Field(std::move(values)));
}

double Record::get_number(std::string_view name) const { return get_scalar<double>(name); }

std::size_t Record::get_index(std::string_view name, std::size_t bound) const {
  const double value = get_number(name);
  require_valid_field(is_integer_in_range(value, 0, bound), name);
  return static_cast<std::size_t>(value);
}

const std::string& Record::get_text(std::string_view name) const { return get_scalar<std::string>(name); }

const Record& Record::get_child(std::string_view name) const { return get_scalar<Record>(name); }

const std::vector<double>& Record::get_numbers(std::string_view name) const { return get_list<double>(name); }

const std::vector<double>& Record::get_numbers(std::string_view name, std::size_t count) const {
  const std::vector<double>& values = get_numbers(name);
  require_valid_field(values.size() == count, name);
  return values;
}

std::vector<int> Record::get_integers(std::string_view name, int min_value, std::size_t bound) const {
  const std::vector<double>& values = get_numbers(name);
  require_valid_field(
      std::ranges::all_of(values, [&](double value) { return is_integer_in_range(value, min_value, bound); }),
      name);
  return {values.begin(), values.end()};
}

Matrix Record::get_matrix(std::string_view name, std::size_t row_count, std::size_t column_count) const {
  const std::vector<double>& values = get_numbers(name);
  require_valid_field(column_count == 0
                          ? values.empty()
                          : values.size() % column_count == 0 && values.size() / column_count == row_count,
                      name);
  Matrix matrix(row_count, column_count);
  std::ranges::copy(values, matrix.data());
  return matrix;
}

const std::vector<std::string>& Record::get_texts(std::string_view name) const {
  return get_list<std::string>(name);
}

const std::vector<Record>& Record::get_children(std::string_view name) const {
  return get_list<Record>(name);
}

}  // namespace foldwise
