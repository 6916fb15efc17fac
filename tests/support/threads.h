#pragma once

#include <cstddef>

#include "core/function_ref.h"

namespace foldwise::testing {

// As run_with_threads, but on exactly `thread_count` threads, even if the machine has fewer cores.
void run_with_exact_threads(std::size_t thread_count, FunctionRef<void()> call);

}  // namespace foldwise::testing
