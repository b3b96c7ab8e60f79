#include "core/analysis/verify.h"

#include <cmath>

#include "core/analysis/verify_op.h"
#include "core/ops/kernel_limits.h"
#include "core/support/error.h"

namespace ql {
namespace {

struct TensorFault {
  std::string_view rule;
  std::string clause;
};

std::optional<TensorFault> block_fault(const Model& model, const Subgraph& graph,
                                       const Tensor& tensor) {
  const BlockScales& blocks = *tensor.quantization.blocks;
  const Tensor& scales = graph.tensors[blocks.scales];
  const int64_t needed = tensor.elements() / blocks.block_size;
  if (scales.type == DataType::FLOAT16 && scales.elements() == needed &&
      model.is_constant(scales)) {
    return std::nullopt;
  }
  return TensorFault{"parameters",
                     fmt::format("its blocks need {} constant float16 scales", needed)};
}

std::optional<TensorFault> tensor_fault(const Model& model, const Subgraph& graph,
                                        const Tensor& tensor) {
  if (!tensor.is_quantized()) return std::nullopt;
  const Quantization& parameters = tensor.quantization;
  // Forms of blocks that are newer than our rules are left to the runtime.
  if (parameters.blocks && (parameters.blocks->axes || !parameters.blocks->block_shape.empty())) {
    return std::nullopt;
  }
  if (auto problem = quantization_problem(tensor)) return TensorFault{"parameters", *problem};
  if (parameters.blocks) return block_fault(model, graph, tensor);
  // Wider integers are biases, which their ops judge, or indices, whose parameters nothing reads.
  if (type_bits(tensor.type) > 16) return std::nullopt;
  const bool constant = model.is_constant(tensor);
  for (const float scale : parameters.scales) {
    if (!std::isfinite(scale) || scale < 0 || (scale == 0 && !constant)) {
      return TensorFault{"scale", fmt::format("its scale is {}", scale)};
    }
  }
  const Grid grid = grid_for(tensor.type);
  for (const int64_t zero_point : parameters.zero_points) {
    // DEQUANTIZE subtracts the zero point of packed weights in a wider type.
    if (type_bits(tensor.type) >= 8 && (zero_point < grid.min || zero_point > grid.max)) {
      return TensorFault{"zero-point", fmt::format("its zero point {} is not an {} value",
                                                   zero_point, type_name(tensor.type))};
    }
  }
  return std::nullopt;
}

/// Reports the tensors whose parameters are unusable, and marks them.
IdVector<TensorId, bool> check_tensors(const Model& model, SubgraphId subgraph,
                                       std::vector<Finding>& findings) {
  const Subgraph& graph = model.subgraphs[subgraph];
  IdVector<TensorId, bool> faulty(graph.tensors.size());
  for (const TensorId id : graph.tensors.ids()) {
    const auto fault = tensor_fault(model, graph, graph.tensors[id]);
    if (!fault) continue;
    faulty[id] = true;
    findings.push_back({Severity::kError,
                        fault->rule,
                        subgraph,
                        {},
                        id,
                        fmt::format("The parameters of {} are unusable: {}.",
                                    tensor_label(graph, id), fault->clause)});
  }
  return faulty;
}

/// The tensors that hold values before the first op runs.
IdVector<TensorId, bool> initially_written(const Model& model, const Subgraph& graph) {
  IdVector<TensorId, bool> written(graph.tensors.size());
  for (const TensorId id : graph.tensors.ids()) {
    const Tensor& tensor = graph.tensors[id];
    written[id] = model.is_constant(tensor) || tensor.is_variable || tensor.elements() == 0 ||
                  tensor.external_buffer != 0 || tensor.sparsity.has_value();
  }
  for (const TensorId id : graph.inputs) written[id] = true;
  return written;
}

void check_order(const CheckedOp& checked, IdVector<TensorId, bool>& written) {
  for (const TensorId id : checked.op.inputs) {
    if (!id.valid() || written[id]) continue;
    checked.error("unwritten", "reads {} before anything has written it", checked.name(id));
    written[id] = true;
  }
  for (const TensorId id : checked.op.outputs) {
    if (id.valid()) written[id] = true;
  }
}

void check_op(const CheckedOp& checked, const IdVector<TensorId, bool>& faulty) {
  if (!check_kernel(checked)) return;
  check_target(checked);
  const auto is_faulty = [&](TensorId id) { return id.valid() && faulty[id]; };
  if (std::ranges::any_of(checked.op.inputs, is_faulty) ||
      std::ranges::any_of(checked.op.outputs, is_faulty)) {
    return;
  }
  if (is_recurrent(checked.op.code)) return check_recurrent(checked);
  if (checked.is_static()) check_scales(checked);
  if (checked.weights.valid()) check_weights(checked);
}

void check_graph(const Model& model, SubgraphId subgraph, Target target,
                 std::vector<Finding>& findings) {
  const Subgraph& graph = model.subgraphs[subgraph];
  const IdVector<TensorId, bool> faulty = check_tensors(model, subgraph, findings);
  IdVector<TensorId, bool> written = initially_written(model, graph);
  for (const OpId id : graph.ops.ids()) {
    const CheckedOp checked(model, {subgraph, id}, target, findings);
    check_order(checked, written);
    try {
      check_op(checked, faulty);
    } catch (const Error& error) {
      checked.error("malformed", "cannot be checked: {}", error.what());
    }
  }
  for (const TensorId id : graph.outputs) {
    if (written[id]) continue;
    findings.push_back({Severity::kError,
                        "unwritten",
                        subgraph,
                        {},
                        id,
                        fmt::format("Nothing writes the output {}.", tensor_label(graph, id))});
  }
}

}  // namespace

std::vector<Finding> verify(const Model& model, Target target) {
  std::vector<Finding> findings;
  for (const SubgraphId id : model.subgraphs.ids()) check_graph(model, id, target, findings);
  check_copies(model, target, findings);
  if (target == Target::kEdgeTpu) check_edge_tpu_partition(model, findings);
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return OpRef{finding.subgraph, finding.op};
  });
  return findings;
}

}  // namespace ql
