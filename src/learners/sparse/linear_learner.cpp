#include "learners/sparse/linear_learner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/string_format.h"
#include "data/sparse_products.h"
#include "learners/logistic/link.h"
#include "learners/logistic/model.h"

namespace foldwise::sparse {
namespace {

constexpr std::size_t prediction_block_rows = 1024;

// `encoded` has ones in the intercept's column.
void write_linear_predictions(const SparseMatrix& encoded, const LinearFunctions& functions,
                              std::span<double> predictions) {
  const std::size_t row_count = encoded.get_row_count();
  if (row_count == 0) return;
  Matrix scores(row_count, functions.coefficients.get_column_count());
  multiply_sparse(encoded, functions.coefficients, scores);
  if (functions.classes.empty()) {
    const std::size_t output_count = predictions.size() / row_count;
    for (std::size_t row = 0; row < row_count; ++row)
      std::copy_n(&scores(row, 0), output_count, &predictions[row * output_count]);
    return;
  }
  Matrix logits(logistic::count_outputs(functions.classes.size()), logistic::round_up_to_vector(row_count),
                0.0);
  for (std::size_t output = 0; output < logits.get_row_count(); ++output) {
    for (std::size_t row = 0; row < row_count; ++row) logits(output, row) = scores(row, output);
  }
  logistic::write_predictions(logits.as_view().slice_columns(0, row_count), functions.classes, predictions);
}

class SparseLinearModel final : public Model {
 public:
  SparseLinearModel(SparseDesign design, LinearFunctions functions)
      : design_(std::move(design)), functions_(std::move(functions)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    write_linear_predictions(design_.encode(inputs, rows, 1), functions_, predictions);
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    constexpr std::size_t max_listed_columns = 20;
    const std::size_t width = design_.get_width();
    ModelDescription description{
        .summary = fmt::format(
            "A weighted sum of {}. Of a text or a sparse matrix, the {} largest weights are listed.",
            format_count(width, "column"), max_listed_columns),
        .coefficients = {{"(intercept)", get_output_values(schema, width, 1)}}};
    const Encoder& dense = design_.dense;
    const std::vector<std::string> names = dense.get_column_names(schema);
    for (std::size_t column = 0; column < dense.width; ++column) {
      const bool is_numeric = column < dense.scale_factors.size();
      const std::vector<double> values =
          get_output_values(schema, column, is_numeric ? dense.scale_factors[column] : 1);
      for (std::size_t output = 0; is_numeric && output < values.size(); ++output)
        description.coefficients.front().values[output] -= values[output] * dense.centre[column];
      description.coefficients.push_back({names[column], values});
    }
    std::size_t first = dense.width;
    for (std::size_t index = 0; index < design_.blocks.size(); ++index) {
      const SparseEncoder& block = design_.blocks[index];
      for (const std::size_t column : find_largest_columns(first, block.get_width(), max_listed_columns)) {
        description.coefficients.push_back(
            {block.get_column_name(schema.sparse_features[index], column),
             get_output_values(schema, first + column, block.get_unit_factor(column))});
      }
      first += block.get_width();
    }
    return description;
  }

  [[nodiscard]] Record to_record() const override {
    return Record()
        .set("design", design_.to_record())
        .set_numbers("classes", functions_.classes)
        .set("coefficients", functions_.coefficients.as_view());
  }

 private:
  // Among the `count` columns from `first`, and relative to it.
  [[nodiscard]] std::vector<std::size_t> find_largest_columns(std::size_t first, std::size_t count,
                                                              std::size_t max_count) const {
    std::vector<double> magnitudes(count, 0.0);
    for (std::size_t column = 0; column < count; ++column) {
      for (const double value : functions_.coefficients.get_row(first + column))
        magnitudes[column] = std::fmax(magnitudes[column], std::abs(value));
    }
    std::vector<std::size_t> columns = make_indices<std::size_t>(count);
    std::ranges::stable_sort(columns, std::greater(), [&](std::size_t column) { return magnitudes[column]; });
    columns.resize(std::min(count, max_count));
    return columns;
  }

  // A class that the training rows lacked has no coefficient.
  [[nodiscard]] std::vector<double> get_output_values(const Schema& schema, std::size_t column,
                                                      double factor) const {
    const std::span<const int> classes = functions_.classes;
    const bool is_by_class = !classes.empty() && schema.get_output_count() > 1;
    std::vector<double> values(schema.get_output_count(), missing);
    if (is_by_class) values[classes.front()] = 0;
    const std::size_t count = is_by_class ? logistic::count_outputs(classes.size()) : values.size();
    for (std::size_t output = 0; output < count; ++output)
      values[is_by_class ? classes.last(count)[output] : output] =
          factor * functions_.coefficients(column, output);
    return values;
  }

  SparseDesign design_;
  LinearFunctions functions_;
};

PathInputs make_path_inputs(const SparseDesign& design, const Dataset& data, Rows rows, const Params& params,
                            const FitContext& context) {
  const bool has_options =
      std::ranges::contains(params.get_entries(), "fit_intercept", &Params::Entry::first);
  const linear::Intercept intercept =
      has_options ? linear::Intercept::from_params(params) : linear::Intercept();
  return {data, rows, params, context, intercept, design.encode(data.inputs, rows, intercept.column_value)};
}

LinearFunctions fit_functions(PathFit& fit, const PathInputs& inputs, const Params& params) {
  LinearFunctions functions = fit(params);
  for (double& intercept : functions.coefficients.get_row(inputs.matrix.column_count - 1))
    intercept *= inputs.intercept.column_value;
  return functions;
}

class SparseLinearSweep final : public Sweep {
 public:
  SparseLinearSweep(const SparseLinearLearner& learner, const Dataset& data, const SplitPlan& plan,
                    const FitContext& context)
      : learner_(learner), data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    const std::vector<std::vector<std::size_t>> paths = learner_.group_paths(request.candidates);
    parallel_for(request.splits.size(), [&](std::size_t i) { run_split(request, request.splits[i], paths); });
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return learner_.get_algorithm_name(); }

 private:
  struct EncodedBlock {
    Rows rows;
    PredictionSink* sink = nullptr;
    SparseMatrix matrix;
  };

  void run_split(const SweepRequest& request, std::size_t split,
                 std::span<const std::vector<std::size_t>> paths) const {
    const std::vector<Row> training = plan_.get_training_rows(split);
    const SparseDesign design = SparseDesign::fit(data_, training, context_.scaling);
    const std::vector<PredictionTarget> targets = request.get_targets(plan_, split);
    std::vector<EncodedBlock> blocks;
    for (const PredictionTarget& target : targets) {
      for (std::size_t first = 0; first < target.rows.size(); first += prediction_block_rows) {
        const Rows rows =
            Rows(target.rows).subspan(first, std::min(prediction_block_rows, target.rows.size() - first));
        blocks.push_back({rows, target.sink, design.encode(data_.inputs, rows, 1)});
      }
    }
    parallel_for(paths.size(), [&](std::size_t path) {
      PathInputs inputs =
          make_path_inputs(design, data_, training, request.candidates[paths[path].front()], context_);
      for (const std::size_t candidate : paths[path]) inputs.path.push_back(request.candidates[candidate]);
      PathFit fit = learner_.make_path_fit(inputs);
      for (const std::size_t& candidate : paths[path]) {
        request.run_or_report_failure({&candidate, 1}, [&] {
          const LinearFunctions functions = fit_functions(fit, inputs, request.candidates[candidate]);
          for (const EncodedBlock& block : blocks) {
            Matrix values(1, block.rows.size() * data_.schema.get_output_count());
            write_linear_predictions(block.matrix, functions, values.get_values());
            block.sink->consume({split, {&candidate, 1}, block.rows, values});
          }
        });
      }
    });
  }

  const SparseLinearLearner& learner_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
};

}  // namespace

std::move_only_function<Matrix(linear::Penalty)> make_penalized_solver(
    const PathInputs& inputs, std::unique_ptr<linear::ScoreLoss> loss, bool has_l1_penalty,
    NewtonOptions options) {
  if (!has_l1_penalty) {
    return [solver = TruncatedNewton({inputs.matrix, std::move(loss), inputs.intercept.is_penalized}, options,
                                     inputs.context)](linear::Penalty penalty) mutable {
      return solver.solve(penalty.l2);
    };
  }
  // A ColumnMatrix adds the intercept's column itself, as its first.
  const std::size_t width = inputs.matrix.column_count - 1;
  SparseMatrix features{.column_count = width};
  for (std::size_t row = 0; row < inputs.rows.size(); ++row) {
    const SparseRow entries = get_sparse_row(inputs.matrix, row);
    const std::size_t count = entries.size() - (inputs.intercept.column_value != 0 ? 1 : 0);
    features.column_indices.append_range(entries.columns.first(count));
    features.values.append_range(entries.values.first(count));
    features.row_starts.push_back(features.values.size());
  }
  auto columns = std::make_unique<const linear::ColumnMatrix>(features, inputs.intercept);
  linear::ProximalNewton solver(*columns, std::move(loss), inputs.context);
  const double constant = inputs.intercept.column_value;
  return [columns = std::move(columns), solver = std::move(solver), width,
          constant](linear::Penalty penalty) mutable {
    const Matrix solution = solver.solve(penalty);
    Matrix coefficients(width + 1, round_up_to_lanes(solution.get_row_count()), 0.0);
    for (std::size_t output = 0; output < solution.get_row_count(); ++output) {
      for (std::size_t column = 0; column < width; ++column)
        coefficients(column, output) = solution(output, 1 + column);
      if (constant != 0) coefficients(width, output) = solution(output, 0) / constant;
    }
    return coefficients;
  };
}

std::vector<std::vector<std::size_t>> SparseLinearLearner::group_paths(
    std::span<const Params> candidates) const {
  std::vector<std::vector<std::size_t>> paths;
  for (std::vector<std::size_t>& group : group_candidates_ignoring(candidates, {strength_name_})) {
    // No penalty at all needs another solver than an L1 penalty, and gains nothing from a warm start.
    std::erase_if(group, [&](std::size_t candidate) {
      const bool is_alone =
          strength_name_.empty() || candidates[candidate].has_keyword(strength_name_, "none");
      if (is_alone) paths.push_back({candidate});
      return is_alone;
    });
    std::ranges::stable_sort(group, [&](std::size_t a, std::size_t b) {
      return is_simpler(get_info().parameters, candidates[a], candidates[b]);
    });
    if (!group.empty()) paths.push_back(std::move(group));
  }
  return paths;
}

CostEstimate SparseLinearLearner::estimate_cost(const Dataset& data, const SplitPlan& plan,
                                                std::span<const Params> candidates) const {
  constexpr double seconds_per_value = 1.5e-9;
  // Encoding a split, and the first fit of a path.
  constexpr double setup_pass_count = 60;
  const double value_count =
      count_sparse_values(data.inputs) + data.get_row_count() * (3.0 + data.schema.get_feature_count());
  const double output_count = data.schema.get_output_count();
  // One pass of the softmax serves several outputs.
  const double pass_cost =
      get_info().has_probabilities && output_count > 1 ? 2 + output_count / 2 : output_count;
  double pass_count = setup_pass_count * group_paths(candidates).size();
  for (const Params& params : candidates) pass_count += estimate_pass_count(params);
  const double training_fraction = plan.get_mean_training_size() / data.get_row_count();
  const double column_count =
      std::min<double>(value_count / 4, data.schema.get_total_feature_count() + max_vocabulary_size);
  return {.seconds = plan.get_split_count() * training_fraction * pass_count * pass_cost * value_count *
                     seconds_per_value,
          .bytes = 2 * (36 * value_count + 100 * output_count * (data.get_row_count() + column_count))};
}

LinearFunctions SparseLinearLearner::fit_on_design(const SparseDesign& design, const Dataset& data, Rows rows,
                                                   const Params& params, const FitContext& context) const {
  const PathInputs inputs = make_path_inputs(design, data, rows, params, context);
  PathFit path_fit = make_path_fit(inputs);
  return fit_functions(path_fit, inputs, params);
}

std::unique_ptr<Model> SparseLinearLearner::fit(const Dataset& data, Rows rows, const Params& params,
                                                const FitContext& context) const {
  SparseDesign design = SparseDesign::fit(data, rows, context.scaling);
  LinearFunctions functions = fit_on_design(design, data, rows, params, context);
  return std::make_unique<SparseLinearModel>(std::move(design), std::move(functions));
}

std::unique_ptr<Model> SparseLinearLearner::load(const Record& record, const Schema& schema) const {
  SparseDesign design = SparseDesign::load(record.get_child("design"), schema);
  LinearFunctions functions{.classes = record.get_integers("classes", 0, schema.classes.size())};
  const bool has_logits = !schema.classes.empty() && get_info().has_probabilities;
  Record::require_valid_field(
      functions.classes.empty() != has_logits &&
          std::ranges::adjacent_find(functions.classes, std::greater_equal()) == functions.classes.end(),
      "classes");
  const std::size_t output_count =
      has_logits ? logistic::count_outputs(functions.classes.size()) : schema.get_output_count();
  functions.coefficients =
      record.get_matrix("coefficients", design.get_width() + 1, round_up_to_lanes(output_count));
  return std::make_unique<SparseLinearModel>(std::move(design), std::move(functions));
}

std::unique_ptr<Sweep> SparseLinearLearner::make_sweep(const Dataset& data, const SplitPlan& plan,
                                                       const FitContext& context) const {
  return std::make_unique<SparseLinearSweep>(*this, data, plan, context);
}

}  // namespace foldwise::sparse
