#include "serialization/model_record.h"

#include "learners/meta/ensemble.h"
#include "learners/meta/recalibration.h"

namespace foldwise {

std::shared_ptr<const Model> load_selected_model(const Learner& learner, const Record& record,
                                                 const Schema& schema) {
  return load_with_recalibration(record, schema, [&](const Record& inner) {
    return is_ensemble_record(inner) ? make_ensemble_learner()->load(inner, schema)
                                     : learner.load(inner, schema);
  });
}

}  // namespace foldwise
