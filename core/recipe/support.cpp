#include "core/recipe/support.h"

#include <fmt/format.h>

#include "core/ops/carriers.h"
#include "core/ops/kernel_limits.h"

namespace ql {
namespace {

using Obstacle = std::optional<std::string>;

bool rotates(Algorithm algorithm) {
  return algorithm == Algorithm::kHadamard || algorithm == Algorithm::kDecomposedHadamard;
}

/// Whether the scheme's weight settings bear on this kind of op.
bool uses_weights(const OpTraits& traits, const Scheme& scheme) {
  return traits.has_weights() &&
         (scheme.mode() != Mode::kStatic || traits.rule == ScaleRule::kFree);
}

Obstacle activations_problem(const TensorConfig& config) {
  if (config.kind == NumberKind::kFloat || (config.bits != 8 && config.bits != 16) ||
      !config.type()) {
    return "activations can be int8 or int16, and uint8 at inputs and outputs";
  }
  if (config.granularity != Granularity::kTensor) return "activations have one scale per tensor";
  if (config.bits == 16 && !config.symmetric) return "int16 activations must be symmetric";
  if (config.kind == NumberKind::kUnsigned && config.symmetric) return "uint8 cannot be symmetric";
  return std::nullopt;
}

Obstacle weights_problem(const Scheme& scheme) {
  if (!scheme.weights) return "the scheme says nothing of weights";
  const TensorConfig& config = *scheme.weights;
  if (scheme.algorithm == Algorithm::kFloatCasting) {
    if (config.type() == DataType::FLOAT16 && scheme.mode() == Mode::kWeightOnly) return {};
    return "float_casting makes 16-bit FLOAT weights for compute_precision FLOAT, and no others";
  }
  if (config.kind != NumberKind::kSigned || config.bits > 8 || !config.type()) {
    return "integer weights are signed and have 8, 4 or 2 bits";
  }
  if (scheme.algorithm == Algorithm::kMse &&
      (config.bits == 2 || config.granularity == Granularity::kBlock)) {
    return "MSE is defined for 8 and 4 bits, per tensor or channel";
  }
  if (!config.symmetric && scheme.algorithm != Algorithm::kMinMax &&
      scheme.algorithm != Algorithm::kGptq) {
    return fmt::format("{} makes symmetric weights only", traits_of(scheme.algorithm).title);
  }
  return std::nullopt;
}

/// The limits of kernels and targets, which `skip_checks` lifts.
Obstacle kernel_obstacle(const OpTraits& traits, const Scheme& scheme, Target target) {
  const std::string_view title = traits_of(target).title;
  if (scheme.mode() == Mode::kWeightOnly) {
    if (scheme.weights->granularity == Granularity::kBlock) {
      return "DEQUANTIZE cannot read blocks, so blockwise weights need a dynamic scheme";
    }
    const bool readable =
        target == Target::kLiteRt || (target == Target::kGpu && scheme.weights->bits >= 8);
    if (readable) return std::nullopt;
    return fmt::format("{} cannot widen {} weights", title, describe(scheme));
  }
  if (uses_weights(traits, scheme) && !scheme.weights->symmetric) {
    return "integer kernels need symmetric weights";
  }
  if (target == Target::kEthosU && vela_fails_on(traits.code)) {
    return fmt::format("Vela fails on a model with {}", op_code_name(traits.code));
  }
  if (kernel_for(traits, scheme) & kernels_on(traits, target)) return std::nullopt;
  if (traits.code == OpCode::DIV) {
    return "the integer kernels of DIV return garbage for quotients near zero";
  }
  Scheme named = {scheme.algorithm, scheme.activations, {}, true};
  if (uses_weights(traits, scheme)) named = scheme;
  return fmt::format("{} has no {} kernel for {}", title, describe(named),
                     op_code_name(traits.code));
}

/// Whether a tensor is an input or a result, other than that of preparing a constant.
bool is_computed(const Subgraph& graph, TensorId id) {
  using enum schema::BuiltinOperator;
  constexpr std::array kPreparing = {DEQUANTIZE, DENSIFY,     TRANSPOSE, RESHAPE,
                                     SQUEEZE,    EXPAND_DIMS, QUANTIZE,  FAKE_QUANT};
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    if (std::ranges::count(op->outputs, id) == 0) continue;
    if (std::ranges::count(kPreparing, op->code) == 0) return true;
    id = op->input(0);
  }
  return std::ranges::count(graph.inputs, id) > 0;
}

Obstacle shape_obstacle(const Subgraph& graph, const Op& op, const OpTraits& traits,
                        const Scheme& scheme, Target target) {
  const TensorId weights = op.input(traits.weights.operand);
  if (uses_weights(traits, scheme)) {
    if (!weights.valid()) return "it has no weights";
    const Tensor& tensor = graph.tensors[weights];
    const int axis = channel_axis(op, tensor);
    if (axis < 0 || axis >= std::ssize(tensor.shape) || tensor.elements() == 0) {
      return fmt::format("its weights have the shape {}", format_shape(tensor.shape));
    }
    const TensorConfig& config = *scheme.weights;
    const int32_t depth = tensor.shape.back();
    if (config.granularity == Granularity::kBlock &&
        (tensor.shape.size() != 2 || depth % config.block_size != 0)) {
      return fmt::format("its rows of {} weights do not divide into blocks of {}", depth,
                         config.block_size);
    }
    if (rotates(scheme.algorithm) && depth % 2 != 0) {
      return fmt::format("its rows of {} weights cannot be rotated, as their length is odd", depth);
    }
  }
  if (scheme.skip_checks || !scheme.integer_compute) return std::nullopt;
  const Kernels kernel = kernel_for(traits, scheme);
  const bool per_channel = uses_weights(traits, scheme) &&
                           scheme.weights->granularity == Granularity::kChannel &&
                           (traits.weights.per_channel & kernel);
  KernelUse use = {kernel, per_channel};
  if (target == Target::kMicro || (target == Target::kEthosU && !(kernel & traits.ethos_u))) {
    use.narrow_weights = op.code == OpCode::BATCH_MATMUL && !is_computed(graph, weights);
    if (Obstacle limit = micro_limit(graph, op, use)) return limit;
  }
  return kernel_limit(graph, op, use);
}

}  // namespace

Obstacle scheme_problem(const Scheme& scheme) {
  if (scheme.mode() == Mode::kFloat) return std::nullopt;
  if (scheme.min_weight_elements < 0) return "min_weight_elements cannot be negative";
  if (scheme.activations && !scheme.integer_compute) {
    return "integer activations need compute_precision INTEGER";
  }
  if (scheme.explicit_dequantize == scheme.integer_compute && !scheme.skip_checks &&
      scheme.algorithm != Algorithm::kFloatCasting) {
    return "explicit_dequantize goes with compute_precision FLOAT, and only with it";
  }
  const bool transforms_input = rotates(scheme.algorithm) || scheme.algorithm == Algorithm::kOscar;
  if (scheme.activations && (transforms_input || scheme.algorithm == Algorithm::kFloatCasting)) {
    return fmt::format("{} needs float activations", traits_of(scheme.algorithm).title);
  }
  return scheme.activations ? activations_problem(*scheme.activations) : weights_problem(scheme);
}

Kernels kernel_for(const OpTraits& traits, const Scheme& scheme) {
  const bool weighted = uses_weights(traits, scheme) && scheme.weights;
  const int bits = weighted ? scheme.weights->bits : 8;
  const bool blocks = weighted && scheme.weights->granularity == Granularity::kBlock;
  return kernel_of(scheme.mode() == Mode::kStatic ? scheme.activations->bits : 0, bits, blocks);
}

Obstacle why_unsupported(std::optional<OpCode> code, const Scheme& scheme, Target target) {
  const Mode mode = scheme.mode();
  if (mode == Mode::kFloat) return std::nullopt;
  if (auto problem = scheme_problem(scheme)) return problem;
  if (!code) {
    if (mode != Mode::kStatic) return "inputs and outputs have no weights";
    if (scheme.activations->bits == 8 || traits_of(target).int16) return std::nullopt;
    return fmt::format("{} has no int16 activations", traits_of(target).title);
  }
  if (is_carrier(*code) && mode == Mode::kStatic &&
      scheme.activations->kind == NumberKind::kSigned) {
    return why_unsupported(std::nullopt, scheme, target);
  }
  const OpTraits* traits = find_traits(*code);
  if (mode != Mode::kStatic && (traits == nullptr || !traits->has_weights())) {
    return fmt::format("{} has no weights to quantize", op_code_name(*code));
  }
  if (traits == nullptr)
    return fmt::format("there is no integer kernel for {}", op_code_name(*code));
  if (mode == Mode::kStatic && scheme.activations->kind == NumberKind::kUnsigned) {
    return "uint8 is for inputs and outputs only";
  }
  if (uses_weights(*traits, scheme)) {
    if (auto problem = weights_problem(scheme)) return problem;
  }
  const bool dense = *code == OpCode::FULLY_CONNECTED;
  if ((rotates(scheme.algorithm) && !dense && *code != OpCode::EMBEDDING_LOOKUP) ||
      (scheme.algorithm == Algorithm::kOscar && !dense)) {
    return fmt::format("{} does not apply to {}", traits_of(scheme.algorithm).title,
                       op_code_name(*code));
  }
  return scheme.skip_checks ? std::nullopt : kernel_obstacle(*traits, scheme, target);
}

Obstacle why_unsupported(const Subgraph& graph, OpId op, const Scheme& scheme, Target target) {
  if (!op.valid()) return why_unsupported(std::nullopt, scheme, target);
  const Op& described = graph.ops[op];
  if (auto obstacle = why_unsupported(described.code, scheme, target)) return obstacle;
  if (scheme.mode() == Mode::kFloat) return std::nullopt;
  if (is_opaque_composite(described)) return "runtimes take this composite in float only";
  if (is_carrier(described.code)) return std::nullopt;
  return shape_obstacle(graph, described, *find_traits(described.code), scheme, target);
}

}  // namespace ql
