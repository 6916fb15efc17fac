#include "diagnostics/oversampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/parallel.h"
#include "core/random.h"
#include "core/string_format.h"
#include "diagnostics/levels.h"
#include "diagnostics/resolution.h"
#include "diagnostics/segment_search.h"

namespace foldwise {
namespace {

constexpr std::size_t min_class_size = 20;
constexpr std::size_t max_candidate_features = 48;
constexpr std::size_t max_features = 12;
constexpr std::size_t statistics_sample_size = 300;
// A first, small sample of each class ends the check on nearly every ordinary table.
constexpr std::size_t screening_query_count = 80;
constexpr std::size_t min_query_count = 12;
constexpr std::size_t max_query_count = 200;
// Fewer features than this are often exact functions of each other within a subpopulation.
constexpr std::size_t conclusive_dimension = 4;

struct MatchCriterion {
  // The error of the number format, relative to a feature's largest magnitude.
  double relative_precision;
  double min_separation;
};

// The first criterion allows for float32 and for six significant digits. The others match less by chance,
// and are tried in turn while some rows match but no class is significant.
constexpr auto criteria =
    std::to_array<MatchCriterion>({{2e-6, 2}, {1e-8, 2}, {2e-6, 6}, {2e-6, 20}, {2e-6, 100}});

struct FeatureScale {
  Row feature = 0;
  double deviation = 0;
  double resolution = 0;
  double magnitude = 0;
  std::size_t distinct_count = 0;

  // The largest rounding error, in standard deviations.
  [[nodiscard]] double get_tolerance(const MatchCriterion& criterion = criteria.front()) const {
    return (resolution + criterion.relative_precision * magnitude) / deviation;
  }
};

// Absent for a feature that is often missing, or too coarse to show interpolation.
std::optional<FeatureScale> measure_feature(const Dataset& data, Row feature, Rows rows) {
  constexpr std::size_t min_distinct_count = 8;
  constexpr double max_tolerance = 0.35;
  std::vector<double> values = get_numeric_values(data, feature, rows);
  if (10 * std::erase_if(values, [](double value) { return std::isnan(value); }) > rows.size())
    return std::nullopt;
  const std::size_t distinct_count = label_by_value(values).count;
  if (distinct_count < min_distinct_count) return std::nullopt;
  std::vector<double> z_scores = values;
  standardize_values(z_scores);
  const double deviation = compute_dot_product(values, z_scores) / values.size();
  const auto [lowest, highest] = std::ranges::minmax(values);
  const FeatureScale scale{feature, deviation, estimate_resolution(values), std::max(-lowest, highest),
                           distinct_count};
  const bool is_precise = scale.get_tolerance() > 0 && scale.get_tolerance() <= max_tolerance;
  return is_precise ? std::optional(scale) : std::nullopt;
}

// The numeric features that show interpolation best, by descending standard deviation.
std::vector<FeatureScale> select_features(const Dataset& data, Rows rows) {
  const std::vector<NumericFeature>& numbers = data.schema.numeric_features;
  std::vector<FeatureScale> scales;
  const std::size_t stride = divide_round_up(numbers.size(), max_candidate_features);
  for (Row feature = 0; feature < numbers.size(); feature += stride) {
    if (numbers[feature].derivation != Derivation::value) continue;
    if (const auto scale = measure_feature(data, feature, rows)) scales.push_back(*scale);
  }
  // A coarse feature may be a category's code, which oversampling copies and does not interpolate.
  const auto is_coarse = [](const FeatureScale& scale) { return scale.get_tolerance() > 0.02; };
  if (scales.size() >= conclusive_dimension + std::ranges::count_if(scales, is_coarse))
    std::erase_if(scales, is_coarse);
  std::ranges::stable_sort(scales, std::greater(), &FeatureScale::distinct_count);
  scales.resize(std::min(scales.size(), max_features));
  std::ranges::stable_sort(scales, std::greater(), &FeatureScale::deviation);
  return scales;
}

// At most `max_count` rows. A random sample would separate a row from the ends of its segment, so the rows
// are halved at the median of one feature after another, which keeps most neighbours together.
std::vector<Row> select_region(const Dataset& data, std::vector<Row> rows,
                               std::span<const FeatureScale> scales, std::size_t max_count,
                               const FitContext& context) {
  constexpr std::size_t max_split_count = 24;
  for (std::size_t split = 0; split < max_split_count && rows.size() > max_count; ++split) {
    const Row feature = scales[split % scales.size()].feature;
    std::vector<double> sample = get_numeric_values(data, feature, sample_rows(rows, 101, context));
    std::erase_if(sample, [](double value) { return std::isnan(value); });
    if (sample.empty()) continue;
    std::ranges::sort(sample);
    const double median = sample[sample.size() / 2];
    // Without a branch, which would be mispredicted for every other row.
    std::size_t kept_count = 0;
    for (const Row row : rows) {
      rows[kept_count] = row;
      kept_count += data.inputs.numeric_values(row, feature) <= median ? 1 : 0;
    }
    rows.resize(kept_count);
  }
  return sample_rows(rows, max_count, context);
}

// The tolerances are left empty.
PointSet make_point_set(const Dataset& data, Rows class_rows, std::span<const FeatureScale> scales,
                        const FitContext& context) {
  const std::size_t max_count = std::clamp<std::size_t>(class_rows.size() / 32, 1500, 10'000);
  std::vector<Row> rows =
      select_region(data, {class_rows.begin(), class_rows.end()}, scales, max_count, context);
  std::erase_if(rows, [&](Row row) {
    return std::ranges::any_of(scales, [&](const FeatureScale& scale) {
      return std::isnan(data.inputs.numeric_values(row, scale.feature));
    });
  });
  // The first points are then a random sample.
  Random(context.seed, "oversampling queries").shuffle(rows);
  PointSet points{Matrix(scales.size(), rows.size())};
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (std::size_t axis = 0; axis < scales.size(); ++axis)
      points.coordinates(axis, index) =
          data.inputs.numeric_values(rows[index], scales[axis].feature) / scales[axis].deviation;
  }
  return points;
}

// The test of one class's rows.
class ClassTest {
 public:
  ClassTest() = default;
  ClassTest(const Dataset& data, Rows class_rows, const FitContext& context)
      : scales_(select_features(data, sample_rows(class_rows, statistics_sample_size, context))) {
    if (scales_.size() >= 2) points_ = make_point_set(data, class_rows, scales_, context);
  }

  // Tests the first `query_count` points.
  void find_matches(const MatchCriterion& criterion, std::size_t query_count) {
    points_.min_separation = criterion.min_separation;
    points_.tolerances.clear();
    for (const FeatureScale& scale : scales_) points_.tolerances.push_back(scale.get_tolerance(criterion));
    dimensions_.resize(std::min(query_count, points_.size()));
    parallel_for(dimensions_.size(),
                 [&](std::size_t index) { dimensions_[index] = find_segment_dimension(points_, index); });
  }

  [[nodiscard]] std::size_t get_query_count() const { return dimensions_.size(); }
  // The queries on a segment along which `min_dimension` or more features vary.
  [[nodiscard]] std::size_t count_matches(std::size_t min_dimension = 1) const {
    return std::ranges::count_if(dimensions_,
                                 [&](std::size_t dimension) { return dimension >= min_dimension; });
  }
  [[nodiscard]] double get_match_rate() const {
    return 1.0 * count_matches() / std::max<std::size_t>(1, get_query_count());
  }

  // Whether matches outnumber those of a control by `min_ratio`, and by `min_z_score` standard deviations.
  // `reference_rate` is the lowest match rate of any other class.
  [[nodiscard]] bool exceeds_control(double reference_rate, double min_ratio, double min_z_score) const {
    const double match_count = count_matches();
    if (match_count == 0) return false;
    // Oversampling leaves the largest class alone, whereas a curve or a formula holds in every class. Without
    // that contrast, the segments must span enough features, and the stricter control applies.
    const bool has_contrast = get_match_rate() > 4 * reference_rate + 0.1;
    const std::size_t min_dimension = std::clamp<std::size_t>(scales_.size(), 3, conclusive_dimension);
    if (!has_contrast && 3 * count_matches(min_dimension) < match_count) return false;
    std::vector<char> controls(get_query_count());
    parallel_for(controls.size(), [&](std::size_t index) {
      controls[index] = static_cast<char>(has_contrast ? is_on_segment_after_global_step(points_, index)
                                                       : is_on_segment_after_local_step(points_, index));
    });
    const double control_count = std::ranges::count(controls, 1);
    return match_count >= min_ratio * control_count &&
           match_count - control_count >= min_z_score * std::sqrt(match_count + control_count);
  }

 private:
  std::vector<FeatureScale> scales_;
  PointSet points_;
  std::vector<std::size_t> dimensions_;
};

Finding make_finding(std::span<const ClassTest> tests, Rows oversampled, Rows labels, const Schema& schema) {
  std::size_t match_count = 0;
  std::size_t query_count = 0;
  std::vector<std::string> names;
  for (const Row index : oversampled) {
    match_count += tests[index].count_matches();
    query_count += tests[index].get_query_count();
    if (!schema.classes.empty()) names.push_back(quote_text(schema.classes[labels[index]]));
  }
  const std::string scope = names.empty() ? ""
                                          : fmt::format(" of {} {}", names.size() == 1 ? "class" : "classes",
                                                        format_list(names, "and", 5));
  return {.kind = "oversampling",
          .message =
              fmt::format("{} of {} sampled rows{} are interpolated between two other rows, as oversampling "
                          "(SMOTE) makes them. Held-out rows are then not new, so these scores are likely to "
                          "be far too good. Use the table from before oversampling.",
                          match_count, query_count, scope),
          .serious = true,
          .figures = {{"share", 1.0 * match_count / query_count}}};
}

}  // namespace

std::optional<Finding> check_oversampling(const Dataset& data, const FitContext& context) {
  if (data.schema.numeric_features.size() < 2) return std::nullopt;
  Partition members{make_indices(data.get_row_count()), {0, static_cast<Row>(data.get_row_count())}};
  if (data.is_classification())
    members =
        group_rows(members.rows, {{data.target.begin(), data.target.end()}, data.schema.classes.size()});
  std::vector<Row> labels = make_indices(members.get_block_count());
  std::erase_if(labels, [&](Row label) { return members.get_block_rows(label).size() < min_class_size; });
  if (labels.empty()) return std::nullopt;
  std::vector<ClassTest> tests(labels.size());
  parallel_for(tests.size(), [&](std::size_t index) {
    tests[index] = {data, members.get_block_rows(labels[index]), context};
  });
  const auto get_size = [&](Row index) { return members.get_block_rows(labels[index]).size(); };

  const std::size_t query_count =
      std::max(min_query_count, screening_query_count / std::max<std::size_t>(2, tests.size()));
  for (const MatchCriterion& criterion : criteria) {
    std::vector<double> match_rates;
    for (ClassTest& test : tests) {
      test.find_matches(criterion, query_count);
      match_rates.push_back(test.get_match_rate());
    }
    if (std::ranges::max(match_rates) == 0 &&
        criterion.relative_precision == criteria.front().relative_precision)
      break;
    std::vector<Row> oversampled;
    for (Row index = 0; index < tests.size(); ++index) {
      // A much smaller class is sparser, and matches less for that reason alone.
      double reference_rate = 1;
      for (Row other = 0; other < tests.size(); ++other) {
        if (other != index && 2 * get_size(other) >= get_size(index))
          reference_rate = std::min(reference_rate, match_rates[other]);
      }
      if (!tests[index].exceeds_control(reference_rate, 1.5, 1)) continue;
      tests[index].find_matches(criterion, max_query_count);
      if (tests[index].exceeds_control(reference_rate, 2.5, 3)) oversampled.push_back(index);
    }
    if (!oversampled.empty()) return make_finding(tests, oversampled, labels, data.schema);
  }
  return std::nullopt;
}

}  // namespace foldwise
