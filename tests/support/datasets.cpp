#include "support/datasets.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/random.h"

namespace foldwise::testing {
namespace {

Schema make_schema(std::size_t numeric_count, const std::vector<std::size_t>& level_counts,
                   std::size_t class_count) {
  Schema schema{.target = "y", .task = class_count > 0 ? Task::classification : Task::regression};
  for (std::size_t column = 0; column < numeric_count; ++column) {
    const std::string name = "x" + std::to_string(column);
    schema.numeric_features.push_back({.name = name, .column = name});
  }
  for (const std::size_t count : level_counts) {
    CategoricalFeature category{.name = "c" + std::to_string(schema.categorical_features.size())};
    for (std::size_t level = 0; level < count; ++level)
      category.levels.push_back("l" + std::to_string(level));
    schema.categorical_features.push_back(category);
  }
  for (std::size_t label = 0; label < class_count; ++label)
    schema.classes.push_back("k" + std::to_string(label));
  return schema;
}

// Replaces `target` with class_count equal-frequency bins.
void bin_into_classes(std::vector<double>& target, std::size_t class_count) {
  std::vector<Row> order = make_indices(target.size());
  std::ranges::sort(order, {}, [&](Row row) { return target[row]; });
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const std::size_t label = rank * class_count / order.size();
    target[order[rank]] = label;
  }
}

Labels make_labels(std::size_t row_count, std::size_t count, auto get_label) {
  Labels labels{.count = count};
  for (std::size_t row = 0; row < row_count; ++row) labels.by_row.push_back(get_label(row));
  return labels;
}

Labels make_random_labels(std::size_t row_count, std::size_t count, std::uint64_t key) {
  Labels labels = make_labels(row_count, count, [&](std::size_t row) { return row % count; });
  Random(key, "test labels").shuffle(labels.by_row);
  return labels;
}

SplitPlan make_empty_plan(PlanKind kind, std::size_t row_count) {
  return {kind, make_random_labels(row_count, 7, 0)};
}

SplitPlan make_repeated_plan(std::size_t row_count) {
  SplitPlan plan = make_empty_plan(PlanKind::kfold, row_count);
  for (std::uint64_t repeat = 1; repeat <= 2; ++repeat)
    plan.add_folds(make_random_labels(row_count, 3, repeat));
  return plan;
}

SplitPlan make_holdout_test_plan(std::size_t row_count) {
  SplitPlan plan = make_empty_plan(PlanKind::holdout, row_count);
  for (std::uint64_t repeat = 1; repeat <= 2; ++repeat) {
    plan.add_partition(make_random_labels(row_count, 4, repeat));
    plan.add_split(std::array{BlockRange{0, 3}}, {3, 4});
  }
  return plan;
}

// An expanding window, then a sliding one with a gap. Block 2 is empty.
SplitPlan make_time_test_plan(std::size_t row_count) {
  SplitPlan plan = make_empty_plan(PlanKind::time, row_count);
  plan.add_partition(make_labels(row_count, 7, [&](std::size_t row) {
    return row * 6 / row_count + (row * 6 / row_count >= 2 ? 1 : 0);
  }));
  plan.add_split(std::array{BlockRange{0, 4}}, {4, 5});
  plan.add_split(std::array{BlockRange{0, 5}}, {5, 7});
  plan.add_split(std::array{BlockRange{1, 5}}, {6, 7});
  return plan;
}

// Three folds of two blocks each: half of each split's training rows, then all of them.
SplitPlan make_curve_plan(std::size_t row_count) {
  SplitPlan plan = make_empty_plan(PlanKind::kfold, row_count);
  plan.add_partition(make_random_labels(row_count, 6, 3));
  for (std::uint32_t size = 1; size <= 2; ++size) {
    for (std::uint32_t fold = 0; fold < 3; ++fold) {
      std::vector<BlockRange> training;
      for (std::uint32_t other = 0; other < 3; ++other) {
        if (other != fold) training.push_back({2 * other, 2 * other + size});
      }
      plan.add_split(training, {2 * fold, 2 * fold + 2});
    }
  }
  return plan;
}

}  // namespace

Dataset make_random_dataset(const DatasetShape& shape) {
  Random random(shape.seed, "test dataset");
  Dataset data{.schema = make_schema(shape.numeric_count, shape.level_counts, shape.class_count)};
  Matrix numbers(shape.row_count, shape.numeric_count);
  BasicMatrix<std::int32_t> codes(shape.row_count, shape.level_counts.size());
  for (std::size_t row = 0; row < shape.row_count; ++row) {
    double signal = random.draw_normal();
    for (std::size_t column = 0; column < shape.numeric_count; ++column) {
      const double z = shape.has_ties ? std::round(random.draw_normal()) : random.draw_normal();
      signal += (column % 2 == 0 ? z : 0.5 * z * z - z) / static_cast<double>(1 + column % 5);
      numbers(row, column) = z * std::pow(3.0, column % 3) + 5.0 * static_cast<double>(column % 4);
      if (shape.has_constant_columns && column < 2)
        numbers(row, column) = column == 1 && row == 5 ? 2.5 : 0.1;
      if (random.draw_uniform() < shape.missing_fraction) numbers(row, column) = missing;
    }
    for (std::size_t column = 0; column < shape.level_counts.size(); ++column) {
      const std::size_t rare = shape.level_counts[column] - 1;
      codes(row, column) = row == 3 + column ? rare : random.draw_below(rare);
      signal += std::sin(2.0 * codes(row, column));
      if (random.draw_uniform() < shape.missing_fraction)
        codes(row, column) = data.schema.categorical_features[column].get_missing_level();
    }
    data.target.push_back(10 + signal);
    if (shape.has_weights) data.weights.push_back(0.25 + 2 * random.draw_uniform());
  }
  if (shape.class_count > 0)
    bin_into_classes(data.target, shape.class_count - (shape.has_rare_class ? 1 : 0));
  if (shape.has_rare_class) data.target[7] = shape.class_count - 1;
  data.inputs = Inputs::from_matrices(std::move(numbers), std::move(codes));
  return data;
}

Dataset make_numeric_dataset(const std::vector<std::vector<double>>& feature_rows, std::vector<double> target,
                             std::size_t class_count) {
  Matrix numbers(feature_rows.size(), feature_rows[0].size());
  for (std::size_t row = 0; row < feature_rows.size(); ++row)
    std::ranges::copy(feature_rows[row], numbers.get_row(row).begin());
  return {.schema = make_schema(feature_rows[0].size(), {}, class_count),
          .inputs = Inputs::from_matrices(std::move(numbers), {feature_rows.size(), 0}),
          .target = std::move(target)};
}

SplitPlan make_modulo_folds_plan(std::size_t row_count, std::size_t fold_count) {
  SplitPlan plan = make_empty_plan(PlanKind::kfold, row_count);
  plan.add_folds(make_labels(row_count, fold_count, [&](std::size_t row) { return row % fold_count; }));
  return plan;
}

SplitPlan make_loo_test_plan(std::size_t row_count) {
  SplitPlan plan = make_empty_plan(PlanKind::loo, row_count);
  plan.add_folds(make_random_labels(row_count, row_count, 4));
  return plan;
}

std::vector<NamedPlan> make_all_plan_kinds(std::size_t row_count) {
  const std::vector<Row> subset_rows = Random(5, "test subset").sample_indices(row_count, row_count * 2 / 3);
  return {{"folds", make_modulo_folds_plan(row_count, 4)},
          {"repeated", make_repeated_plan(row_count)},
          {"leave-one-out", make_loo_test_plan(row_count)},
          {"holdout", make_holdout_test_plan(row_count)},
          {"time", make_time_test_plan(row_count)},
          {"curve", make_curve_plan(row_count)},
          {"inner folds", make_modulo_folds_plan(subset_rows.size(), 3).remap_rows(subset_rows, row_count)},
          {"inner leave-one-out", make_loo_test_plan(subset_rows.size()).remap_rows(subset_rows, row_count)}};
}

}  // namespace foldwise::testing
