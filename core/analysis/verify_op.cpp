#include "core/analysis/verify_op.h"

#include <cmath>

namespace ql {
namespace {

/// The ops whose indices may be int16.
bool takes_short_indices(OpCode code) {
  return code == OpCode::GATHER || code == OpCode::GATHER_ND || code == OpCode::TOPK_V2;
}

bool holds_reals(const Tensor& tensor, bool may_be_index) {
  if (tensor.type == DataType::FLOAT32) return true;
  return is_integer(tensor.type) && type_bits(tensor.type) <= 16 && !may_be_index;
}

}  // namespace

CheckedOp::CheckedOp(const Model& checked, OpRef where, Target for_target,
                     std::vector<Finding>& list)
    : model(checked),
      ref(where),
      graph(checked.subgraphs[where.subgraph]),
      op(checked.op(where)),
      target(for_target),
      traits(find_traits(op.code)),
      findings_(list) {
  const WeightTraits positions = traits != nullptr ? traits->weights : WeightTraits();
  weights = op.input(positions.operand);
  bias = op.input(positions.bias_operand);
  const bool indexed = takes_short_indices(op.code);
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (i == positions.operand || i == positions.bias_operand || !op.inputs[i].valid()) continue;
    if (i > 0 && traits != nullptr && is_recurrent(op.code)) continue;
    if (holds_reals((*this)[op.inputs[i]], indexed && i > 0)) data.push_back(op.inputs[i]);
  }
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    if (op.outputs[i].valid() && holds_reals((*this)[op.outputs[i]], indexed && i > 0)) {
      results.push_back(op.outputs[i]);
    }
  }
}

std::vector<TensorId> CheckedOp::activations() const {
  std::vector<TensorId> all = data;
  all.insert(all.end(), results.begin(), results.end());
  return all;
}

DataType CheckedOp::type() const {
  if (!data.empty()) return (*this)[data.front()].type;
  return results.empty() ? DataType::FLOAT32 : (*this)[results.front()].type;
}

bool CheckedOp::is_static() const {
  const auto quantized = [&](TensorId id) { return (*this)[id].is_quantized(); };
  if (weights.valid() && !data.empty() && type() != DataType::FLOAT32) return true;
  return std::ranges::any_of(data, quantized) || std::ranges::any_of(results, quantized);
}

bool CheckedOp::is_dynamic() const {
  return weights.valid() && is_integer((*this)[weights].type) && !results.empty() &&
         type() == DataType::FLOAT32;
}

Kernels CheckedOp::kernel() const {
  const bool dynamic = is_dynamic();
  if (!dynamic && !(is_static() && is_signed_integer(type()))) return kNoKernel;
  const int activation_bits = dynamic ? 0 : type_bits(type());
  if (!weights.valid()) return kernel_of(activation_bits, 8, false);
  const Tensor& stored = (*this)[weights];
  // The second operand of a product of two activations, or a static table, is as wide as the rest.
  const bool plain = stored.type == type() && traits->weights.bias_operand < 0;
  return kernel_of(activation_bits, plain ? 8 : type_bits(stored.type),
                   stored.quantization.blocks.has_value());
}

KernelUse CheckedOp::kernel_use() const {
  if (!weights.valid()) return {kernel()};
  const Tensor& stored = (*this)[weights];
  return {kernel(), stored.quantization.per_channel(), stored.type != type()};
}

int64_t CheckedOp::option(std::string_view field) const {
  return op.options.has(field) ? op.options.integer(field) : 0;
}

double CheckedOp::scale(TensorId id) const {
  const std::vector<float>& scales = (*this)[id].quantization.scales;
  return scales.empty() ? 0 : scales.front();
}

int64_t CheckedOp::zero_point(TensorId id) const {
  const std::vector<int64_t>& zero_points = (*this)[id].quantization.zero_points;
  return zero_points.empty() ? 0 : zero_points.front();
}

void CheckedOp::report(Severity severity, std::string_view rule,
                       const std::string& predicate) const {
  std::string subject = fmt::format("{} #{}", op.type_name(), op.origin.value);
  if (!op.origin.valid()) {
    subject = results.empty()
                  ? op_label(graph, ref.op)
                  : fmt::format("The {} that writes {}", op.type_name(), name(results.front()));
  }
  if (ref.subgraph.value > 0) subject += fmt::format(" in subgraph {}", ref.subgraph.value);
  findings_.push_back(
      {severity, rule, ref.subgraph, ref.op, {}, fmt::format("{} {}.", subject, predicate)});
}

std::string describe_stored(const Tensor& tensor) {
  const Quantization& parameters = tensor.quantization;
  if (!tensor.is_quantized() || parameters.scales.empty() || parameters.zero_points.empty()) {
    return type_name(tensor.type);
  }
  return fmt::format("{} with scale {} and zero point {}", type_name(tensor.type),
                     parameters.scales.front(), parameters.zero_points.front());
}

bool same_meaning(const Tensor& a, const Tensor& b) {
  if (a.type != b.type) return false;
  if (!a.is_quantized() || !b.is_quantized()) return a.is_quantized() == b.is_quantized();
  const Quantization& first = a.quantization;
  const Quantization& second = b.quantization;
  // A quarter of a step at the far end of the grid.
  const double tolerance = std::ldexp(0.25, -type_bits(a.type));
  return first.zero_points == second.zero_points &&
         std::ranges::equal(first.scales, second.scales, [&](double x, double y) {
           return std::abs(x - y) <= tolerance * std::abs(x);
         });
}

}  // namespace ql
