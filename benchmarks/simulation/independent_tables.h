// Tables with independent rows and no leakage, on which the checks must report no fault.
#pragma once

#include "core/sorting.h"
#include "data_generator.h"
#include "io/dates.h"

namespace foldwise::simulation {

inline double draw_uniform(double low, double high, Random& random) {
  return low + (high - low) * random.draw_uniform();
}

template <class T>
T draw_choice(std::initializer_list<T> choices, Random& random) {
  return choices.begin()[random.draw_below(choices.size())];
}

inline bool draw_one_in_n(std::size_t outcome_count, Random& random) {
  return random.draw_below(outcome_count) == 0;
}

inline std::vector<Row> draw_row_permutation(std::size_t count, Random& random) {
  std::vector<Row> order = make_indices(count);
  random.shuffle(order);
  return order;
}

// With probability 1/2, makes `feature` integer, binary, skewed or partly missing.
inline void transform_feature_randomly(Values& feature, Random& random) {
  const std::size_t transform_index = random.draw_below(8);
  for (double& value : feature) {
    if (transform_index == 0) value = std::round(40 + 8 * value);
    if (transform_index == 1) value = value > 0.5 ? 1 : 0;
    if (transform_index == 2) value = std::floor(std::exp(1 + value));
    if (transform_index == 3 && draw_one_in_n(10, random)) value = missing;
  }
}

// Independent rows with common causes of false positives: dates, uninformative IDs, strongly predictive
// categories, row numbers and sorted rows.
inline Table make_unstructured_table(std::uint64_t seed) {
  Random random(seed, "independent table");
  const auto rows = static_cast<std::size_t>(40 * std::pow(100, random.draw_uniform()));
  const DataGenerator generator{
      .feature_count = draw_choice<std::size_t>({1, 2, 3, 5, 8, 15, 30, 100}, random),
      .signal = draw_choice({0.0, 0.5, 1.0, 2.0, 4.0}, random),
      .is_nonlinear = draw_one_in_n(3, random),
      .class_count = draw_choice<std::size_t>({0, 0, 0, 2, 2, 4}, random),
      .first_threshold = draw_choice({-1.0, 0.0, 1.0}, random),
      .has_heavy_tails = draw_one_in_n(4, random),
      .level_count = draw_choice<std::size_t>({0, 0, 3, 12, 25, 60}, random)};
  SyntheticData synthetic = generator.draw_data(rows, random);
  for (Values& feature : synthetic.features) transform_feature_randomly(feature, random);
  Table table = synthetic.to_table();
  if (!draw_one_in_n(3, random))
    table.columns.push_back(
        make_date_column(make_sequence(rows, 18000, draw_choice<std::size_t>({1, 1, 4, 20}, random))));
  if (draw_one_in_n(3, random))
    table.columns.push_back(Column::from_numbers(
        "user_id", make_sequence(rows, 1, draw_choice<std::size_t>({2, 5, 20}, random))));
  if (draw_one_in_n(4, random)) {
    table = select_table_rows(table, argsort(synthetic.target));
  } else if (draw_one_in_n(2, random)) {
    table = select_table_rows(table, draw_row_permutation(rows, random));
  }
  if (draw_one_in_n(3, random)) table.columns.push_back(Column::from_numbers("row", make_sequence(rows, 1)));
  return table;
}

inline void round_to_step(Values& values, double step) {
  for (double& value : values) value = std::round(value / step) * step;
}

inline void add_date_components(const Values& days, Table& table) {
  for (const auto& [name, member] :
       {std::pair{"year", &CalendarDay::year}, {"month", &CalendarDay::month}, {"day", &CalendarDay::day}}) {
    Values values = days;
    for (double& value : values) value = to_calendar_day(value).*member;
    table.columns.push_back(Column::from_numbers(name, values));
  }
}

enum class Structure { grid, low_rank, curve, sparse, fixed_rates, repeated_quantity, date_attribute, count };

// Replaces the features with linear combinations of the first `rank` of them.
inline void reduce_rank(SyntheticData& synthetic, std::size_t rank, Random& random) {
  for (std::size_t feature = rank; feature < synthetic.features.size(); ++feature) {
    const Values weights = draw_normals(rank, random);
    for (std::size_t row = 0; row < synthetic.target.size(); ++row) {
      synthetic.features[feature][row] = 0;
      for (std::size_t source = 0; source < rank; ++source)
        synthetic.features[feature][row] += weights[source] * synthetic.features[source][row];
    }
  }
}

// Features whose rows are often collinear with two others, although none was interpolated.
inline void impose_geometry(Structure structure, SyntheticData& synthetic, Random& random) {
  if (structure == Structure::low_rank) return reduce_rank(synthetic, 1 + random.draw_below(2), random);
  const double grid_step = draw_choice({0.1, 0.25, 0.5}, random);
  const Values first = synthetic.features.front();
  for (std::size_t index = 0; index < synthetic.features.size(); ++index) {
    Values& feature = synthetic.features[index];
    if (structure == Structure::grid) round_to_step(feature, grid_step);
    const Values rates = draw_normals(5, random);
    for (std::size_t row = 0; row < feature.size(); ++row) {
      if (structure == Structure::sparse) feature[row] = std::max(0.0, feature[row] - 0.5);
      if (index == 0) continue;
      if (structure == Structure::curve) feature[row] = std::sin(rates[0] * first[row] + rates[1]);
      if (structure == Structure::fixed_rates) feature[row] = rates[row % rates.size()] * first[row];
    }
  }
}

// An integer quantity with 20 to 60 values, which fixes two other features and has an irregular effect.
inline void add_repeated_quantity(SyntheticData& synthetic, Random& random) {
  const std::vector<Row> quantities = random.sample_indices(300, 20 + random.draw_below(41));
  const Values effects = draw_normals(quantities.size(), random);
  const Values attributes = draw_normals(2 * quantities.size(), random);
  const std::size_t first = synthetic.features.size();
  synthetic.features.resize(first + 3);
  for (double& target : synthetic.target) {
    const std::size_t level = random.draw_below(quantities.size());
    target += quantities[level] / 25.0 + 2 * effects[level];
    synthetic.features[first].push_back(60 + quantities[level]);
    synthetic.features[first + 1].push_back(attributes[2 * level]);
    synthetic.features[first + 2].push_back(attributes[2 * level + 1]);
  }
}

// Independent rows with a structure that resembles oversampling, groups or time.
inline Table make_structured_table(std::uint64_t seed) {
  Random random(seed, "structured table");
  const auto structure =
      static_cast<Structure>(random.draw_below(static_cast<std::size_t>(Structure::count)));
  const auto rows = static_cast<std::size_t>(100 * std::pow(40, random.draw_uniform()));
  const bool has_geometry = structure < Structure::repeated_quantity;
  const DataGenerator generator{.feature_count = draw_choice<std::size_t>({2, 3, 4, 8}, random),
                                .class_count = has_geometry ? draw_choice<std::size_t>({0, 2}, random) : 0,
                                .first_threshold = draw_choice({0.0, 1.0}, random)};
  SyntheticData synthetic = generator.draw_data(rows, random);
  if (has_geometry) impose_geometry(structure, synthetic, random);
  if (structure == Structure::repeated_quantity) add_repeated_quantity(synthetic, random);
  if (const double step = draw_choice({0.0, 1e-4, 1e-2}, random); step > 0) {
    for (Values& feature : synthetic.features) round_to_step(feature, step);
  }
  if (structure != Structure::date_attribute) return synthetic.to_table();

  // A date of registration, on which a price depends through depreciation.
  Values days(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    const double age_in_days = random.draw_below(20 * 365);
    days[row] = 19000 - age_in_days;
    synthetic.target[row] += 10 * std::exp(-age_in_days / 1500);
  }
  Table table = synthetic.to_table();
  add_date_components(days, table);
  if (draw_one_in_n(2, random)) table.columns.pop_back();
  return table;
}

inline Table make_independent_table(std::uint64_t seed) {
  return seed % 3 == 2 ? make_structured_table(seed) : make_unstructured_table(seed);
}

}  // namespace foldwise::simulation
