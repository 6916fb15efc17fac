#include "support/vector_targets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace foldwise::testing {

void for_each_vector_target(FunctionRef<void()> test) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace foldwise::testing
