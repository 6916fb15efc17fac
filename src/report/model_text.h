#pragma once

#include "report/text_writer.h"
#include "serialization/fitted_model.h"

namespace foldwise {

// Writes `heading` and the model's summary, then its coefficients or rules. Writes nothing if the model's
// description is empty.
void add_model_description(TextWriter& writer, std::string_view heading, const FittedModel& fitted);

}  // namespace foldwise
