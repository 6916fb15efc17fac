#include "foldwise/version.h"

namespace foldwise {

std::string_view version() { return FOLDWISE_VERSION; }

}  // namespace foldwise
