// `naive_bayes` with sparse features. Each is a multinomial sample within a class, as in scikit-learn's
// MultinomialNB: P(column | class) = (the class's sum in the column + alpha) / (its sum in all + alpha *
// columns).
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/string_format.h"
#include "data/sparse_encoder.h"
#include "data/sparse_products.h"
#include "foldwise/error.h"
#include "learners/discriminant/posterior.h"
#include "learners/sparse/sparse_learners.h"

namespace foldwise::sparse {
namespace {

Schema remove_sparse_features(Schema schema) {
  schema.sparse_features.clear();
  return schema;
}

struct ClassCounts {
  SparseEncoder encoder;
  // A row for each encoded column, and a padded column for each class.
  Matrix sums;
  // Of the vocabulary or the whole sparse matrix.
  std::size_t column_count = 0;
};

struct MultinomialCounts {
  std::vector<double> class_weights;
  std::vector<ClassCounts> features;

  static std::shared_ptr<const MultinomialCounts> fit(const Dataset& data, Rows rows) {
    MultinomialCounts counts{sum_class_weights(data, rows)};
    for (std::size_t index = 0; index < data.schema.sparse_features.size(); ++index) {
      const SparseFeature& feature = data.schema.sparse_features[index];
      const SparseBlock& block = *data.inputs.sparse_blocks[index];
      SparseEncoder encoder = SparseEncoder::fit(block, rows, Scaling::none);
      const SparseMatrix encoded = encoder.encode(block, rows);
      if (std::ranges::any_of(encoded.values, [](double value) { return value < 0; }))
        throw FitError(fmt::format("it needs counts, but {} has negative values", quote_text(feature.name)));
      Matrix sums(encoded.column_count, round_up_to_lanes(counts.class_weights.size()), 0.0);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const SparseRow entries = get_sparse_row(encoded, i);
        for (std::size_t entry = 0; entry < entries.size(); ++entry)
          sums(entries.columns[entry], data.get_class(rows[i])) +=
              data.get_weight(rows[i]) * entries.values[entry];
      }
      counts.features.push_back({std::move(encoder), std::move(sums),
                                 feature.is_text ? encoded.column_count : feature.column_count});
    }
    return std::make_shared<const MultinomialCounts>(std::move(counts));
  }

  // For each sparse feature. The last column has the sum of the columns that no training row has.
  [[nodiscard]] std::vector<SparseMatrix> encode_rows(const Inputs& inputs, Rows rows) const {
    std::vector<SparseMatrix> matrices;
    matrices.reserve(features.size());
    for (std::size_t index = 0; index < features.size(); ++index) {
      const SparseEncoder& encoder = features[index].encoder;
      SparseMatrix& encoded = matrices.emplace_back(encoder.get_width() + 1);
      for (const Row row : rows) {
        const double unseen_sum = encoder.append_entries(*inputs.sparse_blocks[index], row, 0, encoded);
        encoded.column_indices.push_back(encoder.get_width());
        encoded.values.push_back(unseen_sum);
        encoded.row_starts.push_back(encoded.values.size());
      }
    }
    return matrices;
  }

  // Of a model's log probabilities.
  [[nodiscard]] std::size_t count_values() const {
    std::size_t count = 1;
    for (const ClassCounts& feature : features) count += feature.sums.get_values().size();
    return count;
  }
};

class MultinomialModel final : public Model {
 public:
  // `dense` is null if there are no dense features.
  MultinomialModel(std::shared_ptr<const MultinomialCounts> counts, double alpha,
                   std::unique_ptr<Model> dense)
      : counts_(std::move(counts)), alpha_(alpha), dense_(std::move(dense)) {
    for (const ClassCounts& feature : counts_->features) {
      const std::size_t width = feature.sums.get_row_count();
      Matrix& logs = log_probabilities_.emplace_back(width + 1, feature.sums.get_column_count(), 0.0);
      for (std::size_t label = 0; label < counts_->class_weights.size() && feature.column_count > 0;
           ++label) {
        double total = alpha * feature.column_count;
        for (std::size_t column = 0; column < width; ++column) total += feature.sums(column, label);
        const double unseen = logs(width, label) = std::log(alpha / total);
        for (std::size_t column = 0; column < width; ++column)
          logs(column, label) = feature.sums(column, label) > 0
                                    ? std::log((feature.sums(column, label) + alpha) / total)
                                    : unseen;
      }
    }
  }

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    predict_encoded(inputs, rows, counts_->encode_rows(inputs, rows), predictions);
  }

  // `encoded` is MultinomialCounts::encode_rows of the same rows.
  void predict_encoded(const Inputs& inputs, Rows rows, std::span<const SparseMatrix> encoded,
                       std::span<double> predictions) const {
    Matrix scores = compute_dense_scores(inputs, rows, predictions);
    Matrix likelihoods(rows.size(), scores.get_column_count());
    for (std::size_t index = 0; index < log_probabilities_.size(); ++index) {
      multiply_sparse(encoded[index], log_probabilities_[index], likelihoods);
      combine_matrices(1, likelihoods, 1, scores);
    }
    const std::size_t class_count = counts_->class_weights.size();
    const std::size_t output_count = class_count > 2 ? class_count : 1;
    for (std::size_t i = 0; i < rows.size(); ++i)
      linear::write_probabilities(scores.get_row(i).first(class_count),
                                  predictions.subspan(i * output_count, output_count));
  }

  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override {
    return {.summary =
                "The frequency of each term or sparse column in each class, with the features taken as "
                "independent."};
  }

  [[nodiscard]] Record to_record() const override {
    std::vector<Record> features;
    features.reserve(counts_->features.size());
    for (const ClassCounts& feature : counts_->features)
      features.push_back(
          Record().set("encoder", feature.encoder.to_record()).set("sums", feature.sums.as_view()));
    Record record;
    record.set("class_weights", counts_->class_weights)
        .set("features", std::move(features))
        .set("alpha", alpha_);
    if (dense_) record.set("dense", dense_->to_record());
    return record;
  }

 private:
  // The log prior, or the log posterior of the dense features. Overwrites `scratch`.
  [[nodiscard]] Matrix compute_dense_scores(const Inputs& inputs, Rows rows,
                                            std::span<double> scratch) const {
    // A smaller probability of the first of two classes is lost in rounding.
    constexpr double min_probability = 1e-15;
    const std::vector<double>& weights = counts_->class_weights;
    if (dense_) dense_->predict(inputs, rows, scratch);
    Matrix scores(rows.size(), round_up_to_lanes(weights.size()), 0.0);
    for (std::size_t label = 0; label < weights.size(); ++label) {
      const double log_prior = std::log(weights[label]);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        scores(i, label) = log_prior;
        if (!dense_ || weights[label] == 0) continue;
        const double probability = weights.size() > 2 ? scratch[i * weights.size() + label]
                                   : label == 1       ? scratch[i]
                                                      : 1 - scratch[i];
        scores(i, label) = std::log(std::max(probability, min_probability));
      }
    }
    return scores;
  }

  std::shared_ptr<const MultinomialCounts> counts_;
  double alpha_;
  std::unique_ptr<Model> dense_;
  // For each sparse feature. The last row is for a column that no training row has.
  std::vector<Matrix> log_probabilities_;
};

Dataset remove_sparse_features(Dataset data) {
  data.schema.sparse_features.clear();
  data.inputs.sparse_blocks.clear();
  return data;
}

MultinomialModel fit_multinomial_model(std::shared_ptr<const MultinomialCounts> counts, const Learner& dense,
                                       const Dataset& dense_data, Rows rows, const Params& params,
                                       const FitContext& context) {
  return {std::move(counts), params.get_number("alpha"),
          dense_data.schema.get_feature_count() > 0 ? dense.fit(dense_data, rows, params, context) : nullptr};
}

class MultinomialSweep final : public Sweep {
 public:
  MultinomialSweep(const Learner& dense, const Dataset& data, const SplitPlan& plan,
                   const FitContext& context)
      : dense_(dense),
        data_(data),
        dense_data_(remove_sparse_features(data)),
        plan_(plan),
        context_(context) {}

  void run(const SweepRequest& request) override {
    const std::vector<std::size_t> candidates = make_indices<std::size_t>(request.candidates.size());
    parallel_for(request.splits.size(), [&](std::size_t i) {
      request.run_or_report_failure(candidates, [&] { run_split(request, request.splits[i], candidates); });
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return "sparse counts, once a split"; }

 private:
  // The rows are encoded once for a batch of candidates.
  void run_split(const SweepRequest& request, std::size_t split,
                 std::span<const std::size_t> candidates) const {
    constexpr std::size_t max_batch_values = 4'000'000;
    const std::vector<Row> training = plan_.get_training_rows(split);
    const auto counts = MultinomialCounts::fit(data_, training);
    const std::size_t batch_size = divide_round_up(max_batch_values, counts->count_values());
    for (std::size_t first = 0; first < candidates.size(); first += batch_size) {
      const auto batch = candidates.subspan(first, std::min(batch_size, candidates.size() - first));
      std::vector<MultinomialModel> models;
      models.reserve(batch.size());
      for (const std::size_t candidate : batch) {
        context_.check_interrupt();
        models.push_back(fit_multinomial_model(counts, dense_, dense_data_, training,
                                               request.candidates[candidate], context_));
      }
      request.emit_predictions(
          plan_, split, batch, data_.schema.get_output_count(), [&](Rows rows, MatrixView values) {
            const std::vector<SparseMatrix> encoded = counts->encode_rows(data_.inputs, rows);
            for (std::size_t i = 0; i < models.size(); ++i)
              models[i].predict_encoded(data_.inputs, rows, encoded, values.get_row(i));
          });
    }
  }

  const Learner& dense_;
  const Dataset& data_;
  Dataset dense_data_;
  const SplitPlan& plan_;
  FitContext context_;
};

class MultinomialLearner final : public LearnerWrapper {
 public:
  explicit MultinomialLearner(const LearnerPointer& dense)
      : LearnerWrapper(declare_sparse_support(dense->get_info()), dense) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    ParameterGrid grid = {{"alpha", {0.01, 0.03, 0.1, 0.3, 1.0}}};
    if (data.schema.get_feature_count() > 0) grid.push_back({"var_smoothing", {1e-3, 1e-1}});
    return grid;
  }

  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset /*preset*/) const override {
    for (const auto& block : data.inputs.sparse_blocks) {
      if (std::ranges::any_of(block->matrix->values, [](double value) { return value < 0; })) return {};
    }
    return {make_default_grid(data, context)};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const double value_count =
        count_sparse_values(data.inputs) + data.get_row_count() * data.schema.get_feature_count();
    const double class_count = data.schema.classes.size();
    return {.seconds = plan.get_split_count() * value_count *
                       (2e-8 + candidates.size() * (3e-9 + 1e-9 * class_count)),
            .bytes = value_count * (24 + 4 * class_count)};
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return std::make_unique<MultinomialModel>(fit_multinomial_model(
        MultinomialCounts::fit(data, rows), *inner_, remove_sparse_features(data), rows, params, context));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    const std::vector<Record>& features = record.get_children("features");
    Record::require_valid_field(
        schema.classes.size() >= 2 && features.size() == schema.sparse_features.size(), "features");
    MultinomialCounts counts{record.get_numbers("class_weights", schema.classes.size())};
    for (std::size_t index = 0; index < features.size(); ++index) {
      const SparseFeature& feature = schema.sparse_features[index];
      SparseEncoder encoder = SparseEncoder::load(features[index].get_child("encoder"), feature);
      const std::size_t width = encoder.get_width();
      counts.features.push_back(
          {std::move(encoder),
           features[index].get_matrix("sums", width, round_up_to_lanes(schema.classes.size())),
           feature.is_text ? width : feature.column_count});
    }
    return std::make_unique<MultinomialModel>(
        std::make_shared<const MultinomialCounts>(std::move(counts)), record.get_number("alpha"),
        schema.get_feature_count() > 0
            ? inner_->load(record.get_child("dense"), remove_sparse_features(schema))
            : nullptr);
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<MultinomialSweep>(*inner_, data, plan, context);
  }
};

}  // namespace

LearnerPointer add_multinomial_bayes(const LearnerPointer& dense) {
  return dispatch_by_storage(dense, std::make_shared<MultinomialLearner>(dense));
}

}  // namespace foldwise::sparse
