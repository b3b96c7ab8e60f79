#include "core/passes/rewrite.h"

#include <fmt/format.h>

#include "core/passes/drop_orphans.h"
#include "core/passes/rearrangement.h"

namespace ql {

Rewrite::Rewrite(const Model& before) : before_(before), model_(before) {
  for (const Subgraph& graph : before.subgraphs) links_.emplace_back(graph);
}

std::optional<Rewrite::Match> Rewrite::match(OpRef op) const {
  const Op& found = before_.op(op);
  if (!found.input(0).valid() || found.outputs.size() != 1 || !found.outputs[0].valid()) return {};
  return Match{op, {op.subgraph, found.inputs[0]}, {op.subgraph, found.outputs[0]}};
}

std::vector<Rewrite::Match> Rewrite::matches(std::initializer_list<OpCode> codes) const {
  std::vector<Match> found;
  for (const SubgraphId subgraph : before_.subgraphs.ids()) {
    for (const OpId id : before_.subgraphs[subgraph].ops.ids()) {
      if (std::ranges::count(codes, before_.op({subgraph, id}).code) == 0) continue;
      if (const auto each = match({subgraph, id})) found.push_back(*each);
    }
  }
  return found;
}

std::optional<Rewrite::Match> Rewrite::producer(TensorRef tensor, OpCode code) const {
  const OpRef op = {tensor.subgraph, links_[tensor.subgraph].producer(tensor.tensor)};
  return op.op.valid() && before_.op(op).code == code ? match(op) : std::nullopt;
}

bool Rewrite::is_input(TensorRef ref) const {
  return std::ranges::count(model_.subgraphs[ref.subgraph].inputs, ref.tensor) > 0;
}

bool Rewrite::is_output(TensorRef ref) const {
  return std::ranges::count(model_.subgraphs[ref.subgraph].outputs, ref.tensor) > 0;
}

bool Rewrite::is_constant(TensorRef ref) const {
  if (!ref.tensor.valid() || !model_.is_constant(model_.tensor(ref)) || is_input(ref)) return false;
  const OpId writer = links_[ref.subgraph].producer(ref.tensor);
  return !writer.valid() || removed_.contains({ref.subgraph, writer});
}

BufferId Rewrite::derive(TensorRef constant, const std::vector<int32_t>& how,
                         const std::function<Buffer()>& make) {
  const Tensor& source = model_.tensor(constant);
  for (auto [each, end] = derived_.equal_range(source.buffer); each != end; ++each) {
    if (each->second.how == how && stored_alike(each->second.source, source))
      return each->second.buffer;
  }
  const BufferId buffer = model_.buffers.add(make());
  derived_.emplace(source.buffer, Derived{source, how, buffer});
  return buffer;
}

TensorRef Rewrite::resolve(TensorRef ref) const {
  for (auto next = merged_.find(ref); next != merged_.end(); next = merged_.find(ref))
    ref = next->second;
  return ref;
}

bool Rewrite::merge(TensorRef source, TensorRef copy) {
  source = resolve(source);
  copy = resolve(copy);
  if (source == copy || is_input(copy) || model_.tensor(source).is_variable) return false;
  if (!is_output(copy)) {
    merged_[copy] = source;
    return true;
  }
  if (is_input(source) || is_output(source) || is_constant(source)) return false;
  merged_[source] = copy;
  return true;
}

OpId Rewrite::opened_id(OpRef op) const {
  return before_.op(op).origin.valid() ? before_.op(op).origin : op.op;
}

std::string Rewrite::label(OpRef op) const {
  return fmt::format("{} #{}", before_.op(op).type_name(), opened_id(op).value);
}

void Rewrite::note(OpRef op, bool changed, std::string_view text) {
  notes_.push_back({changed, {op.subgraph, opened_id(op)}, fmt::format("{} {}.", label(op), text)});
}

void Rewrite::spare(OpRef op, std::string_view what) { note(op, false, what); }

void Rewrite::remove(OpRef op, std::string_view what) {
  removed_.insert(op);
  note(op, true, what);
}

void Rewrite::change(OpRef op, std::string_view what) { note(op, true, what); }

void Rewrite::leave(OpRef op, std::string_view why) {
  note(op, false, fmt::format("stays, because {}", why));
}

Rewritten Rewrite::finish() && {
  if (std::ranges::none_of(notes_, &PassNote::changed)) return {before_, std::move(notes_)};
  for (const SubgraphId subgraph : model_.subgraphs.ids()) {
    IdVector<OpId, Op> kept;
    for (const OpId id : model_.subgraphs[subgraph].ops.ids()) {
      if (removed_.contains({subgraph, id})) continue;
      Op& op = kept.emplace_back(std::move((*this)[OpRef{subgraph, id}]));
      for (TensorId& tensor : op.inputs) tensor = resolve({subgraph, tensor}).tensor;
      for (TensorId& tensor : op.outputs) tensor = resolve({subgraph, tensor}).tensor;
    }
    model_.subgraphs[subgraph].ops = std::move(kept);
  }
  drop_orphans(model_, before_);
  return {std::move(model_), std::move(notes_)};
}

}  // namespace ql
