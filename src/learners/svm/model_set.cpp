#include "learners/svm/model_set.h"

#include <algorithm>
#include <array>
#include <optional>

#include "learners/svm/row_arithmetic.h"

namespace foldwise::svm {
namespace {

constexpr std::size_t panel_size = PointPanels::panel_size;
constexpr std::array<std::string_view, 4> kernel_names = {"linear", "poly", "rbf", "sigmoid"};

// The features of one panel of queries, with a row for each term. No work is repeated if kernels are sorted.
class KernelFeatures {
 public:
  explicit KernelFeatures(const SvmModelSet& models)
      : models_(models),
        support_(make_indices(neighbors::get_point_count(models.support))),
        pairwise_(support_.size(), panel_size),
        values_(support_.size(), panel_size) {}

  void set_queries(EncodedFeatures queries) {
    queries_ = std::move(queries);
    kernel_.reset();
  }

  [[nodiscard]] ConstMatrixView compute_features(const Kernel& kernel) {
    const std::optional<Kernel> last = std::exchange(kernel_, kernel);
    if (kernel.kind == KernelKind::linear) {
      if (last != kernel) write_columns();
      return columns_;
    }
    if (!last || last->kind != kernel.kind) {
      PointPanels(queries_, make_indices(neighbors::get_point_count(queries_)))
          .compute_pairwise(kernel.get_pairwise_metric(), models_.support, support_, pairwise_);
    }
    if (last != kernel) kernel.apply(pairwise_.get_values(), values_.get_values());
    return values_;
  }

 private:
  void write_columns() {
    columns_ = Matrix(models_.encoder.width, panel_size, 0.0);
    for (std::size_t query = 0; query < neighbors::get_point_count(queries_); ++query) {
      for (std::size_t column = 0; column < queries_.numeric_values.get_column_count(); ++column)
        columns_(column, query) = queries_.numeric_values(query, column);
      for (const std::int32_t one_hot_index : queries_.one_hot_indices.get_row(query)) {
        if (one_hot_index != unseen_level) columns_(one_hot_index, query) = 1;
      }
    }
  }

  const SvmModelSet& models_;
  std::vector<Row> support_;
  EncodedFeatures queries_;
  std::optional<Kernel> kernel_;
  Matrix pairwise_;
  Matrix values_;
  Matrix columns_;
};

// `predictions` has a row for each query.
void predict_panel(const FittedCandidate& candidate, ConstMatrixView features, MatrixView predictions) {
  std::fill_n(predictions.data(), predictions.get_row_count() * predictions.get_column_count(), 0.0);
  std::array<double, panel_size> sums{};
  for (const DecisionFunction& decision_function : candidate.decision_functions) {
    combine_rows(features, decision_function.terms, decision_function.coefficients, decision_function.bias,
                 sums.data());
    for (std::size_t query = 0; query < predictions.get_row_count(); ++query) {
      if (predictions.get_column_count() == 1) {
        predictions(query, 0) = sums[query];
      } else {
        predictions(query, sums[query] < 0 ? decision_function.negative_class
                                           : decision_function.positive_class) += 1;
      }
    }
  }
}

DecisionFunction load_decision_function(const Record& record, std::size_t features, std::size_t classes) {
  const std::vector<int> terms = record.get_integers("terms", 0, features);
  return {.negative_class = record.get_index("below", classes),
          .positive_class = record.get_index("above", classes),
          .bias = record.get_number("bias"),
          .terms = {terms.begin(), terms.end()},
          .coefficients = record.get_numbers("coefficients", terms.size())};
}

}  // namespace

void SvmModelSet::predict(const Inputs& inputs, Rows rows, MatrixView values) const {
  std::vector<std::size_t> order = make_indices<std::size_t>(candidates.size());
  std::ranges::sort(order, {}, [&](std::size_t index) { return candidates[index].kernel; });
  KernelFeatures features(*this);
  for (std::size_t first = 0; first < rows.size(); first += panel_size) {
    const std::size_t count = std::min(panel_size, rows.size() - first);
    features.set_queries(encoder.encode(inputs, rows.subspan(first, count)));
    for (const std::size_t index : order) {
      predict_panel(candidates[index], features.compute_features(candidates[index].kernel),
                    {&values(index, first * output_count), count, output_count});
    }
  }
}

Record SvmModelSet::to_record() const {
  const Kernel& kernel = candidates[0].kernel;
  std::vector<Record> decision_functions;
  for (const DecisionFunction& decision_function : candidates[0].decision_functions) {
    decision_functions.push_back(Record()
                                     .set("below", static_cast<double>(decision_function.negative_class))
                                     .set("above", static_cast<double>(decision_function.positive_class))
                                     .set("bias", decision_function.bias)
                                     .set_numbers("terms", decision_function.terms)
                                     .set("coefficients", decision_function.coefficients));
  }
  return Record()
      .set("encoder", encoder.to_record())
      .set("support", neighbors::store_points(support))
      .set("kernel", kernel_names[static_cast<std::size_t>(kernel.kind)])
      .set("gamma", kernel.gamma)
      .set("coef0", kernel.coef0)
      .set("degree", static_cast<double>(kernel.degree))
      .set("machines", decision_functions);
}

SvmModelSet SvmModelSet::load(const Record& record, const Schema& schema) {
  const auto* const name = std::ranges::find(kernel_names, record.get_text("kernel"));
  Record::require_valid_field(name != kernel_names.end(), "kernel");
  FittedCandidate candidate{.kernel = {.kind = static_cast<KernelKind>(name - kernel_names.begin()),
                                       .gamma = record.get_number("gamma"),
                                       .coef0 = record.get_number("coef0"),
                                       .degree = record.get_index("degree", max_degree + 1)}};
  SvmModelSet loaded{.encoder = Encoder::load(record.get_child("encoder"), schema),
                     .output_count = schema.get_output_count()};
  loaded.support = neighbors::load_points(record.get_child("support"), loaded.encoder);
  const std::size_t features = candidate.kernel.kind == KernelKind::linear
                                   ? loaded.encoder.width
                                   : neighbors::get_point_count(loaded.support);
  for (const Record& decision_function : record.get_children("machines"))
    candidate.decision_functions.push_back(
        load_decision_function(decision_function, features, std::max<std::size_t>(1, schema.classes.size())));
  Record::require_valid_field(!candidate.decision_functions.empty(), "machines");
  loaded.candidates.push_back(std::move(candidate));
  return loaded;
}

}  // namespace foldwise::svm
