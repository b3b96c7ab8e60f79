#include "core/ops/saturation.h"

#include <limits>

namespace ql {

Range values_told_apart(OpCode code) {
  constexpr float kEndless = std::numeric_limits<float>::infinity();
  switch (code) {
    case OpCode::RELU: return {0, kEndless};
    case OpCode::RELU6: return {0, 6};
    case OpCode::RELU_0_TO_1: return {0, 1};
    case OpCode::RELU_N1_TO_1: return {-1, 1};
    case OpCode::HARD_SWISH: return {-3, kEndless};
    case OpCode::GELU: return {-4, kEndless};
    case OpCode::LOGISTIC: return {-6.5F, 6.5F};
    case OpCode::TANH: return {-3.25F, 3.25F};
    default: return {-kEndless, kEndless};
  }
}

bool only_clamps(OpCode code) {
  return code == OpCode::RELU || code == OpCode::RELU6 || code == OpCode::RELU_0_TO_1 ||
         code == OpCode::RELU_N1_TO_1;
}

}  // namespace ql
