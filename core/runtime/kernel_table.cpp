#include "core/runtime/kernel.h"

/// Calls the function that a family's file in kernels/ defines.
#define QL_ADD_FAMILY(name)                \
  void add_##name##_kernels(KernelTable&); \
  add_##name##_kernels(table)

namespace ql {

const KernelTable& kernel_table() {
  static const KernelTable kernels = [] {
    KernelTable table;
    QL_ADD_FAMILY(activation);
    QL_ADD_FAMILY(arithmetic);
    QL_ADD_FAMILY(assembly);
    QL_ADD_FAMILY(binary);
    QL_ADD_FAMILY(control_flow);
    QL_ADD_FAMILY(convolution);
    QL_ADD_FAMILY(dense);
    QL_ADD_FAMILY(depthwise);
    QL_ADD_FAMILY(detection);
    QL_ADD_FAMILY(indexing);
    QL_ADD_FAMILY(lstm);
    QL_ADD_FAMILY(mean);
    QL_ADD_FAMILY(normalization);
    QL_ADD_FAMILY(ordering);
    QL_ADD_FAMILY(pooling);
    QL_ADD_FAMILY(quantization);
    QL_ADD_FAMILY(random);
    QL_ADD_FAMILY(rearrangement);
    QL_ADD_FAMILY(reduction);
    QL_ADD_FAMILY(resize);
    QL_ADD_FAMILY(rnn);
    QL_ADD_FAMILY(shapes);
    QL_ADD_FAMILY(slicing);
    QL_ADD_FAMILY(spectral);
    QL_ADD_FAMILY(stablehlo);
    QL_ADD_FAMILY(unary);
    QL_ADD_FAMILY(transposed_convolution);
    return table;
  }();
  return kernels;
}

void KernelTable::add(OpCode code, std::function<void(Call&)> run, Kernel::Purity purity) {
  builtin_[code] = {std::move(run), purity};
}

void KernelTable::add_custom(std::string name, std::function<void(Call&)> run) {
  custom_[std::move(name)] = {std::move(run)};
}

const Kernel* KernelTable::find(const Op& op) const {
  if (op.code == OpCode::CUSTOM) {
    const auto found = custom_.find(op.custom_code);
    return found == custom_.end() ? nullptr : &found->second;
  }
  const auto found = builtin_.find(op.code);
  return found == builtin_.end() ? nullptr : &found->second;
}

}  // namespace ql
