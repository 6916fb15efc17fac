#include "data/target_encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.h"
#include "core/random.h"
#include "data/key_index.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

constexpr std::size_t fold_count = 10;
// The weight of the overall mean in each key's mean, in rows of average weight.
constexpr double prior_row_count = 2;
// With more classes, only those with the highest weights are encoded.
constexpr std::size_t max_encoded_classes = 8;

// One categorical feature if `first` equals `second`, and otherwise a pair.
struct FeaturePair {
  std::size_t first = 0;
  std::size_t second = 0;

  [[nodiscard]] std::uint64_t get_key(const Inputs& inputs, Row row) const {
    return make_key(inputs.codes(row, first), inputs.codes(row, second));
  }
  [[nodiscard]] static std::uint64_t make_key(std::uint64_t first_code, std::uint64_t second_code) {
    return first_code << 32 | second_code;
  }
};

struct EncodingTable {
  FeaturePair features;
  KeyIndex keys;
  // For each key, and last for an unseen key: the frequency, followed by the means.
  Matrix encodings;
};

class TargetEncoder final : public Transformer {
 public:
  TargetEncoder(const Schema& schema, std::vector<EncodingTable> tables)
      : tables_(std::move(tables)),
        width_(get_target_encoding_width(schema)),
        kept_categories_(make_indices(schema.categorical_features.size())) {
    for (const EncodingTable& table : tables_) {
      if (table.features.first == table.features.second) std::erase(kept_categories_, table.features.first);
    }
  }

  [[nodiscard]] Schema transform_schema(const Schema& schema) const override {
    Schema transformed = schema;
    transformed.categorical_features = gather_elements(schema.categorical_features, kept_categories_);
    for (const EncodingTable& table : tables_) {
      const std::string& column = schema.categorical_features[table.features.first].name;
      std::string name = column;
      if (table.features.first != table.features.second)
        name += " * " + schema.categorical_features[table.features.second].name;
      transformed.numeric_features.push_back({name + " (frequency)", column});
      for (std::size_t mean = 1; mean < width_; ++mean)
        transformed.numeric_features.push_back(
            {name + " (target mean " + std::to_string(mean) + ")", column});
    }
    return transformed;
  }

  [[nodiscard]] Inputs transform(const Inputs& inputs, Rows rows) const override {
    Matrix numbers(rows.size(), inputs.numeric_values.get_column_count() + tables_.size() * width_);
    std::size_t column = inputs.numeric_values.get_column_count();
    for (const EncodingTable& table : tables_) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::uint32_t index = table.keys.find(table.features.get_key(inputs, rows[i]));
        for (std::size_t j = 0; j < width_; ++j) numbers(i, column + j) = table.encodings(index, j);
      }
      column += width_;
    }
    return add_unencoded_features(inputs, rows, std::move(numbers));
  }

  // `numbers` holds the encodings of `rows`, after the columns for the numeric features of `inputs`.
  [[nodiscard]] Inputs add_unencoded_features(const Inputs& inputs, Rows rows, Matrix numbers) const {
    BasicMatrix<std::int32_t> codes(rows.size(), kept_categories_.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::ranges::copy(inputs.numeric_values.get_row(rows[i]), numbers.get_row(i).begin());
      for (std::size_t j = 0; j < kept_categories_.size(); ++j)
        codes(i, j) = inputs.codes(rows[i], kept_categories_[j]);
    }
    return Inputs::from_matrices(std::move(numbers), std::move(codes),
                                 gather_elements(inputs.times, inputs.times.empty() ? Rows() : rows),
                                 gather_elements(inputs.series, inputs.series.empty() ? Rows() : rows));
  }

  [[nodiscard]] Record to_record() const override {
    std::vector<Record> records;
    for (const EncodingTable& table : tables_) {
      std::vector<double> codes;
      for (const std::uint64_t key : table.keys.get_keys()) {
        codes.push_back(static_cast<double>(key >> 32));
        codes.push_back(static_cast<std::uint32_t>(key));
      }
      records.emplace_back()
          .set("first", static_cast<double>(table.features.first))
          .set("second", static_cast<double>(table.features.second))
          .set("codes", std::move(codes))
          .set("encodings", table.encodings.as_view());
    }
    return Record().set("tables", std::move(records));
  }

  [[nodiscard]] std::size_t get_size_in_bytes() const override {
    std::size_t total = 0;
    for (const EncodingTable& table : tables_)
      total += table.keys.get_size_in_bytes() + table.encodings.get_values().size_bytes();
    return total;
  }

 private:
  std::vector<EncodingTable> tables_;
  std::size_t width_;
  // The categorical features that are not encoded on their own.
  std::vector<Row> kept_categories_;
};

// Fits the tables of one training set. A position is an index into its rows.
class TableFitter {
 public:
  TableFitter(const Dataset& data, Rows rows, std::uint64_t seed)
      : data_(data), rows_(rows), width_(get_target_encoding_width(data.schema)), seed_(seed) {
    summarize_rows();
    if (!data.inputs.times.empty()) {
      time_order_ = make_indices(rows.size());
      std::ranges::stable_sort(time_order_, {}, [&](Row position) { return get_time(position); });
    }
  }

  // Writes the cross-fitted encoding of each position to a row of `encoded`.
  [[nodiscard]] EncodingTable fit_table(FeaturePair features, MatrixView encoded) const {
    EncodingTable table{features};
    std::vector<std::uint32_t> key_indices(rows_.size());
    for (std::size_t position = 0; position < rows_.size(); ++position)
      key_indices[position] = table.keys.insert(features.get_key(data_.inputs, rows_[position]));
    std::vector<double> counts(table.keys.size() + 1, 0.0);
    Matrix sums(counts.size(), width_, 0.0);
    if (time_order_.empty()) {
      encode_by_fold(features, key_indices, counts, sums, encoded);
    } else {
      encode_by_time(key_indices, counts, sums, encoded);
    }
    table.encodings = Matrix(counts.size(), width_);
    for (std::size_t key = 0; key < counts.size(); ++key)
      write_encoding(counts[key] / rows_.size(), sums.get_row(key), table.encodings.get_row(key));
    return table;
  }

  // The weighted covariance of the cross-fitted means with the target: zero for an uninformative feature.
  [[nodiscard]] double compute_relevance(ConstMatrixView encoded) const {
    double relevance = 0;
    for (std::size_t position = 0; position < rows_.size(); ++position) {
      for (std::size_t j = 1; j < width_; ++j) {
        relevance += (encoded(position, j) - means_[j]) *
                     (row_sums_(position, j) - row_sums_(position, 0) * means_[j]);
      }
    }
    return std::isfinite(relevance) ? relevance : 0;
  }

 private:
  [[nodiscard]] double get_time(Row position) const { return data_.inputs.times[rows_[position]]; }

  void summarize_rows() {
    std::vector<Row> labels;
    if (data_.schema.get_output_count() > 1) {
      const std::vector<double> class_weights = sum_class_weights(data_, rows_);
      labels = make_indices(class_weights.size());
      std::ranges::stable_sort(labels, std::greater(), [&](Row label) { return class_weights[label]; });
    }
    row_sums_ = Matrix(rows_.size(), width_);
    means_.assign(width_, 0.0);
    for (std::size_t position = 0; position < rows_.size(); ++position) {
      const double weight = row_sums_(position, 0) = data_.get_weight(rows_[position]);
      const double target = data_.target[rows_[position]];
      for (std::size_t j = 1; j < width_; ++j)
        row_sums_(position, j) = weight * (labels.empty() ? target : target == labels[j - 1] ? 1 : 0);
      add_row(position, 1, means_);
    }
    prior_weight_ = prior_row_count * means_[0] / rows_.size();
    for (std::size_t j = 1; j < width_; ++j) means_[j] /= means_[0];
  }

  void add_row(std::size_t position, double sign, std::span<double> sums) const {
    for (std::size_t j = 0; j < width_; ++j) sums[j] += sign * row_sums_(position, j);
  }

  void write_encoding(double frequency, std::span<const double> sums, std::span<double> encoding) const {
    encoding[0] = frequency;
    for (std::size_t j = 1; j < width_; ++j) {
      // Subtracting the mean first encodes all keys without rows as exactly the same value.
      encoding[j] = means_[j] + (sums[j] - sums[0] * means_[j]) / (sums[0] + prior_weight_);
      if (!std::isfinite(encoding[j])) throw FitError("the target or the weights are too large to add up");
    }
  }

  // Both fill `counts` and `sums` with each key's totals.
  void encode_by_fold(FeaturePair features, std::span<const std::uint32_t> key_indices,
                      std::span<double> counts, MatrixView sums, MatrixView encoded) const {
    for (std::size_t position = 0; position < rows_.size(); ++position) {
      ++counts[key_indices[position]];
      add_row(position, 1, sums.get_row(key_indices[position]));
    }
    // Each table has its own folds, so that their errors are independent.
    std::vector<Row> order = make_indices(rows_.size());
    Random(seed_, "target encoding", {features.first, features.second}).shuffle(order);
    Matrix fold_sums(counts.size(), width_, 0.0);
    std::vector<double> other_sums(width_);
    for (std::size_t fold = 0; fold < fold_count; ++fold) {
      const std::size_t first = fold * order.size() / fold_count;
      const Rows positions = Rows(order).subspan(first, (fold + 1) * order.size() / fold_count - first);
      for (const Row position : positions) add_row(position, 1, fold_sums.get_row(key_indices[position]));
      for (const Row position : positions) {
        const std::uint32_t key = key_indices[position];
        for (std::size_t j = 0; j < width_; ++j) other_sums[j] = sums(key, j) - fold_sums(key, j);
        // A new row is not among those counted, so neither is this one.
        write_encoding((counts[key] - 1) / rows_.size(), other_sums, encoded.get_row(position));
      }
      for (const Row position : positions) std::ranges::fill(fold_sums.get_row(key_indices[position]), 0.0);
    }
  }

  void encode_by_time(std::span<const std::uint32_t> key_indices, std::span<double> counts, MatrixView sums,
                      MatrixView encoded) const {
    for (std::size_t first = 0, end = 0; first < time_order_.size(); first = end) {
      for (end = first + 1;
           end < time_order_.size() && get_time(time_order_[end]) == get_time(time_order_[first]);)
        ++end;
      const Rows positions = Rows(time_order_).subspan(first, end - first);
      for (const Row position : positions) {
        const std::uint32_t key = key_indices[position];
        write_encoding(counts[key] / std::max<std::size_t>(first, 1), sums.get_row(key),
                       encoded.get_row(position));
      }
      for (const Row position : positions) {
        ++counts[key_indices[position]];
        add_row(position, 1, sums.get_row(key_indices[position]));
      }
    }
  }

  const Dataset& data_;
  Rows rows_;
  std::size_t width_;
  std::uint64_t seed_;
  // For each position: its weight, followed by its weighted target or class indicators.
  Matrix row_sums_;
  // The total weight, followed by the overall means.
  std::vector<double> means_;
  double prior_weight_ = 0;
  // Empty without times.
  std::vector<Row> time_order_;
};

std::size_t count_keys(const Dataset& data, Rows rows, FeaturePair features) {
  KeyIndex keys;
  for (const Row row : rows) keys.insert(features.get_key(data.inputs, row));
  return keys.size();
}

// The single features, followed by the pairs of the most relevant features.
std::vector<FeaturePair> select_features(const Dataset& data, Rows rows, const TargetEncodingOptions& options,
                                         const TableFitter& fitter, FunctionRef<void()> check_interrupt) {
  std::vector<std::size_t> level_counts;
  std::vector<FeaturePair> selected;
  for (std::size_t feature = 0; feature < data.schema.categorical_features.size(); ++feature) {
    check_interrupt();
    level_counts.push_back(count_keys(data, rows, {feature, feature}));
    if (level_counts.back() >= options.min_levels) selected.push_back({feature, feature});
  }
  if (selected.empty() || options.max_pairs == 0) return selected;

  std::vector<double> relevances;
  Matrix encoded(rows.size(), get_target_encoding_width(data.schema));
  for (std::size_t feature = 0; feature < level_counts.size(); ++feature) {
    check_interrupt();
    (void)fitter.fit_table({feature, feature}, encoded);
    relevances.push_back(fitter.compute_relevance(encoded));
  }
  std::vector<Row> ranking = make_indices(level_counts.size());
  std::ranges::stable_sort(ranking, std::greater(), [&](Row feature) { return relevances[feature]; });

  const std::size_t single_count = selected.size();
  for (std::size_t rank = 1; rank < ranking.size(); ++rank) {
    for (const Row other : Rows(ranking).first(rank)) {
      if (selected.size() - single_count == options.max_pairs) return selected;
      const FeaturePair pair{other, ranking[rank]};
      const std::size_t max_levels = std::max(level_counts[pair.first], level_counts[pair.second]);
      check_interrupt();
      // A pair adds nothing if one of its features nearly determines the other.
      if (max_levels >= options.min_levels && count_keys(data, rows, pair) > 1.05 * max_levels)
        selected.push_back(pair);
    }
  }
  return selected;
}

}  // namespace

std::size_t get_target_encoding_width(const Schema& schema) {
  return 1 + std::min(schema.get_output_count(), max_encoded_classes);
}

FittedTransformer fit_target_encoder(const Dataset& data, Rows rows, const TargetEncodingOptions& options,
                                     std::uint64_t seed, Progress* progress) {
  const auto check_interrupt = [progress] {
    if (progress != nullptr) progress->throw_if_stopped();
  };
  const TableFitter fitter(data, rows, seed);
  const std::vector<FeaturePair> selected = select_features(data, rows, options, fitter, check_interrupt);
  const std::size_t width = get_target_encoding_width(data.schema);
  const std::size_t numeric_count = data.schema.numeric_features.size();
  Matrix numbers(rows.size(), numeric_count + selected.size() * width);
  std::vector<EncodingTable> tables(selected.size());
  parallel_for(selected.size(), [&](std::size_t index) {
    check_interrupt();
    tables[index] = fitter.fit_table(selected[index],
                                     numbers.as_view().slice_columns(numeric_count + index * width, width));
  });
  const auto encoder = std::make_shared<const TargetEncoder>(data.schema, std::move(tables));
  return {encoder,
          {.schema = encoder->transform_schema(data.schema),
           .inputs = encoder->add_unencoded_features(data.inputs, rows, std::move(numbers)),
           .target = gather_elements(data.target, rows),
           .weights = gather_elements(data.weights, data.weights.empty() ? Rows() : rows)}};
}

std::shared_ptr<const Transformer> load_target_encoder(const Record& record, const Schema& schema) {
  std::vector<EncodingTable> tables;
  for (const Record& stored : record.get_children("tables")) {
    EncodingTable& table = tables.emplace_back();
    table.features = {stored.get_index("first", schema.categorical_features.size()),
                      stored.get_index("second", schema.categorical_features.size())};
    const std::vector<int> codes = stored.get_integers("codes", 0, std::numeric_limits<int>::max());
    for (std::size_t i = 0; i + 1 < codes.size(); i += 2)
      table.keys.insert(FeaturePair::make_key(codes[i], codes[i + 1]));
    Record::require_valid_field(2 * table.keys.size() == codes.size(), "codes");
    table.encodings =
        stored.get_matrix("encodings", table.keys.size() + 1, get_target_encoding_width(schema));
    Record::require_valid_field(
        std::ranges::all_of(table.encodings.get_values(), [](double value) { return std::isfinite(value); }),
        "encodings");
  }
  return std::make_shared<const TargetEncoder>(schema, std::move(tables));
}

}  // namespace foldwise
