#include "diagnostics/drift.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/parallel.h"
#include "core/random.h"
#include "core/string_format.h"

namespace foldwise {
namespace {

constexpr std::size_t quantiles = 20;
constexpr double drift_false_alarm_rate = 0.005;
constexpr double min_shift = 0.1;
constexpr std::size_t max_findings = 3;

// One of a profile's columns, as a dataset holds it.
struct ProfiledColumn {
  const Dataset& data;
  std::size_t index;

  [[nodiscard]] std::size_t get_numeric_count() const { return data.schema.numeric_features.size(); }
  [[nodiscard]] bool is_target() const { return index == data.schema.get_feature_count(); }
  [[nodiscard]] const CategoricalFeature& get_categorical_feature() const {
    return data.schema.categorical_features[index - get_numeric_count()];
  }

  [[nodiscard]] const std::string& get_name() const {
    if (is_target()) return data.schema.target;
    return index < get_numeric_count() ? data.schema.numeric_features[index].name
                                       : get_categorical_feature().name;
  }

  [[nodiscard]] bool is_time() const {
    // The name of a derived date lists its components: "year,month,day".
    return get_name() == data.schema.time ||
           std::ranges::contains(split_string(data.schema.time, ','), get_name()) ||
           (index < get_numeric_count() &&
            data.schema.numeric_features[index].derivation != Derivation::value);
  }

  [[nodiscard]] double get_value(Row row) const {
    if (is_target()) return data.target[row];
    return index < get_numeric_count() ? data.inputs.numeric_values(row, index)
                                       : data.inputs.codes(row, index - get_numeric_count());
  }
};

// Zero for a numeric column.
std::size_t get_code_count(const Schema& schema, std::size_t index) {
  if (index == schema.get_feature_count()) return schema.classes.size();
  return index < schema.numeric_features.size()
             ? 0
             : schema.categorical_features[index - schema.numeric_features.size()].get_code_count();
}

std::vector<Row> sample_profile_rows(const Dataset& data) {
  const std::size_t count =
      std::clamp<std::size_t>(500'000 / (data.schema.get_feature_count() + 1), 100, 10'000);
  return Random(0, "profile").sample_indices(data.get_row_count(), count);
}

std::vector<double> compute_quantiles(const ProfiledColumn& source, Rows rows) {
  std::vector<double> values;
  for (const Row row : rows) {
    if (!std::isnan(source.get_value(row))) values.push_back(source.get_value(row));
  }
  if (values.empty()) return {};
  std::ranges::sort(values);
  std::vector<double> thresholds;
  for (std::size_t step = 0; step <= quantiles; ++step)
    thresholds.push_back(values[step * (values.size() - 1) / quantiles]);
  thresholds.erase(std::unique(thresholds.begin(), thresholds.end()), thresholds.end());
  return thresholds;
}

std::vector<double> compute_event_fractions(const ProfiledColumn& source, Rows rows,
                                            std::span<const double> thresholds) {
  const std::size_t codes = get_code_count(source.data.schema, source.index);
  std::vector<double> fractions(codes > 0 ? codes : thresholds.size() + 1, 0.0);
  for (const Row row : rows) {
    const double value = source.get_value(row);
    if (codes > 0) {
      ++fractions[static_cast<std::size_t>(value)];
    } else if (std::isnan(value)) {
      ++fractions.back();
    } else if (const auto threshold = std::ranges::lower_bound(thresholds, value);
               threshold != thresholds.end()) {
      ++fractions[threshold - thresholds.begin()];
    }
  }
  for (std::size_t threshold = 1; threshold < thresholds.size(); ++threshold)
    fractions[threshold] += fractions[threshold - 1];
  for (double& fraction : fractions) fraction /= rows.size();
  return fractions;
}

struct DistributionShift {
  std::string column;
  // Completes "it ...".
  std::string event;
  double before = 0;
  double after = 0;
  bool is_before_upper_bound = false;

  [[nodiscard]] double get_magnitude() const { return std::abs(after - before); }
};

std::string format_event(const ProfiledColumn& source, std::span<const double> thresholds,
                         std::size_t event) {
  const Schema& schema = source.data.schema;
  if (get_code_count(schema, source.index) == 0) {
    if (event == thresholds.size()) return "missing";
    return "at most " + (thresholds[event] == std::floor(thresholds[event])
                             ? format_shortest(thresholds[event])
                             : format_significant(thresholds[event], 4));
  }
  if (source.is_target()) return quote_text(schema.classes[event]);
  const std::vector<std::string>& levels = source.get_categorical_feature().levels;
  return event < levels.size() ? quote_text(levels[event]) : "missing";
}

// Levels that the profile lacks are pooled. Their expected fraction is that of the training rows in singleton
// levels (Good-Turing).
DistributionShift compute_new_level_shift(const ProfiledColumn& source, const FeatureProfile& profile,
                                          std::span<const double> later) {
  DistributionShift change{source.get_name(), "is a rare or new level"};
  const std::vector<double>& earlier = profile.columns[source.index].fractions;
  for (std::size_t code = 0; code < earlier.size(); ++code) {
    if (earlier[code] == 0) change.after += later[code];
    if (earlier[code] * profile.row_count < 1.5) change.before += earlier[code];
  }
  change.after = std::max(change.after, change.before);
  return change;
}

DistributionShift find_largest_shift(const ProfiledColumn& source, const FeatureProfile& profile, Rows rows) {
  const auto& [thresholds, earlier] = profile.columns[source.index];
  const std::vector<double> later = compute_event_fractions(source, rows, thresholds);
  const auto compute_shift = [&](std::size_t event) { return std::abs(later[event] - earlier[event]); };
  const bool is_number = get_code_count(source.data.schema, source.index) == 0;
  std::size_t event = std::ranges::max(make_indices(later.size()), {}, compute_shift);
  // Missing values lower the other fractions too, so they are reported as the cause.
  if (is_number && compute_shift(thresholds.size()) > 0.9 * compute_shift(event)) event = thresholds.size();
  DistributionShift change{source.get_name(), "is " + format_event(source, thresholds, event), earlier[event],
                           later[event]};
  if (is_number) return change;
  const DistributionShift pooled = compute_new_level_shift(source, profile, later);
  const bool is_unknown_level = !source.is_target() && event + 1 == later.size();
  return is_unknown_level || pooled.get_magnitude() > change.get_magnitude() ? pooled : change;
}

// Indices into the schema's sparse features.
std::vector<Row> list_text_features(const Schema& schema) {
  std::vector<Row> features = make_indices(schema.sparse_features.size());
  std::erase_if(features, [&](Row feature) { return !schema.sparse_features[feature].is_text; });
  return features;
}

DistributionShift describe_text_shift(const std::string& column, const TextShift& shift) {
  return {column, shift.term.empty() ? "is empty" : "contains " + quote_text(shift.term), shift.before,
          shift.after, shift.is_before_upper_bound};
}

Finding make_drift_finding(const DistributionShift& change) {
  return {.kind = "drift",
          .column = change.column,
          .message =
              fmt::format("{} has changed: it {} in {:.0f}% of the test rows, against {}{:.0f}% in training.",
                          quote_text(change.column), change.event, 100 * change.after,
                          change.is_before_upper_bound ? "at most " : "", 100 * change.before),
          .figures = {{"training_share", change.before}, {"new_share", change.after}}};
}

}  // namespace

Record FeatureProfile::to_record() const {
  std::vector<Record> stored(columns.size());
  for (std::size_t index = 0; index < columns.size(); ++index)
    stored[index]
        .set_numbers("cuts", columns[index].thresholds)
        .set_numbers("shares", columns[index].fractions);
  Record record;
  record.set("rows", static_cast<double>(row_count)).set("columns", Record::Field(std::move(stored)));
  if (!training_rows.is_empty()) record.set("training_rows", training_rows.to_record());
  std::vector<Record> stored_texts(texts.size());
  std::ranges::transform(texts, stored_texts.begin(), &TextProfile::to_record);
  if (!texts.empty()) record.set("texts", Record::Field(std::move(stored_texts)));
  return record;
}

FeatureProfile FeatureProfile::load(const Record& record, const Schema& schema) {
  FeatureProfile profile{record.get_index("rows", std::numeric_limits<Row>::max())};
  Record::require_valid_field(profile.row_count > 0, "rows");
  Record::require_valid_field(record.get_children("columns").size() == schema.get_feature_count() + 1,
                              "columns");
  for (const Record& stored : record.get_children("columns")) {
    const std::size_t codes = get_code_count(schema, profile.columns.size());
    const std::vector<double>& thresholds = stored.get_numbers("cuts");
    const std::vector<double>& fractions =
        stored.get_numbers("shares", codes > 0 ? codes : thresholds.size() + 1);
    Record::require_valid_field(
        std::ranges::all_of(thresholds, [](double threshold) { return std::isfinite(threshold); }) &&
            std::ranges::is_sorted(thresholds) && (codes == 0 || thresholds.empty()),
        "cuts");
    Record::require_valid_field(
        std::ranges::all_of(fractions, [](double fraction) { return fraction >= 0 && fraction <= 1; }),
        "shares");
    profile.columns.push_back({thresholds, fractions});
  }
  if (record.has_field("training_rows"))
    profile.training_rows = RowFilter::load(record.get_child("training_rows"));
  if (record.has_field("texts")) {
    std::ranges::transform(record.get_children("texts"), std::back_inserter(profile.texts),
                           TextProfile::load);
    Record::require_valid_field(profile.texts.size() == list_text_features(schema).size(), "texts");
  }
  return profile;
}

FeatureProfile profile_features(const Dataset& data) {
  const std::vector<Row> rows = sample_profile_rows(data);
  FeatureProfile profile{rows.size(),
                         std::vector<FeatureProfile::Column>(data.schema.get_feature_count() + 1)};
  parallel_for(profile.columns.size(), [&](std::size_t index) {
    FeatureProfile::Column& column = profile.columns[index];
    if (get_code_count(data.schema, index) == 0) column.thresholds = compute_quantiles({data, index}, rows);
    column.fractions = compute_event_fractions({data, index}, rows, column.thresholds);
  });
  for (const Row feature : list_text_features(data.schema))
    profile.texts.push_back(profile_text(*data.inputs.sparse_blocks[feature], rows));
  return profile;
}

std::vector<Finding> check_drift(const FeatureProfile& profile, const Dataset& later, std::size_t groups) {
  const std::vector<Row> rows = sample_profile_rows(later);
  std::vector<DistributionShift> changes(profile.columns.size());
  parallel_for(changes.size(), [&](std::size_t index) {
    const ProfiledColumn source{later, index};
    if (!source.is_time()) changes[index] = find_largest_shift(source, profile, rows);
  });
  for (const auto& [text, feature] : std::views::zip(profile.texts, list_text_features(later.schema))) {
    changes.push_back(
        describe_text_shift(later.schema.sparse_features[feature].name,
                            find_largest_text_shift(text, *later.inputs.sparse_blocks[feature], rows)));
  }

  // Assumes that training had no more groups than `later`, which is conservative.
  const double spread = 1.0 / profile.row_count + 1.0 / rows.size() + (groups > 0 ? 2.0 / groups : 0);
  // At most ten levels can each have a fraction of `min_shift`.
  const double events = changes.size() / min_shift + profile.texts.size() * TextProfile::max_term_count;
  const double critical_shift = std::sqrt(spread * std::log(2 * events / drift_false_alarm_rate) / 2);
  std::erase_if(changes, [&](const DistributionShift& change) {
    return change.get_magnitude() <= std::max(critical_shift, min_shift);
  });
  std::ranges::stable_sort(changes, std::greater(), &DistributionShift::get_magnitude);

  std::vector<Finding> findings;
  for (const DistributionShift& change : std::span(changes).first(std::min(changes.size(), max_findings)))
    findings.push_back(make_drift_finding(change));
  if (changes.size() > max_findings) {
    findings.back().message +=
        fmt::format(" {} changed too.", format_count(changes.size() - max_findings, "other column"));
  }
  return findings;
}

}  // namespace foldwise
