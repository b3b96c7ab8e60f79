// QUANTIZE, DEQUANTIZE and DENSIFY. Reading an operand and setting an output do all their work.

#include "core/runtime/kernel.h"

namespace ql {

void add_quantization_kernels(KernelTable& table) {
  const auto convert = [](Call& call) { call.set_output(0, call.input(0)); };
  table.add(OpCode::QUANTIZE, convert);
  table.add(OpCode::DEQUANTIZE, convert);
  table.add(OpCode::DENSIFY, [](Call& call) { call.set_output(0, call.stored_input(0)); });
}

}  // namespace ql
