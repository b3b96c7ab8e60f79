// Sparse constants are stored dense, with their zeros.
//
//   sparse weights - DENSIFY - op    =>    dense weights - op
//   sparse weights - op              =>    dense weights - op

#include "core/model/constants.h"
#include "core/passes/rewrite.h"

namespace ql {
namespace {

BufferId densified(Rewrite& rewrite, TensorRef constant) {
  return rewrite.derive(constant, {}, [&] { return dense_data(rewrite.model(), constant); });
}

void fold_densify(Rewrite& rewrite, const Rewrite::Match& match) {
  const auto [op, input, output] = match;
  if (!rewrite.is_constant(input)) return rewrite.leave(op, "its operand is not a constant");
  if (rewrite.is_output(output)) return rewrite.leave(op, "its result is an output");
  if (rewrite[input].type != rewrite[output].type || rewrite[input].shape != rewrite[output].shape)
    return rewrite.leave(op, "its result has another type or shape than its operand");
  rewrite[output].buffer = densified(rewrite, input);
  rewrite[output].sparsity.reset();
  rewrite.remove(op, "becomes a dense constant");
}

/// A custom op may have a kernel for sparse weights only, and a DENSIFY needs a sparse operand.
bool reads_dense_too(const Op& op) {
  return op.code != OpCode::CUSTOM && op.code != OpCode::DENSIFY;
}

void densify_operand(Rewrite& rewrite, TensorRef ref) {
  const auto consumers = rewrite.links(ref.subgraph).consumers(ref.tensor);
  for (const ConsumerOperand consumer : consumers) {
    if (consumer.is_graph_output()) return;
    const OpRef op = {ref.subgraph, consumer.op};
    if (reads_dense_too(rewrite[op])) continue;
    if (rewrite[op].code == OpCode::CUSTOM) rewrite.leave(op, "it may need its operand sparse");
    return;
  }
  if (consumers.empty()) return;
  rewrite[ref].buffer = densified(rewrite, ref);
  rewrite[ref].sparsity.reset();
  for (const ConsumerOperand consumer : consumers)
    rewrite.change({ref.subgraph, consumer.op}, "reads a dense constant in place of a sparse one");
}

}  // namespace

Rewritten densify_constants(const Model& model) {
  Rewrite rewrite(model);
  for (const auto& match : rewrite.matches({OpCode::DENSIFY})) fold_densify(rewrite, match);
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const TensorId id : model.subgraphs[subgraph].tensors.ids()) {
      const TensorRef ref = {subgraph, id};
      if (rewrite[ref].sparsity && rewrite.is_constant(ref)) densify_operand(rewrite, ref);
    }
  }
  return std::move(rewrite).finish();
}

}  // namespace ql
