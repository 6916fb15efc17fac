#pragma once

#include "core/function_ref.h"

namespace foldwise::testing {

// Runs `test` once with each instruction set that was compiled and that this processor has.
void for_each_vector_target(FunctionRef<void()> test);

}  // namespace foldwise::testing
