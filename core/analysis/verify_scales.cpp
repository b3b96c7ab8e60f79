// What the kernels of static ops demand of, or silently assume about, their activations' scales.

#include <cmath>

#include "core/analysis/verify_op.h"

namespace ql {
namespace {

/// These refuse to load unless scales are equal to the last bit; the rest never look.
bool compares_scales(OpCode code) {
  switch (code) {
    case OpCode::BATCH_TO_SPACE_ND:
    case OpCode::CONCATENATION:
    case OpCode::EXPAND_DIMS:
    case OpCode::FILL:
    case OpCode::MIRROR_PAD:
    case OpCode::PACK:
    case OpCode::PADV2:
    case OpCode::REDUCE_MAX:
    case OpCode::REDUCE_MIN:
    case OpCode::SPACE_TO_BATCH_ND:
    case OpCode::UNPACK: return true;
    default: return false;
  }
}

void check_same_scale(const CheckedOp& checked) {
  // The uint8 concatenation rescales its operands.
  if (checked.results.empty() ||
      (checked.op.code == OpCode::CONCATENATION && checked.type() == DataType::UINT8)) {
    return;
  }
  std::vector<TensorId> tensors = checked.activations();
  if (checked.weights.valid()) tensors.push_back(checked.weights);
  const TensorId result = checked.results.front();
  for (const TensorId id : tensors) {
    if (same_meaning(checked[id], checked[result]) &&
        (!compares_scales(checked.op.code) || checked.scale(id) == checked.scale(result))) {
      continue;
    }
    checked.error("same-scale", "does not rescale, but {} is {} and {} is {}", checked.name(id),
                  describe_stored(checked[id]), checked.name(result),
                  describe_stored(checked[result]));
  }
}

void check_fixed_scale(const CheckedOp& checked) {
  const TensorId result = checked.results.front();
  const DataType type = checked[result].type;
  FixedScale wanted = checked.traits->fixed_scale(type);
  if (type == DataType::UINT8) wanted.zero_point += 128;
  if (type != checked.type()) wanted = {1.0F / 65536, -32768};
  const double tolerance = checked.op.code == OpCode::SOFTMAX ? 1e-3 : 0;
  if (std::abs(checked.scale(result) / wanted.scale - 1) <= tolerance &&
      checked.zero_point(result) == wanted.zero_point) {
    return;
  }
  // LiteRT builds its 8-bit TANH table from the result's parameters; other runtimes do not.
  const bool tabulated = checked.op.code == OpCode::TANH && type != DataType::INT16;
  if (tabulated && checked.target == Target::kLiteRt) return;
  checked.error("fixed-scale", "writes scale {} and zero point {}, but {} is {}", wanted.scale,
                wanted.zero_point, checked.name(result), describe_stored(checked[result]));
}

void check_int16_zero_points(const CheckedOp& checked) {
  for (const TensorId id : checked.activations()) {
    if (checked[id].type != DataType::INT16 || checked.zero_point(id) == 0) continue;
    checked.error("int16-zero-point", "needs int16 to be symmetric, but {} has zero point {}",
                  checked.name(id), checked.zero_point(id));
  }
}

void check_multiplier(const CheckedOp& checked, double ratio, double limit) {
  if (ratio < limit) return;
  checked.error("multiplier", "rescales its result by {:.3g}, and its kernel fails from {:g} on",
                ratio, limit);
}

void check_delegated(const CheckedOp& checked, double ratio, double least, double most) {
  if (checked.target != Target::kLiteRt || type_bits(checked.type()) != 8) return;
  if (ratio >= least && ratio < most) return;
  checked.warn("xnnpack", "runs without XNNPACK, which rescales by {:.3g} to {:.3g}, not by {:.3g}",
               least, most, ratio);
}

/// With this option and only powers of two, the int16 kernel shifts at most one operand, down.
void check_power_of_two_sum(const CheckedOp& checked, double first, double second, double result) {
  const auto is_power = [](double scale) {
    return std::abs(std::log2(scale) - std::round(std::log2(scale))) < 1e-3;
  };
  if (checked.type() != DataType::INT16 || checked.option("pot_scale_int16") == 0 ||
      !is_power(first) || !is_power(second) || !is_power(result) ||
      std::round(std::log2(std::max(first, second) / result)) == 0) {
    return;
  }
  checked.error("power-of-two",
                "has pot_scale_int16 set, so its larger operand scale must equal its result's");
}

/// The kernel shifts a quotient right by up to 31 + log2(divisor) - log2(ratio) bits, and a shift
/// by more than 31 wraps around.
void check_division(const CheckedOp& checked, double ratio) {
  const Grid grid = grid_for(checked.type());
  const int64_t zero = checked.zero_point(checked.data.back());
  const auto largest = static_cast<double>(std::max(grid.max - zero, zero - grid.min));
  if (std::floor(std::log2(ratio)) + 1 >= std::floor(std::log2(largest))) return;
  checked.error("division", "returns garbage at these scales when its dividend is near zero");
}

/// The built-in int8 ADD narrows a result to 16 bits before it saturates it. MUL saturates to 16
/// bits, but then adds the zero point in as many.
void check_wrapping(const CheckedOp& checked) {
  if (checked.target != Target::kLiteRt || checked.type() != DataType::INT8) return;
  if (checked.op.code == OpCode::MUL && checked.zero_point(checked.results.front()) == 0) return;
  const auto reach = [&](TensorId id) {
    const int64_t zero = checked.zero_point(id);
    return static_cast<double>(std::max(127 - zero, zero + 128)) * checked.scale(id);
  };
  const double first = reach(checked.data.front());
  const double second = reach(checked.data.back());
  const double steps = (checked.op.code == OpCode::ADD ? first + second : first * second) /
                       checked.scale(checked.results.front());
  if (steps < 0x1p15) return;
  checked.warn("wrap-around",
               "can reach {:.0f} steps of its result, and from 32768 on the built-in kernel wraps "
               "around instead of saturating",
               steps);
}

void check_ratios(const CheckedOp& checked) {
  const double first = checked.scale(checked.data.front());
  const double second = checked.scale(checked.data.back());
  const double larger = std::max(first, second);
  const double result = checked.scale(checked.results.front());
  switch (checked.op.code) {
    case OpCode::ADD:
      check_multiplier(checked, larger / result,
                       checked.type() == DataType::INT16 ? 0x1p14 : 0x1p19);
      check_wrapping(checked);
      [[fallthrough]];
    case OpCode::SUB:
      check_power_of_two_sum(checked, first, second, result);
      check_delegated(checked, (larger / result >= 256 ? larger : std::min(first, second)) / result,
                      0x1p-10, 256);
      break;
    case OpCode::DIV: check_division(checked, first / second / result); break;
    case OpCode::MUL:
      check_wrapping(checked);
      check_delegated(checked, first * second / result, 0x1p-16, 256);
      break;
    case OpCode::SQUARED_DIFFERENCE:
      check_multiplier(checked, larger * larger / result, 0x1p12);
      break;
    case OpCode::HARD_SWISH: check_multiplier(checked, first / result, 128); break;
    case OpCode::LEAKY_RELU:
    case OpCode::QUANTIZE: {
      if (checked[checked.results.front()].type != checked.type()) break;
      const Options& options = checked.op.options;
      const double slope = options.has("alpha") ? std::abs(options.real("alpha")) : 1;
      const double steeper = std::max(slope, 1.0) * first / result;
      check_delegated(checked, steeper > 128 ? steeper : std::min(slope, 1.0) * first / result,
                      0x1p-8, std::nextafter(128.0, 256));
      break;
    }
    default: break;
  }
}

void check_clamp(const CheckedOp& checked) {
  using Fused = schema::ActivationFunctionType;
  const auto fused = static_cast<Fused>(checked.option("fused_activation_function"));
  const double bound = fused == Fused::RELU6 ? 6 : fused == Fused::RELU_N1_TO_1 ? 1 : 0;
  if (bound / checked.scale(checked.results.front()) < 0x1p31) return;
  checked.error("clamp", "clamps at {}, which is more steps of its result than an int32 holds",
                bound);
}

void check_softmax_input(const CheckedOp& checked) {
  const double beta = checked.op.options.has("beta") ? checked.op.options.real("beta") : 1;
  const double step = beta * checked.scale(checked.data.front());
  if (type_bits(checked.type()) != 8 || step > 0x1p-26) return;
  checked.error("multiplier",
                "has an input step of {:.3g}, and reference kernels abort unless it exceeds 2^-26",
                step);
}

void check_comparison(const CheckedOp& checked) {
  for (const TensorId id : checked.data) {
    // A constant may be one value, which needs no resolution.
    if (checked.model.is_constant(checked[id]) && checked.scale(id) < 1) continue;
    if (const auto limit = comparison_limit(checked.type(), checked.scale(id))) {
      return checked.error("comparison", "compares {} wrongly: {}", checked.name(id), *limit);
    }
  }
}

}  // namespace

void check_scales(const CheckedOp& checked) {
  const OpCode code = checked.op.code;
  const bool complete = !checked.data.empty() && !checked.results.empty();
  if (code == OpCode::QUANTIZE && complete) check_ratios(checked);
  if (checked.traits == nullptr) return;
  if (is_comparison(code)) check_comparison(checked);
  if (checked.type() == DataType::INT16) check_int16_zero_points(checked);
  const ScaleRule rule = scale_rule_on(*checked.traits, checked.target);
  if (rule == ScaleRule::kSameAsInput || rule == ScaleRule::kSameAsOutput) {
    check_same_scale(checked);
  }
  if (!complete) return;
  if (rule == ScaleRule::kFixed) check_fixed_scale(checked);
  if (code == OpCode::SOFTMAX || code == OpCode::LOG_SOFTMAX) check_softmax_input(checked);
  check_ratios(checked);
  check_clamp(checked);
}

}  // namespace ql
