// A learner's parameters, declared once. Parsing, validation, searches and the reference docs read them.
#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "foldwise/types.h"

namespace foldwise {

[[nodiscard]] std::string to_string(const ParameterValue& value);

enum class NumberKind { none, integer, real };

// The direction in which the model gets simpler. The keyword "none" (no limit) is the most complex value.
enum class SimplerDirection { neither, lower, higher };

struct Parameter {
  std::string name;
  std::string help;
  // scikit-learn's default.
  ParameterValue default_value;
  NumberKind number_kind = NumberKind::none;
  double min_value = 0;
  double max_value = std::numeric_limits<double>::infinity();
  // Whether `min_value` itself is invalid, as zero is for C.
  bool is_min_exclusive = false;
  std::vector<std::string> keywords;
  SimplerDirection simpler_direction = SimplerDirection::neither;
  // Whether a checkpoint's key omits the default value. Set it on a parameter that is added to a released
  // learner, so that existing checkpoints stay valid.
  bool is_keyed_only_if_set = false;

  [[nodiscard]] bool accepts_value(const ParameterValue& value) const;
  // "a whole number from 1, or none".
  [[nodiscard]] std::string describe_valid_values() const;
};

// One candidate: a value for every declared parameter, in the declared order.
class Params {
 public:
  using Entry = std::pair<std::string, ParameterValue>;

  Params() = default;
  // Sets every parameter to its default value.
  explicit Params(std::span<const Parameter> parameters);

  [[nodiscard]] Params with_value(std::string_view name, ParameterValue value) const;
  [[nodiscard]] const ParameterValue& at(std::string_view name) const;
  [[nodiscard]] double get_number(std::string_view name) const { return std::get<double>(at(name)); }
  // Returns no_limit for a keyword ("none").
  [[nodiscard]] std::size_t get_count(std::string_view name) const;
  [[nodiscard]] bool has_keyword(std::string_view name, std::string_view keyword) const;
  [[nodiscard]] std::span<const Entry> get_entries() const { return entries_; }

  friend bool operator==(const Params&, const Params&) = default;

 private:
  std::vector<Entry> entries_;
};

inline constexpr std::size_t max_candidates = 100'000;
inline constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

[[nodiscard]] std::vector<Params> expand_grid(std::span<const Parameter> parameters,
                                              const ParameterGrid& grid);

// `count` values from `first` to `last`, evenly spaced on a log scale.
[[nodiscard]] std::vector<ParameterValue> make_log_spaced_values(double first, double last,
                                                                 std::size_t count);
// first, first + 1, ..., last.
[[nodiscard]] std::vector<ParameterValue> make_integer_range(std::size_t first, std::size_t last);

// Compares `a` and `b` on the first parameter that differs and has a `simpler_direction`.
[[nodiscard]] bool is_simpler(std::span<const Parameter> parameters, const Params& a, const Params& b);

// Groups the indices of candidates that differ only in `ignored_names`, in order of first appearance. A sweep
// can evaluate each group from one fit or one regularization path.
[[nodiscard]] std::vector<std::vector<std::size_t>> group_candidates_ignoring(
    std::span<const Params> candidates, std::initializer_list<std::string_view> ignored_names);

}  // namespace foldwise
