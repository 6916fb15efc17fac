#pragma once

#include <string_view>

#include "core/function_ref.h"

namespace foldwise {

// Receives contents in consecutive chunks, so that they are never in memory at once.
using ByteSink = FunctionRef<void(std::string_view)>;

// Passes all of some contents to the sink.
using ByteSource = FunctionRef<void(ByteSink)>;

}  // namespace foldwise
