// Measures the checks' false positive rate on independent rows, and their detection rate on injected faults.
#pragma once

#include <array>
#include <string_view>

#include "api/study.h"
#include "core/sorting.h"
#include "independent_tables.h"

namespace foldwise::simulation {

// The kinds of the findings that report a fault, plus "plan" if the split plan was changed.
inline std::vector<std::string> collect_finding_kinds(const Table& table) {
  const StudyResult result = run_check(table, {.target = "y", .threads = 1});
  std::vector<std::string> finding_kinds;
  if (result.plan.is_automatic) finding_kinds.emplace_back("plan");
  for (const Finding& finding : result.diagnostics.findings) {
    for (const std::string_view kind :
         {"duplicates", "group", "time", "drift", "leak", "oversampling", "dominant_column"}) {
      if (finding.kind == kind) finding_kinds.push_back(finding.kind);
    }
  }
  return finding_kinds;
}

// A training table with an injected fault, and the rows that its model would receive in production.
struct FaultyDataset {
  Table table;
  Table production_data;
};

inline DataGenerator make_random_generator(Random& random) {
  return {.feature_count = draw_choice<std::size_t>({3, 6, 12}, random),
          .signal = draw_uniform(0.3, 1.5, random),
          .class_count = draw_choice<std::size_t>({0, 2}, random)};
}

inline constexpr std::size_t production_row_count = 1500;

inline FaultyDataset inject_duplicates(std::size_t rows, Random& random) {
  const DataGenerator generator = make_random_generator(random);
  const auto original_count = static_cast<std::size_t>(rows / draw_uniform(1.2, 4, random));
  std::vector<Row> order = draw_row_permutation(rows, random);
  for (Row& row : order) row %= original_count;
  return {select_table_rows(generator.draw_data(original_count, random).to_table(), order),
          generator.draw_data(production_row_count, random).to_table()};
}

// The group column's name does not identify it as one.
inline FaultyDataset inject_groups(std::size_t rows, Random& random) {
  DataGenerator generator = make_random_generator(random);
  generator.group_size = std::min(draw_choice<std::size_t>({3, 6, 15, 40}, random), rows / 15);
  generator.shared_noise = draw_uniform(0.3, 0.95, random);
  generator.shared_features = draw_uniform(0.5, 1, random);
  const SyntheticData synthetic = generator.draw_data(rows, random);
  FaultyDataset faulty{synthetic.to_table(),
                       generator.draw_population(production_row_count, random).to_table()};
  faulty.table.columns.push_back(Column::from_numbers("code", synthetic.groups));
  faulty.production_data.columns.push_back(
      Column::from_numbers("code", Values(production_row_count, missing)));
  if (draw_one_in_n(2, random))
    faulty.table = select_table_rows(faulty.table, draw_row_permutation(rows, random));
  return faulty;
}

// The first `rows` rows of a dated table, and those that follow.
inline FaultyDataset split_past_and_future(const SyntheticData& synthetic, std::size_t rows) {
  Table full_table = synthetic.to_table();
  full_table.columns.push_back(make_date_column(make_sequence(full_table.get_row_count(), 18000)));
  const std::vector<Row> all = make_indices(full_table.get_row_count());
  return {select_table_rows(full_table, Rows(all).first(rows)),
          select_table_rows(full_table, Rows(all).subspan(rows))};
}

inline FaultyDataset inject_autocorrelation(std::size_t rows, Random& random) {
  DataGenerator generator = make_random_generator(random);
  generator.autocorrelation = 1 - std::pow(10, draw_uniform(-2, -0.5, random));
  return split_past_and_future(generator.draw_data(rows + rows / 2, random), rows);
}

// After a random date, the first feature's sign flips or a numeric target shifts.
inline FaultyDataset inject_drift(std::size_t rows, Random& random) {
  DataGenerator generator = make_random_generator(random);
  generator.signal *= 2;
  SyntheticData synthetic = generator.draw_data(2 * rows, random);
  const double target_shift =
      generator.class_count == 0 && draw_one_in_n(2, random) ? draw_uniform(1, 3, random) : 0;
  for (auto row = static_cast<std::size_t>(rows * draw_uniform(0.5, 0.85, random)); row < 2 * rows; ++row) {
    if (target_shift == 0) synthetic.features[0][row] *= -1;
    synthetic.target[row] += target_shift;
  }
  return split_past_and_future(synthetic, rows);
}

// Adds a noisy copy of the target, which is missing in the production data.
inline FaultyDataset inject_leak(std::size_t rows, Random& random) {
  const DataGenerator generator = make_random_generator(random);
  SyntheticData synthetic = generator.draw_data(rows, random);
  const double noise = draw_uniform(0, 0.3, random);
  for (double& value : synthetic.features.emplace_back(synthetic.target))
    value += noise * random.draw_normal();
  SyntheticData production_data = generator.draw_data(production_row_count, random);
  production_data.features.emplace_back(production_row_count, missing);
  return {synthetic.to_table(), production_data.to_table()};
}

// The same dependence as inject_autocorrelation, with the date in year, month and day columns.
inline FaultyDataset inject_component_time(std::size_t rows, Random& random) {
  FaultyDataset faulty = inject_autocorrelation(rows, random);
  // A strongly autocorrelated series may contain only one class.
  while (faulty.table.get_column("y").as_category().levels.size() < 2)
    faulty = inject_autocorrelation(rows, random);
  for (Table* table : {&faulty.table, &faulty.production_data}) {
    const Values days = gather_elements(table->columns.back().numbers, make_indices(table->get_row_count()));
    table->columns.pop_back();
    add_date_components(days, *table);
  }
  if (draw_one_in_n(2, random))
    faulty.table = select_table_rows(faulty.table, draw_row_permutation(rows, random));
  return faulty;
}

// The target is the product of two columns, which are missing in the production data.
inline FaultyDataset inject_product_leak(std::size_t rows, Random& random) {
  DataGenerator generator = make_random_generator(random);
  generator.class_count = 0;
  const auto draw_table = [&](std::size_t row_count, bool has_factors) {
    SyntheticData synthetic = generator.draw_data(row_count, random);
    Values prices(row_count, missing);
    Values quantities(row_count, missing);
    for (std::size_t row = 0; row < row_count; ++row) {
      const double quantity = 1.0 + random.draw_below(4);
      synthetic.target[row] = std::round(1e4 * std::exp(synthetic.target[row] / 2)) / 100;
      if (!has_factors) continue;
      quantities[row] = quantity;
      prices[row] = std::round(100 * synthetic.target[row] / quantity) / 100;
    }
    synthetic.features.insert(synthetic.features.end(), {prices, quantities});
    return synthetic.to_table();
  };
  return {draw_table(rows, true), draw_table(production_row_count, false)};
}

// SMOTE: appends `count` rows, each between one of `sources` and one of its five nearest neighbours in them.
inline void append_interpolated_rows(SyntheticData& synthetic, Rows sources, std::size_t count,
                                     Random& random) {
  for (std::size_t added = 0; added < count; ++added) {
    const Row source = sources[random.draw_below(sources.size())];
    Values distances(sources.size(), 0.0);
    for (const Values& feature : synthetic.features) {
      for (std::size_t index = 0; index < sources.size(); ++index)
        distances[index] += std::pow(feature[sources[index]] - feature[source], 2);
    }
    const Row neighbour = sources[argsort(distances)[1 + random.draw_below(5)]];
    const double position = random.draw_uniform();
    for (Values& feature : synthetic.features)
      feature.push_back(std::lerp(feature[source], feature[neighbour], position));
    synthetic.target.push_back(synthetic.target[source]);
  }
}

// One class is subsampled to 10% or 20%, then oversampled to its original size. Values have 2 to 6 decimals.
inline FaultyDataset inject_oversampling(std::size_t rows, Random& random) {
  DataGenerator generator = make_random_generator(random);
  generator.class_count = 2;
  SyntheticData synthetic = generator.draw_data(rows, random);
  std::vector<Row> kept_rows = make_indices(rows);
  std::vector<Row> sources = kept_rows;
  std::erase_if(sources, [&](Row row) { return synthetic.target[row] == 0; });
  sources.resize(sources.size() / draw_choice<std::size_t>({5, 10}, random));
  std::erase_if(kept_rows, [&](Row row) { return synthetic.target[row] == 1 && row > sources.back(); });
  append_interpolated_rows(synthetic, sources, rows - kept_rows.size(), random);
  for (Row row = rows; row < synthetic.target.size(); ++row) kept_rows.push_back(row);
  const double step = draw_choice({1e-2, 1e-3, 1e-6}, random);
  for (Values& feature : synthetic.features) round_to_step(feature, step);
  random.shuffle(kept_rows);
  return {select_table_rows(synthetic.to_table(), kept_rows),
          generator.draw_data(production_row_count, random).to_table()};
}

struct Fault {
  std::string_view kind;
  FaultyDataset (*inject)(std::size_t rows, Random& random);
  // The kind of the finding that names the fault.
  std::string_view finding_kind = kind;
};

inline constexpr auto faults = std::to_array<Fault>({{"duplicates", inject_duplicates},
                                                     {"group", inject_groups},
                                                     {"time", inject_autocorrelation},
                                                     {"drift", inject_drift},
                                                     {"leak", inject_leak},
                                                     {"time in components", inject_component_time, "time"},
                                                     {"exact product", inject_product_leak, "leak"},
                                                     {"oversampling", inject_oversampling}});

struct DetectionCounts {
  // Tables on which the estimate without checks is optimistic by more than its confidence interval's width.
  std::size_t harmful_count = 0;
  // Counts among the harmful tables.
  std::size_t detected_count = 0;
  std::size_t identified_count = 0;
  std::size_t plan_change_count = 0;
};

inline bool is_harmful(FaultyDataset faulty) {
  Options options{.target = "y",
                  .models = {"knn:n_neighbors=1,3,10,30", "tree:max_leaf_nodes=4,16,64"},
                  .checks = false,
                  .threads = 1};
  options.splits.folds = 10;
  options.test.table = std::make_shared<const Table>(std::move(faulty.production_data));
  const StudyResult result = run_compare(faulty.table, options);
  const Estimate& estimate = result.selection.estimate;
  return result.get_primary_metric().compute_gain(estimate.value, result.test->score) >
         estimate.interval->high - estimate.interval->low;
}

inline DetectionCounts measure_detection(const Fault& fault, std::size_t table_count) {
  DetectionCounts detection;
  for (std::uint64_t seed = 0; seed < table_count; ++seed) {
    Random random(seed, fault.kind);
    const FaultyDataset faulty = fault.inject(draw_choice<std::size_t>({200, 500, 1200}, random), random);
    if (!is_harmful(faulty)) continue;
    const std::vector<std::string> finding_kinds = collect_finding_kinds(faulty.table);
    ++detection.harmful_count;
    detection.detected_count += finding_kinds.empty() ? 0 : 1;
    detection.identified_count += std::ranges::count(finding_kinds, fault.finding_kind) > 0 ? 1 : 0;
    detection.plan_change_count += std::ranges::count(finding_kinds, "plan");
  }
  return detection;
}

}  // namespace foldwise::simulation
