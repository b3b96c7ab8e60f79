#pragma once

#include <gtest/gtest.h>

#include "core/numeric/dispatch.h"
// The line above chooses the targets that this one lists.
#include <hwy/targets.h>

namespace ql::test {

/// Runs `check` with the vector code for each instruction set that this processor has.
template <class Check>
void for_each_instruction_set(Check check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace ql::test
