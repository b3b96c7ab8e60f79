#include "core/analysis/correspondence.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/data/entry_points.h"
#include "core/model/connectivity.h"
#include "core/model/constants.h"
#include "core/runtime/conversion.h"

namespace ql {
namespace {

std::vector<size_t> same_positions(size_t count) {
  std::vector<size_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

/// For each of `wanted`, its position among `ports`: by name if that pairs them all, else the same.
std::vector<size_t> pair_ports(const std::vector<EntryPoint::Port>& wanted,
                               const std::vector<EntryPoint::Port>& ports) {
  std::vector<size_t> positions;
  for (const EntryPoint::Port& port : wanted) {
    const auto found = find_port(ports, port.name);
    if (!found || std::ranges::count(positions, *found) > 0) return same_positions(wanted.size());
    positions.push_back(*found);
  }
  return positions;
}

/// Why the tensors at `positions` cannot stand for `wanted`; empty if they can.
std::string port_mismatch(const Subgraph& reference, const std::vector<TensorId>& wanted,
                          const Subgraph& quantized, const std::vector<TensorId>& have,
                          const std::vector<size_t>& positions, const char* kind) {
  if (wanted.size() != have.size()) {
    return fmt::format("its number of {}s is {}, and the reference's is {}", kind, have.size(),
                       wanted.size());
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Tensor& a = reference.tensors[wanted[i]];
    const Tensor& b = quantized.tensors[have[positions[i]]];
    if (a.elements() != b.elements() && a.shape_signature.empty() && b.shape_signature.empty()) {
      return fmt::format("its {} {} has the shape {}, and the reference's has {}", kind,
                         tensor_label(quantized, have[positions[i]]), format_shape(b.shape),
                         format_shape(a.shape));
    }
  }
  return {};
}

/// Matches the ops of one pair of subgraphs, in the order in which they run.
class GraphMatcher {
 public:
  GraphMatcher(const Program& reference, const Program& quantized, SubgraphId id,
               Correspondence::Graph& graph)
      : reference_(reference),
        quantized_(quantized),
        id_(id),
        graph_(graph),
        theirs_(reference.model().subgraphs[graph.reference]),
        ours_(quantized.model().subgraphs[id]),
        their_links_(theirs_),
        our_links_(ours_),
        taken_(theirs_.ops.size()) {
    for (const OpId op : theirs_.ops.ids()) {
      if (!result_name(theirs_, op).empty()) by_name_.emplace(result_name(theirs_, op), op);
      const bool same_file =
          reference.model().file && reference.model().file == quantized.model().file;
      if (same_file && theirs_.ops[op].origin.valid())
        by_origin_.emplace(theirs_.ops[op].origin, op);
    }
  }

  void match() {
    graph_.ops.resize(ours_.ops.size());
    graph_.tensors.resize(ours_.tensors.size());
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      graph_.tensors[ours_.inputs[graph_.inputs[i]]] = theirs_.inputs[i];
    }
    for (const OpId id : ours_.ops.ids()) {
      if (quantized_.is_folded({id_, id})) continue;
      const Op& op = ours_.ops[id];
      if (const OpId counterpart = graph_.ops[id] = counterpart_of(id); counterpart.valid()) {
        taken_[counterpart] = true;
        const Op& other = theirs_.ops[counterpart];
        for (size_t i = 0; i < op.outputs.size(); ++i) pair(op.outputs[i], other.outputs[i]);
      } else if (converts(op)) {
        pair(op.outputs[0], graph_.tensors[op.inputs[0]]);
      }
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      graph_.tensors[ours_.outputs[graph_.outputs[i]]] = theirs_.outputs[i];
    }
  }

 private:
  static bool converts(const Op& op) {
    return (op.code == OpCode::QUANTIZE || op.code == OpCode::DEQUANTIZE) && op.input(0).valid() &&
           op.outputs.size() == 1;
  }

  static std::string_view result_name(const Subgraph& subgraph, OpId id) {
    const std::vector<TensorId>& outputs = subgraph.ops[id].outputs;
    if (outputs.empty() || !outputs[0].valid()) return {};
    return subgraph.tensors[outputs[0]].name;
  }

  void pair(TensorId ours, TensorId theirs) {
    if (ours.valid()) graph_.tensors[ours] = theirs;
  }

  bool could_be(OpId ours, OpId theirs) const {
    if (!theirs.valid() || taken_[theirs]) return false;
    const Op& a = ours_.ops[ours];
    const Op& b = theirs_.ops[theirs];
    return a.code == b.code && a.custom_code == b.custom_code &&
           std::ranges::equal(a.outputs, b.outputs, [&](TensorId x, TensorId y) {
             return x.valid() && y.valid() ? ours_.tensors[x].shape == theirs_.tensors[y].shape
                                           : x == y;
           });
  }

  /// Whether each operand that has a counterpart is where `theirs` has that.
  bool reads_the_same(const Op& ours, const Op& theirs) const {
    for (int i = 0; i < std::ssize(ours.inputs); ++i) {
      const TensorId known = ours.inputs[i].valid() ? graph_.tensors[ours.inputs[i]] : TensorId();
      if (known.valid() && known != theirs.input(i)) return false;
    }
    return true;
  }

  OpId counterpart_of(OpId id) const {
    const Op& op = ours_.ops[id];
    if (!by_origin_.empty()) {
      const auto found = by_origin_.find(op.origin);
      return found != by_origin_.end() && could_be(id, found->second) ? found->second : OpId();
    }
    std::vector<OpId> candidates;
    const auto known = std::ranges::find_if(
        op.inputs, [&](TensorId input) { return input.valid() && graph_.tensors[input].valid(); });
    if (known != op.inputs.end()) {
      for (const ConsumerOperand use : their_links_.consumers(graph_.tensors[*known])) {
        if (could_be(id, use.op) && reads_the_same(op, theirs_.ops[use.op]))
          candidates.push_back(use.op);
      }
    }
    const std::string_view name = result_name(ours_, id);
    const OpId namesake = by_name_.count(name) == 1 ? by_name_.find(name)->second : OpId();
    if (candidates.empty()) return could_be(id, namesake) ? namesake : without_operands(id);
    if (std::ranges::count(candidates, namesake) > 0) return namesake;
    return std::ranges::min(candidates, {},
                            [&](OpId other) { return constant_distance(op, theirs_.ops[other]); });
  }

  /// Ops such as CALL_ONCE and VAR_HANDLE can only be told apart by their order.
  OpId without_operands(OpId id) const {
    if (!ours_.ops[id].inputs.empty()) return {};
    for (const OpId other : theirs_.ops.ids()) {
      if (could_be(id, other)) return other;
    }
    return {};
  }

  /// The first few numbers of a stored constant, which may stand behind a DEQUANTIZE.
  static std::vector<float> first_values(const Model& model, SubgraphId subgraph,
                                         const Connectivity& links, TensorId id) {
    constexpr int64_t kEnough = 256;
    if (!id.valid()) return {};
    if (const OpId producer = links.producer(id);
        producer.valid() && converts(model.op({subgraph, producer}))) {
      id = model.op({subgraph, producer}).inputs[0];
    }
    const Tensor& tensor = model.tensor({subgraph, id});
    if (!model.is_constant(tensor) || !(holds_reals(tensor) || is_integer(tensor.type))) return {};
    std::vector<float> values(std::min(tensor.elements(), kEnough));
    real_data(model, {subgraph, id}).read(0, std::as_writable_bytes(std::span(values)));
    return values;
  }

  double constant_distance(const Op& ours, const Op& theirs) const {
    double distance = 0;
    for (int i = 0; i < std::ssize(ours.inputs); ++i) {
      const auto a = first_values(quantized_.model(), id_, our_links_, ours.input(i));
      const auto b =
          first_values(reference_.model(), graph_.reference, their_links_, theirs.input(i));
      for (size_t k = 0; k < std::min(a.size(), b.size()); ++k) distance += std::abs(a[k] - b[k]);
    }
    return distance;
  }

  const Program& reference_;
  const Program& quantized_;
  SubgraphId id_;
  Correspondence::Graph& graph_;
  const Subgraph& theirs_;
  const Subgraph& ours_;
  Connectivity their_links_;
  Connectivity our_links_;
  IdVector<OpId, bool> taken_;
  std::multimap<std::string_view, OpId> by_name_;
  std::map<OpId, OpId> by_origin_;
};

}  // namespace

Correspondence::Correspondence(const Program& reference, const Program& quantized)
    : graphs_(quantized.model().subgraphs.size()),
      entries_(reference.model().subgraphs.size()),
      refusals_(entries_.size(), "it has no signature for the samples") {
  const auto& theirs = reference.model().subgraphs;
  const auto& ours = quantized.model().subgraphs;
  const std::vector<EntryPoint> our_entries = entry_points(quantized.model());
  std::vector<SubgraphId> pending;
  for (const EntryPoint& wanted : entry_points(reference.model())) {
    auto found = std::ranges::find(our_entries, wanted.key, &EntryPoint::key);
    if (found == our_entries.end())
      found = std::ranges::find(our_entries, wanted.subgraph, &EntryPoint::subgraph);
    if (found == our_entries.end() || graphs_[found->subgraph].reference.valid()) continue;
    const Subgraph& a = theirs[wanted.subgraph];
    const Subgraph& b = ours[found->subgraph];
    const Graph graph{.reference = wanted.subgraph,
                      .inputs = pair_ports(wanted.inputs, found->inputs),
                      .outputs = pair_ports(wanted.outputs, found->outputs)};
    std::string& refusal = refusals_[wanted.subgraph];
    refusal = port_mismatch(a, a.inputs, b, b.inputs, graph.inputs, "input");
    if (refusal.empty())
      refusal = port_mismatch(a, a.outputs, b, b.outputs, graph.outputs, "output");
    if (!refusal.empty()) continue;
    graphs_[found->subgraph] = graph;
    pending.push_back(entries_[wanted.subgraph] = found->subgraph);
  }

  while (!pending.empty()) {
    const SubgraphId id = pending.back();
    pending.pop_back();
    GraphMatcher(reference, quantized, id, graphs_[id]).match();
    for (const OpId op : ours[id].ops.ids()) {
      if (!graphs_[id].ops[op].valid()) continue;
      const auto our_calls = ours[id].ops[op].called_subgraphs();
      const auto their_calls =
          theirs[graphs_[id].reference].ops[graphs_[id].ops[op]].called_subgraphs();
      for (size_t i = 0; i < std::min(our_calls.size(), their_calls.size()); ++i) {
        const Subgraph& a = theirs[their_calls[i]];
        const Subgraph& b = ours[our_calls[i]];
        if (graphs_[our_calls[i]].reference.valid() || a.inputs.size() != b.inputs.size() ||
            a.outputs.size() != b.outputs.size()) {
          continue;
        }
        graphs_[our_calls[i]] = {.reference = their_calls[i],
                                 .inputs = same_positions(a.inputs.size()),
                                 .outputs = same_positions(a.outputs.size())};
        pending.push_back(our_calls[i]);
      }
    }
  }
}

SubgraphId Correspondence::entry_for(SubgraphId reference) const {
  if (!entries_[reference].valid()) fail("cannot be compared: {}", refusals_[reference]);
  return entries_[reference];
}

}  // namespace ql
