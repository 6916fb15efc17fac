// Synthetic data from a known distribution, so that a model's true score can be measured.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/random.h"
#include "core/rows.h"
#include "foldwise/table.h"

namespace foldwise::simulation {

using Values = std::vector<double>;

// A table under construction. Its target is "y".
struct SyntheticData {
  std::vector<Values> features;
  Values target;
  // Each row's group and level of the categorical feature. Empty if the generator has none.
  Values groups;
  Values levels;

  [[nodiscard]] Table to_table() const {
    Table table;
    for (const Values& feature : features)
      table.columns.push_back(Column::from_numbers("x" + std::to_string(table.columns.size()), feature));
    if (!levels.empty()) table.columns.push_back(Column::from_numbers("region", levels).as_category());
    table.columns.push_back(Column::from_numbers("y", target));
    return table;
  }
};

inline Values draw_normals(std::size_t count, Random& random) {
  Values values(count);
  for (double& value : values) value = random.draw_normal();
  return values;
}

// first, first + 1, ..., each `repeats` times.
inline Values make_sequence(std::size_t count, double first, std::size_t repeats = 1) {
  Values values(count);
  for (std::size_t row = 0; row < count; ++row) values[row] = first + std::floor(1.0 * row / repeats);
  return values;
}

inline Column make_date_column(std::span<const double> days) {
  return Column::from_numbers("date", days, ColumnKind::date);
}

// The same columns, with these rows.
inline Table select_table_rows(Table table, Rows rows) {
  for (Column& column : table.columns) {
    if (column.kind == ColumnKind::category) {
      column.codes = gather_elements(column.codes, rows);
    } else {
      column = Column::from_numbers(column.name, gather_elements(column.numbers, rows), column.kind);
    }
  }
  return table;
}

// Features are standard normal. The target is a signal plus noise of variance 1, or the class that it falls
// in.
struct DataGenerator {
  std::size_t feature_count = 5;
  // The signal's standard deviation. Feature j has a weight proportional to 1 / (j + 1)^decay.
  double signal = 1;
  double decay = 0.5;
  bool is_nonlinear = false;
  // Zero for a numeric target. Class thresholds start at `first_threshold` and are 1 apart.
  std::size_t class_count = 0;
  double first_threshold = 0;
  // Noise is Student's t with 3 degrees of freedom, which has a variance but no fourth moment.
  bool has_heavy_tails = false;
  // The level count of a categorical feature that shifts the target and the first feature.
  std::size_t level_count = 0;
  // Rows per group, and the fractions of noise and feature variance that the rows of a group share.
  std::size_t group_size = 0;
  double shared_noise = 0;
  double shared_features = 0;
  // The correlation of each row's noise and features with the previous row's.
  double autocorrelation = 0;
  // Added to a numeric target, so that relative-error metrics are defined.
  double offset = 0;

  [[nodiscard]] SyntheticData draw_data(std::size_t rows, Random& random) const {
    SyntheticData synthetic{.target = draw_series(rows, shared_noise, random)};
    if (has_heavy_tails) {
      for (double& noise : synthetic.target)
        noise /= std::hypot(random.draw_normal(), random.draw_normal(), random.draw_normal());
    }
    return add_signal(std::move(synthetic), random);
  }

  // Draws independent rows whose noise has exactly unit variance, for measuring a model's true score.
  [[nodiscard]] SyntheticData draw_population(std::size_t rows, Random& random) const {
    DataGenerator independent = *this;
    independent.group_size = 0;
    independent.autocorrelation = 0;
    SyntheticData synthetic{.target = draw_normals(rows, random)};
    double sum_of_squares = 0;
    for (const double noise : synthetic.target) sum_of_squares += noise * noise;
    for (double& noise : synthetic.target) noise /= std::sqrt(sum_of_squares / rows);
    return independent.add_signal(std::move(synthetic), random);
  }

 private:
  [[nodiscard]] Values draw_series(std::size_t rows, double shared_fraction, Random& random) const {
    Values values = draw_normals(rows, random);
    for (std::size_t row = 1; row < rows; ++row)
      values[row] =
          autocorrelation * values[row - 1] + std::sqrt(1 - autocorrelation * autocorrelation) * values[row];
    double group_effect = 0;
    for (std::size_t row = 0; group_size > 0 && row < rows; ++row) {
      if (row % group_size == 0) group_effect = random.draw_normal();
      values[row] = std::sqrt(shared_fraction) * group_effect + std::sqrt(1 - shared_fraction) * values[row];
    }
    return values;
  }

  void add_category(SyntheticData& synthetic, Random& random) const {
    Random effect_random(0, "effects of levels");
    const Values effects = draw_normals(level_count, effect_random);
    const Values shifts = draw_normals(level_count, effect_random);
    for (std::size_t row = 0; row < synthetic.target.size(); ++row) {
      const std::size_t level = random.draw_below(level_count);
      synthetic.levels.push_back(level);
      synthetic.target[row] += effects[level];
      synthetic.features[0][row] += 0.5 * shifts[level];
    }
  }

  [[nodiscard]] SyntheticData add_signal(SyntheticData synthetic, Random& random) const {
    const std::size_t rows = synthetic.target.size();
    double squared_weights = 0;
    for (std::size_t index = 0; index < feature_count; ++index)
      squared_weights += std::pow(index + 1, -2 * decay);
    for (std::size_t index = 0; index < feature_count; ++index) {
      const double weight = signal * std::pow(index + 1, -decay) / std::sqrt(squared_weights);
      const Values& feature = synthetic.features.emplace_back(draw_series(rows, shared_features, random));
      for (std::size_t row = 0; row < rows; ++row)
        synthetic.target[row] +=
            weight *
            (is_nonlinear && index % 2 == 0 ? std::sqrt(2) * std::cos(2 * feature[row]) : feature[row]);
    }
    if (level_count > 0) add_category(synthetic, random);
    if (group_size > 0) synthetic.groups = make_sequence(rows, 1, group_size);
    for (double& value : synthetic.target) value += offset;
    if (class_count > 0) {
      for (double& value : synthetic.target)
        value = std::clamp(std::ceil(value - first_threshold), 0.0, class_count - 1.0);
    }
    return synthetic;
  }
};

}  // namespace foldwise::simulation
