#include "learners.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "api/selection/search_plan.h"
#include "callbacks.h"

namespace foldwise::python {
namespace {

// Runs `work` with the GIL and the embedding program's BLAS thread count.
void call_python(FunctionRef<void()> work) {
  run_with_host_blas_threads([&] { run_with_gil(work); });
}

NamedValues to_named_values(const Params& params) {
  return {params.get_entries().begin(), params.get_entries().end()};
}

class PythonSweep final : public Sweep {
 public:
  PythonSweep(SharedPyObject source, const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : source_(std::move(source)), output_count_(data.schema.get_output_count()), context_(context) {
    // Copies, because Python may hold them after an interrupted run has ended.
    call_python([&] {
      data_ = share_object(nb::cast(data, nb::rv_policy::copy));
      plan_ = share_object(nb::cast(plan, nb::rv_policy::copy));
    });
  }

  void run(const SweepRequest& request) override {
    std::vector<NamedValues> candidates(request.candidates.size());
    std::ranges::transform(request.candidates, candidates.begin(), to_named_values);
    const std::vector<std::size_t> splits(request.splits.begin(), request.splits.end());
    const std::size_t training_rows = request.training_sink != nullptr ? request.max_training_rows : 0;
    call_python([&] {
      const nb::object python_request =
          nb::module_::import_("foldwise._types")
              .attr("Request")(*data_, *plan_, candidates, splits, training_rows, context_.seed,
                               context_.scaling == Scaling::standard);
      const nb::object items = source_->attr("predict_splits")(python_request);
      for (const nb::handle item : items) {
        context_.check_interrupt();
        forward_item(item, request);
      }
      algorithm_ = nb::cast<std::string>(source_->attr("algorithm"));
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return algorithm_; }

 private:
  void forward_item(nb::handle item, const SweepRequest& request) const {
    if (nb::len(item) == 2)
      return request.report_failure(nb::cast<std::size_t>(item[0]), nb::cast<std::string>(item[1]));
    const std::size_t split =
        nb::cast<std::optional<std::size_t>>(item[0]).value_or(PredictionBlock::per_row_splits);
    PredictionSink* const sink = nb::cast<bool>(item[1]) ? request.training_sink : request.held_out_sink;
    const auto candidates = nb::cast<std::vector<std::size_t>>(item[2]);
    const auto rows = nb::cast<Vector<Row>>(item[3]);
    const auto values = nb::cast<RowMajor<double>>(item[4]);
    if (values.shape(0) != candidates.size() || values.shape(1) != rows.size() * output_count_)
      throw std::logic_error("a block of predictions has the wrong shape");
    const PredictionBlock block{
        split, candidates, {rows.data(), rows.size()}, {values.data(), values.shape(0), values.shape(1)}};
    const nb::gil_scoped_release release;
    sink->consume(block);
  }

  SharedPyObject source_;
  SharedPyObject data_;
  SharedPyObject plan_;
  std::size_t output_count_;
  FitContext context_;
  std::string algorithm_;
};

class ExternalModel final : public Model {
 public:
  ExternalModel(SharedPyObject source, nb::handle fitted)
      : source_(std::move(source)), fitted_(share_object(fitted)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    call_python([&] {
      const auto values = nb::cast<Vector<double>>(source_->attr("predict")(
          *fitted_, to_view(inputs.numeric_values, inputs.owner), to_view(inputs.codes, inputs.owner),
          view_sparse_keys(inputs), to_array(rows)));
      if (values.size() != predictions.size()) throw std::logic_error("predictions have the wrong shape");
      std::copy_n(values.data(), values.size(), predictions.begin());
    });
  }

  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override { return {}; }

  // The estimator stays with its source, and the record holds its index there.
  [[nodiscard]] Record to_record() const override {
    double index = 0;
    call_python([&] { index = nb::cast<double>(source_->attr("store")(*fitted_)); });
    return Record().set("index", index);
  }

 private:
  SharedPyObject source_;
  SharedPyObject fitted_;
};

Parameter make_parameter(const GridAxis& axis, SimplerDirection simpler) {
  Parameter parameter{.name = axis.name, .default_value = axis.values.front(), .simpler_direction = simpler};
  for (const ParameterValue& value : axis.values) {
    if (const double* number = std::get_if<double>(&value)) {
      const bool is_integer = *number == std::floor(*number) && parameter.number_kind != NumberKind::real;
      parameter.number_kind = is_integer && std::abs(*number) < 1e15 ? NumberKind::integer : NumberKind::real;
      parameter.min_value = std::min(parameter.min_value, *number);
    } else {
      parameter.keywords.push_back(std::get<std::string>(value));
    }
  }
  return parameter;
}

class ExternalLearner final : public Learner {
 public:
  ExternalLearner(LearnerInfo info, nb::handle source)
      : Learner(std::move(info)), source_(share_object(source)) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {};
  }

  // The estimator's cost is unknown. This estimate, typical of a tree ensemble, only drives the progress bar.
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const double seconds_per_fit =
        0.01 + 1e-6 * static_cast<double>(data.get_row_count() * data.schema.get_feature_count());
    return {.seconds = seconds_per_fit * static_cast<double>(plan.get_split_count() * candidates.size())};
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    context.check_interrupt();
    return make_external_model([&] {
      return source_->attr("fit")(nb::cast(data, nb::rv_policy::copy), to_array(rows),
                                  to_named_values(params), context.seed);
    });
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& /*schema*/) const override {
    return make_external_model([&] { return source_->attr("load")(record.get_index("index", no_block)); });
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<PythonSweep>(source_, data, plan, context);
  }

 private:
  [[nodiscard]] std::unique_ptr<Model> make_external_model(FunctionRef<nb::object()> get_estimator) const {
    std::unique_ptr<Model> model;
    call_python([&] { model = std::make_unique<ExternalModel>(source_, get_estimator()); });
    return model;
  }

  SharedPyObject source_;
};

// Wraps a built-in learner and delegates its sweeps to a Python source, such as a cluster.
class RemoteSweepLearner final : public LearnerWrapper {
 public:
  RemoteSweepLearner(const std::shared_ptr<const Learner>& inner, SharedPyObject get_source)
      : LearnerWrapper(inner->get_info(), inner), get_source_(std::move(get_source)) {}

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    // Only dense features are sent to other machines.
    if (!data.schema.sparse_features.empty()) return inner_->make_sweep(data, plan, context);
    SharedPyObject source;
    call_python([&] {
      const nb::object chosen = (*get_source_)(get_info().name, get_info().variant);
      if (!chosen.is_none()) source = share_object(chosen);
    });
    if (source == nullptr) return inner_->make_sweep(data, plan, context);
    return std::make_unique<PythonSweep>(source, data, plan, context);
  }

 private:
  SharedPyObject get_source_;
};

}  // namespace

ModelSpec make_external_spec(nb::handle source) {
  LearnerInfo info{.name = nb::cast<std::string>(source.attr("name")),
                   .supports_regression = nb::cast<bool>(source.attr("regression")),
                   .supports_classification = nb::cast<bool>(source.attr("classification")),
                   .has_probabilities = nb::cast<bool>(source.attr("probabilities")),
                   .is_external = true};
  ParameterGrid grid;
  for (const nb::handle axis : source.attr("axes")) {
    grid.push_back(
        {nb::cast<std::string>(axis.attr("name")), nb::cast<std::vector<ParameterValue>>(axis.attr("keys"))});
    const int growth = nb::cast<int>(axis.attr("complexity_direction"));
    const SimplerDirection simpler = growth == 0  ? SimplerDirection::neither
                                     : growth > 0 ? SimplerDirection::lower
                                                  : SimplerDirection::higher;
    info.parameters.push_back(make_parameter(grid.back(), simpler));
  }
  return {std::make_shared<ExternalLearner>(std::move(info), source), std::move(grid)};
}

decltype(ExtensionHooks::wrap_learner) make_remote_adapter(nb::handle get_source) {
  return [shared_get_source = share_object(get_source)](
             std::shared_ptr<const Learner> learner) -> std::shared_ptr<const Learner> {
    if (learner->get_info().is_baseline || learner->get_info().is_external) return learner;
    return std::make_shared<RemoteSweepLearner>(learner, shared_get_source);
  };
}

}  // namespace foldwise::python
