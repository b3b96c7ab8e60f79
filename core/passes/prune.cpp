// Removes the ops that no output and no state depends on, then unused tensors and buffers.
//
//   x - CONV - y (output)            x - CONV - y (output)
//    `- RELU - unused          =>

#include <fmt/format.h>

#include "core/passes/drop_orphans.h"
#include "core/passes/rewrite.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// Why an op must run even if nothing reads its results; empty if it need not.
std::string_view effect_of(const Model& model, OpRef ref, std::set<SubgraphId>& visited) {
  const Op& op = model.op(ref);
  if (op.code == OpCode::CUSTOM || op_code_name(op.code).starts_with("OP_"))
    return "what it does is not known";
  if (op.outputs.empty()) return "it writes state";
  for (const SubgraphId called : op.called_subgraphs()) {
    if (!visited.insert(called).second) continue;
    for (const OpId id : model.subgraphs[called].ops.ids()) {
      if (!effect_of(model, {called, id}, visited).empty())
        return "a subgraph that it runs writes state or has an unknown op";
    }
  }
  return {};
}

class Liveness {
 public:
  Liveness(Rewrite& rewrite, SubgraphId id)
      : rewrite_(rewrite), id_(id), graph_(rewrite.model().subgraphs[id]) {}

  void remove_dead_ops() {
    for (const TensorId output : graph_.outputs) need(output);
    for (const Signature& signature : rewrite_.model().signatures) {
      if (signature.subgraph != id_) continue;
      for (const Signature::Port& port : signature.outputs) need(port.tensor);
    }
    std::map<OpId, std::string_view> effects;
    for (const OpId op : graph_.ops.ids()) {
      std::set<SubgraphId> visited;
      const std::string_view effect = effect_of(rewrite_.model(), {id_, op}, visited);
      if (effect.empty()) continue;
      effects[op] = effect;
      keep(op);
    }
    while (!pending_.empty()) {
      const OpId op = pending_.back();
      pending_.pop_back();
      for (const TensorId input : graph_.ops[op].inputs) need(input);
    }
    for (const OpId op : graph_.ops.ids()) {
      const std::vector<TensorId>& results = graph_.ops[op].outputs;
      const auto is_needed = [&](TensorId tensor) { return needed_.contains(tensor); };
      if (!live_.contains(op)) {
        rewrite_.remove({id_, op}, "goes, because nothing depends on it");
      } else if (!results.empty() && std::ranges::none_of(results, is_needed)) {
        rewrite_.leave({id_, op},
                       effects.contains(op) ? effects[op] : "its state is read elsewhere");
      }
    }
  }

 private:
  void keep(OpId op) {
    if (op.valid() && live_.insert(op).second) pending_.push_back(op);
  }

  /// Any op that has a variable as an operand may write it.
  void need(TensorId tensor) {
    if (!tensor.valid() || !needed_.insert(tensor).second) return;
    keep(rewrite_.links(id_).producer(tensor));
    if (!graph_.tensors[tensor].is_variable) return;
    for (const ConsumerOperand consumer : rewrite_.links(id_).consumers(tensor)) keep(consumer.op);
  }

  Rewrite& rewrite_;
  SubgraphId id_;
  const Subgraph& graph_;
  std::set<TensorId> needed_;
  std::set<OpId> live_;
  std::vector<OpId> pending_;
};

int64_t tensor_count(const Model& model) {
  int64_t count = 0;
  for (const Subgraph& graph : model.subgraphs) count += std::ssize(graph.tensors);
  return count;
}

}  // namespace

Rewritten prune(const Model& model) {
  Rewrite rewrite(model);
  for (const SubgraphId id : model.subgraphs.ids()) Liveness(rewrite, id).remove_dead_ops();
  Rewritten result = std::move(rewrite).finish();
  drop_unused(result.model);
  const int64_t tensors = tensor_count(model) - tensor_count(result.model);
  const int64_t buffers = std::ssize(model.buffers) - std::ssize(result.model.buffers);
  if (tensors + buffers > 0) {
    result.notes.push_back({true,
                            {SubgraphId(0), OpId()},
                            fmt::format("{} and {} go, because nothing uses them.",
                                        count_of(tensors, "tensor"), count_of(buffers, "buffer"))});
  }
  return result;
}

}  // namespace ql
