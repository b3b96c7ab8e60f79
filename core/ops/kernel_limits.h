#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/ops/op_table.h"

// What the table's cells cannot say: the forms of an op that its integer kernels fail on, and what
// each runtime has at all.

namespace ql {

/// The kernel for activations of that many bits, or 0 for float ones, and for such weights. An op
/// without weights counts as having 8-bit ones. None if no op has such a kernel.
Kernels kernel_of(int activation_bits, int weight_bits, bool blocks);

struct KernelUse {
  Kernels kernel = kNoKernel;
  bool per_channel = false;
  /// The weights of an int16 op are narrower than that, as stored ones are.
  bool narrow_weights = false;
};

/// Why a LiteRT kernel that the table lists would refuse this op or get it wrong, as a clause. It
/// reads shapes and options only, so it serves for an op before and after it is quantized.
std::optional<std::string> kernel_limit(const Subgraph& graph, const Op& op, KernelUse use);

/// The same for LiteRT Micro. Some of its limits hold for float ops, which use no kernel.
std::optional<std::string> micro_limit(const Subgraph& graph, const Op& op, KernelUse use);

/// Bits of a weight under that kernel.
int weight_bits(Kernels kernel);

/// Whether one QUANTIZE op turns the one type into the other on the target's CPU.
bool can_quantize(DataType from, DataType to, Target target);

bool is_comparison(OpCode code);
/// Why a comparison would get an operand with this scale wrong, as a clause.
std::optional<std::string> comparison_limit(DataType type, double scale);

/// Vela starts to rewrite these ops for the Ethos-U55, cannot finish, and gives up on the model.
bool vela_fails_on(OpCode code);

/// LSTM, RNN and SVDF in all their forms.
bool is_recurrent(OpCode code);

/// Whether LiteRT Micro has the op for any type.
bool micro_has(OpCode code);

/// Whether the target's runtime comes with this custom op.
bool is_registered_custom_op(std::string_view name, Target target);

}  // namespace ql
