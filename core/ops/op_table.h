#pragma once

#include <cstdint>
#include <span>

#include "core/model/model.h"
#include "core/ops/target.h"

// What each op allows when it is quantized. The planner, the verifier, the recipe editor and the
// manual all read this one table. An op that is not in it has no integer kernel.

namespace ql {

/// A set of integer kernels. A: static, by activation bits. W4: static with 4-bit weights.
/// D: dynamic-range, by weight bits. B: with a scale per block.
enum Kernels : uint16_t {
  kNoKernel = 0,
  kA8 = 1 << 0,
  kA16 = 1 << 1,
  kW4A8 = 1 << 2,
  kW4A16 = 1 << 3,
  kD8 = 1 << 4,
  kD4 = 1 << 5,
  kD2 = 1 << 6,
  kD4B = 1 << 7,
  kD2B = 1 << 8,
};

constexpr Kernels operator|(Kernels a, Kernels b) { return Kernels(uint16_t{a} | uint16_t{b}); }
constexpr Kernels operator&(Kernels a, Kernels b) { return Kernels(uint16_t{a} & uint16_t{b}); }

enum class ScaleRule : uint8_t {
  /// Each operand and the result have their own scale.
  kFree,
  /// Results take the scale of the one data operand.
  kSameAsInput,
  /// All data operands take the scale of the result, or one common scale if it is not a real one.
  kSameAsOutput,
  /// The kernel dictates the result's scale.
  kFixed,
};

constexpr bool shares_scale(ScaleRule rule) {
  return rule == ScaleRule::kSameAsInput || rule == ScaleRule::kSameAsOutput;
}

enum class Role : uint8_t {
  /// Real values that flow through the op, constant or not.
  kData,
  kWeight,
  kBias,
  /// Shapes, axes, indices and conditions: never quantized.
  kIndex,
  /// A variable that the op updates in place.
  kState,
};

struct FixedScale {
  float scale = 0;
  int32_t zero_point = 0;
};

struct WeightTraits {
  int8_t operand = -1;
  int8_t bias_operand = -1;
  /// The axis of output channels. BATCH_MATMUL's depends on its options; see channel_axis().
  int8_t axis = 0;
  /// The kernels that take a scale per channel.
  Kernels per_channel = kNoKernel;
};

struct OpTraits {
  OpCode code;
  ScaleRule rule;
  /// Right both with XNNPACK and with the built-in kernels.
  Kernels litert;
  Kernels micro;
  /// Compiled for the NPU rather than left to the CPU, if the op's shapes allow.
  Kernels ethos_u;
  Kernels edge_tpu;
  /// The op versions that introduced its int8 and int16 kernels.
  int8_t int8_version;
  int8_t int16_version;
  /// The highest rank that Micro's kernels take, float ones too; 0 for no limit.
  int8_t micro_dimensions = 0;
  WeightTraits weights = {};
  /// For kFixed with int8 results. With int16 it is always 1/32768 and 0.
  FixedScale fixed = {};

  bool has_weights() const { return weights.operand >= 0; }
  FixedScale fixed_scale(DataType type) const {
    return type == DataType::INT16 ? FixedScale{1.0F / 32768, 0} : fixed;
  }
};

std::span<const OpTraits> op_table();
/// Null for an op without integer kernels.
const OpTraits* find_traits(OpCode code);

/// The kernels that a model for `target` may use, on its accelerator or on its CPU.
Kernels kernels_on(const OpTraits& traits, Target target);

/// `traits.rule`, unless the target's kernel is stricter.
ScaleRule scale_rule_on(const OpTraits& traits, Target target);

/// The role of an operand that is present, in a float op or a quantized one.
Role role_of(const Subgraph& graph, const Op& op, int operand);

/// The axis of the weights along which scales may differ.
int channel_axis(const Op& op, const Tensor& weights);

/// Whether its operands and results have one scale.
inline bool shares_scale(OpCode code) {
  const OpTraits* traits = find_traits(code);
  return traits != nullptr && shares_scale(traits->rule);
}

}  // namespace ql
