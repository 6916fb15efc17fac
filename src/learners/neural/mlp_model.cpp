#include "learners/neural/mlp_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/string_format.h"

namespace foldwise::neural {

void MlpModel::predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const {
  constexpr std::size_t block_size = 96;
  const std::size_t output_count = network_->layers.back().output_size;
  ForwardPass pass(*network_, std::min(block_size, rows.size()));
  for (std::size_t begin = 0; begin < rows.size(); begin += block_size) {
    const Rows block = rows.subspan(begin, std::min(block_size, rows.size() - begin));
    const FloatView outputs = pass.run(*network_, network_->encoder->encode(inputs, block), block.size());
    for (std::size_t i = 0; i < block.size(); ++i) {
      const std::span<double> values = predictions.subspan((begin + i) * output_count, output_count);
      std::ranges::copy(outputs.get_row(i).first(output_count), values.begin());
      if (task_ == Task::classification) {
        convert_to_probabilities(values);
      } else {
        const auto& [mean, standard_deviation, range] = target_scaling_;
        values[0] = std::clamp(mean + standard_deviation * values[0], range.low, range.high);
      }
    }
  }
}

ModelDescription MlpModel::describe(const Schema& /*schema*/) const {
  const Architecture& architecture = network_->architecture;
  std::vector<std::string> sizes;
  sizes.reserve(architecture.hidden_sizes.size());
  for (const std::size_t size : architecture.hidden_sizes) sizes.push_back(format_with_commas(size));
  return {.summary = format_count(sizes.size(), "hidden layer") + " of " + format_list(sizes) + " " +
                     std::string(activation_names[std::to_underlying(architecture.activation)]) + " units."};
}

Record MlpModel::to_record() const {
  Record record = network_->to_record();
  if (task_ == Task::regression) {
    const auto& [mean, standard_deviation, range] = target_scaling_;
    record.set("target_mean", mean).set("target_deviation", standard_deviation);
    record.set("min_target", range.low).set("max_target", range.high);
  }
  return record;
}

MlpModel MlpModel::load(const Record& record, const Schema& schema) {
  TargetScaling scaling;
  if (schema.task == Task::regression) {
    scaling = {record.get_number("target_mean"),
               record.get_number("target_deviation"),
               {record.get_number("min_target"), record.get_number("max_target")}};
    Record::require_valid_field(std::isfinite(scaling.mean), "target_mean");
    Record::require_valid_field(std::isfinite(scaling.standard_deviation), "target_deviation");
    Record::require_valid_field(scaling.range.low <= scaling.range.high, "max_target");
  }
  return {Network::load(record, schema), schema.task, scaling};
}

}  // namespace foldwise::neural
