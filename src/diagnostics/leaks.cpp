#include "diagnostics/leaks.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/parallel.h"
#include "core/random.h"
#include "core/sorting.h"
#include "diagnostics/exact_function.h"
#include "diagnostics/levels.h"
#include "diagnostics/text_leaks.h"

namespace foldwise {
namespace {

constexpr std::size_t max_leak_check_rows = 3000;
constexpr std::size_t rows_per_class = 30;
// A sum with other weights than 1 and -1 is a leak only if it is this short, and leaves some features out.
// Otherwise it is a formula that the table was made from.
constexpr std::size_t max_weighted_terms = 4;

// Upper limits on the unexplained fraction of the target. One row in fifty of the wrong class gives 0.08.
struct LeakageThresholds {
  double leak;
  double dominant;
};
constexpr LeakageThresholds regression_thresholds{0.02, 0.1};
constexpr LeakageThresholds classification_thresholds{0.08, 0.25};

// Shuffled, so that rows with equal values are not adjacent merely because the file is sorted.
std::vector<Row> sample_leak_test_rows(const Dataset& data, const FitContext& context) {
  const std::size_t count = choose_sample_size(data, max_leak_check_rows);
  std::vector<Row> rows = sample_rows(make_indices(data.get_row_count()), count, context);
  if (data.is_classification() && rows.size() < data.get_row_count()) {
    const std::size_t classes = data.schema.classes.size();
    const Partition members =
        group_rows(make_indices(data.get_row_count()), {{data.target.begin(), data.target.end()}, classes});
    for (std::size_t label = 0; label < classes; ++label) {
      for (const Row row :
           sample_rows(members.get_block_rows(label), std::min(rows_per_class, count / classes), context))
        rows.push_back(row);
    }
    std::ranges::sort(rows);
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  }
  Random(context.seed, "order of ties").shuffle(rows);
  return rows;
}

class AdjacentTargetTest {
 public:
  AdjacentTargetTest(const Dataset& data, const Labels& groups, Rows rows)
      : is_classification_(data.is_classification()),
        column_count_(data.schema.get_feature_count() + data.schema.sparse_features.size()),
        group_ids_(rows.size()),
        outcomes_(rows.size()) {
    for (std::size_t index = 0; index < rows.size(); ++index) {
      group_ids_[index] = !groups.by_row.empty()            ? groups.by_row[rows[index]]
                          : data.schema.series.name.empty() ? index
                                                            : data.inputs.series[rows[index]];
    }
    const Labels values = label_by_value(gather_elements(data.target, rows));
    std::vector<double> ranks = count_rows_per_label(values);
    double below = 0;
    double entropy = 0;
    for (double& rank : ranks) {
      const double fraction = rank / rows.size();
      entropy -= fraction * std::log(fraction);
      expected_difference_ += fraction * (1 - fraction);
      rank = below + fraction / 2;
      below += fraction;
    }
    outcomes_ = gather_elements(ranks, values.by_row);
    nats_per_row_ = std::min(entropy, 1.0);
    if (is_classification_) {
      min_class_changes_ = values.count - 1.0;
    } else {
      standardize_values(outcomes_);
      expected_difference_ = 2;
    }
  }

  // The unexplained fraction of the target, or 1 if it is not significant given the row and column counts.
  [[nodiscard]] double estimate_unexplained_fraction(std::vector<double> values) const {
    std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, INFINITY);
    const std::vector<Row> order = argsort(values);
    double pairs = 0;
    double differences = 0;
    for (std::size_t index = 1; index < order.size(); ++index) {
      if (group_ids_[order[index]] == group_ids_[order[index - 1]]) continue;
      const double step = outcomes_[order[index]] - outcomes_[order[index - 1]];
      differences += is_classification_ ? (step != 0 ? 1 : 0) : step * step;
      ++pairs;
    }
    if (pairs <= 4 * min_class_changes_) return 1;
    const double fraction = std::max(0.0, differences - min_class_changes_) / (pairs * expected_difference_);
    return pairs * nats_per_row_ * (1 - 2 * fraction) > std::log(1000 * column_count_ * pairs) ? fraction : 1;
  }

 private:
  bool is_classification_;
  double column_count_;
  std::vector<std::size_t> group_ids_;
  std::vector<double> outcomes_;
  // The expected difference between two rows.
  double expected_difference_ = 0;
  // Even a perfect order changes class this often.
  double min_class_changes_ = 0;
  double nats_per_row_ = 0;
};

const std::string& get_column_name(const Schema& schema, std::size_t feature) {
  const std::size_t numbers = schema.numeric_features.size();
  return feature < numbers ? schema.numeric_features[feature].column
                           : schema.categorical_features[feature - numbers].name;
}

// A numeric feature's values, or a category's codes.
std::vector<double> get_feature_values(const Dataset& data, std::size_t feature, Rows rows) {
  const std::size_t number_count = data.schema.numeric_features.size();
  if (feature < number_count) return get_numeric_values(data, feature, rows);
  std::vector<double> codes(rows.size());
  std::ranges::transform(rows, codes.begin(),
                         [&](Row row) { return data.inputs.codes(row, feature - number_count); });
  return codes;
}

// The unexplained fraction for each feature; 1 for a time or series column, which is known at prediction
// time.
std::vector<double> score_each_feature(const Dataset& data, const AdjacentTargetTest& test, Rows rows) {
  const Schema& schema = data.schema;
  std::vector<double> fractions(schema.get_feature_count(), 1.0);
  parallel_for_blocks(fractions.size(), 16, [&](std::size_t begin, std::size_t end) {
    for (std::size_t feature = begin; feature < end; ++feature) {
      const std::string& column = get_column_name(schema, feature);
      if (column == schema.time || column == schema.series.name) continue;
      if (feature >= schema.numeric_features.size() ||
          schema.numeric_features[feature].derivation == Derivation::value)
        fractions[feature] = test.estimate_unexplained_fraction(get_feature_values(data, feature, rows));
    }
  });
  return fractions;
}

// A column's values on the sampled rows, and the fraction of the target that they leave unexplained.
struct LeakCandidate {
  std::string column;
  double fraction = 1;
  std::vector<double> values;
  bool is_category = false;
  // Set for a free text.
  std::optional<std::vector<std::string>> marker_terms;
};

// The columns that leave at most `max_fraction` unexplained, strongest first.
//
// A single feature that explains the target is curve fitting, not leakage. So it counts only if it is a text
// that contains the target itself.
std::vector<LeakCandidate> list_leak_candidates(const Dataset& data, const AdjacentTargetTest& test,
                                                Rows rows, double max_fraction) {
  const Schema& schema = data.schema;
  const bool is_only_feature = schema.get_total_feature_count() < 2;
  std::vector<LeakCandidate> candidates;
  const std::vector<double> fractions =
      is_only_feature ? std::vector<double>() : score_each_feature(data, test, rows);
  for (std::size_t feature = 0; feature < fractions.size(); ++feature) {
    if (fractions[feature] > max_fraction) continue;
    candidates.push_back({get_column_name(schema, feature), fractions[feature],
                          get_feature_values(data, feature, rows),
                          feature >= schema.numeric_features.size()});
  }
  for (std::size_t feature = 0; feature < schema.sparse_features.size(); ++feature) {
    if (!schema.sparse_features[feature].is_text) continue;
    const SparseBlock& text = *data.inputs.sparse_blocks[feature];
    TextMarkers markers = data.is_classification() ? find_class_markers(data, text, rows, is_only_feature)
                                                   : find_target_mentions(data, text, rows);
    const double fraction = markers.values.empty() ? 1 : test.estimate_unexplained_fraction(markers.values);
    if (fraction > max_fraction) continue;
    candidates.push_back({schema.sparse_features[feature].name, fraction, std::move(markers.values),
                          data.is_classification(), std::move(markers.terms)});
  }
  std::ranges::stable_sort(candidates, {}, &LeakCandidate::fraction);
  return candidates;
}

bool is_total(std::span<const SumTerm> terms, const Schema& schema) {
  const auto has_unit_coefficient = [](const SumTerm& term) {
    return std::abs(std::abs(term.coefficient) - 1) < 0.005;
  };
  return terms.size() > 1 &&
         (std::ranges::all_of(terms, has_unit_coefficient) ||
          (terms.size() <= max_weighted_terms && terms.size() < schema.get_feature_count()));
}

// Sets `leaks.formula_terms` and `leaks.is_product` if a regression target is a formula of several columns.
void find_formula(const Dataset& data, Rows rows, LeakageReport& leaks) {
  leaks.formula_terms = find_exact_sum(data, rows);
  if (is_total(leaks.formula_terms, data.schema)) return;
  leaks.formula_terms = find_exact_product(data, rows);
  if (leaks.formula_terms.size() < 2 || leaks.formula_terms.size() > max_weighted_terms)
    leaks.formula_terms.clear();
  leaks.is_product = !leaks.formula_terms.empty();
}

}  // namespace

std::vector<std::string> LeakageReport::get_column_names() const {
  std::vector<std::string> names = single_columns;
  for (const SumTerm& term : formula_terms) {
    if (std::ranges::count(names, term.column) == 0) names.push_back(term.column);
  }
  return names;
}

LeakageReport find_leaks(const Dataset& data, const Labels& groups, const FitContext& context) {
  const Schema& schema = data.schema;
  if (schema.get_feature_count() < 2 && schema.sparse_features.empty()) return {};
  const std::vector<Row> rows = sample_leak_test_rows(data, context);
  LeakageReport leaks;
  if (!data.is_classification() && schema.get_feature_count() >= 2) find_formula(data, rows, leaks);

  const AdjacentTargetTest test(data, groups, rows);
  // A lagged target explains a slowly varying series well, and is no leak. A leak must outperform the time
  // column.
  const double by_time = data.inputs.times.empty()
                             ? 1
                             : test.estimate_unexplained_fraction(gather_elements(data.inputs.times, rows));
  const LeakageThresholds limits =
      data.is_classification() ? classification_thresholds : regression_thresholds;
  const std::vector<double> targets = gather_elements(data.target, rows);
  for (const auto& [column, fraction, values, is_category, marker_terms] :
       list_leak_candidates(data, test, rows, by_time / 2)) {
    // Missing values leave their rows unexplained, however exact the relation is on the other rows.
    const double missing_count =
        std::ranges::count_if(values, [](double value) { return std::isnan(value); });
    const bool is_exact = fraction <= limits.leak + 2 * missing_count / rows.size() &&
                          is_exact_function(values, is_category, targets, schema.task);
    if (marker_terms) leaks.text_markers[column] = *marker_terms;
    if (is_exact) leaks.exact_columns.push_back(column);
    if (is_exact || fraction <= limits.leak) {
      leaks.single_columns.push_back(column);
    } else if (fraction <= limits.dominant && leaks.dominant_column.empty()) {
      leaks.dominant_column = column;
    }
  }
  if (!leaks.single_columns.empty() || !leaks.formula_terms.empty()) leaks.dominant_column.clear();
  return leaks;
}

}  // namespace foldwise
