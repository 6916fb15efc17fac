// Value types that the public interface and the engine have in common.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace foldwise {

using Row = std::uint32_t;
using Rows = std::span<const Row>;

enum class Task { regression, classification };

// How much a `compare` without named models tries.
enum class Preset { fast, balanced, best };

enum class Scaling { standard, none };

// The cost of each type of error in binary classification.
struct MisclassificationCosts {
  double false_negative = 1;
  double false_positive = 1;

  // Above this probability, a positive prediction has a lower expected cost than a negative one.
  [[nodiscard]] double compute_optimal_threshold() const {
    return false_positive / (false_positive + false_negative);
  }
};

struct Interval {
  double low = 0;
  double high = 0;

  [[nodiscard]] bool contains(double value) const { return low <= value && value <= high; }
};

// A number, or one of a parameter's keywords, such as "rbf", "scale" or "none".
using ParameterValue = std::variant<double, std::string>;

struct GridAxis {
  std::string name;
  std::vector<ParameterValue> values;
};

// Its candidates are the Cartesian product of its axes, the last varying fastest.
using ParameterGrid = std::vector<GridAxis>;

}  // namespace foldwise
