// A fitted multilayer perceptron: a network, and the conversion of its outputs to predictions.
#pragma once

#include <memory>

#include "learners/model.h"
#include "learners/neural/network.h"

namespace foldwise::neural {

// A regression network predicts the standardized target, and predictions are clipped to the training range.
struct TargetScaling {
  double mean = 0;
  double standard_deviation = 1;
  Interval range;
};

// Cheap to copy: the network is shared.
class MlpModel final : public Model {
 public:
  MlpModel(Network network, Task task, TargetScaling target_scaling)
      : network_(std::make_shared<const Network>(std::move(network))),
        task_(task),
        target_scaling_(target_scaling) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override;
  [[nodiscard]] ModelDescription describe(const Schema& schema) const override;
  [[nodiscard]] Record to_record() const override;
  [[nodiscard]] static MlpModel load(const Record& record, const Schema& schema);

  [[nodiscard]] std::size_t get_size_in_bytes() const { return network_->get_size_in_bytes(); }

 private:
  std::shared_ptr<const Network> network_;
  Task task_;
  TargetScaling target_scaling_;
};

}  // namespace foldwise::neural
