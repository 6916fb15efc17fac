#pragma once

#include <memory>
#include <string>

#include "inference/estimate.h"
#include "learners/learner.h"
#include "metrics/cluster_scores.h"

namespace foldwise {

struct TableFormat;

// The selected model, refitted, with all that is needed to apply it to another table and to check its
// cv_estimate.
struct FittedModel {
  Schema schema;
  std::shared_ptr<const Learner> learner;
  Params params;
  std::shared_ptr<const Model> model;
  ConfiguredMetric configured_metric;
  Estimate cv_estimate;
  // How the training table was read. Null until the model is saved, and for a model of format 1.
  std::shared_ptr<const TableFormat> table_format;
};

}  // namespace foldwise
