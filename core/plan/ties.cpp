// Tensors that hold one value at different times get one range, and so one scale: those at the two
// ends of a carried value, state that the application feeds back, and those that the recipe ties.
// Tensors that only move such a value from one of them to another join in, or the state would be
// rounded anew on every step.

#include "core/plan/ties.h"

#include <cmath>

#include "core/data/entry_points.h"
#include "core/plan/carried_values.h"
#include "core/support/error.h"

namespace ql {
namespace {

struct TiedTensors {
  std::set<TensorRef> members;
  /// Further tensors that the range must hold.
  std::set<TensorRef> covered;
  Reason why;
};

std::set<TensorRef> tensors_named(const Model& model, const std::string& name) {
  std::set<TensorRef> found;
  for (const EntryPoint& entry : entry_points(model)) {
    const Subgraph& graph = model.subgraphs[entry.subgraph];
    for (size_t i = 0; i < entry.inputs.size(); ++i) {
      if (entry.inputs[i].name == name) found.insert({entry.subgraph, graph.inputs[i]});
    }
    for (size_t i = 0; i < entry.outputs.size(); ++i) {
      if (entry.outputs[i].name == name) found.insert({entry.subgraph, graph.outputs[i]});
    }
  }
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const TensorId id : model.subgraphs[subgraph].tensors.ids()) {
      if (model.tensor({subgraph, id}).name == name) found.insert({subgraph, id});
    }
  }
  return found;
}

std::set<TensorRef> resolve_tie(const Model& model, const Tie& tie) {
  const auto is_float = [&](TensorRef ref) {
    return model.subgraphs.contains(ref.subgraph) &&
           model.subgraphs[ref.subgraph].tensors.contains(ref.tensor) &&
           model.tensor(ref).type == DataType::FLOAT32;
  };
  std::set<TensorRef> members;
  for (const TensorChoice& choice : tie) {
    const auto* ref = std::get_if<TensorRef>(&choice);
    if (ref != nullptr && !is_float(*ref)) {
      fail("the recipe ties tensor {} of subgraph {}, but the model has no such float tensor",
           ref->tensor.value, ref->subgraph.value);
    }
    const std::set<TensorRef> found =
        ref != nullptr ? std::set{*ref} : tensors_named(model, std::get<std::string>(choice));
    if (std::ranges::none_of(found, is_float)) {
      fail("the recipe ties '{}', but the model has no float tensor of that name",
           std::get<std::string>(choice));
    }
    std::ranges::copy_if(found, std::inserter(members, members.end()), is_float);
  }
  return members;
}

class TieMaker {
 public:
  explicit TieMaker(std::deque<Planning>& graphs)
      : graphs_(graphs), prepared_(graphs.front().prepared) {}

  void run() {
    std::vector<TiedTensors> ties;
    for (const Tie& tie : graphs_.front().settings.recipe.ties) {
      ties.push_back({resolve_tie(prepared_.model(), tie),
                      {},
                      {Cause::kSharedScale, "The recipe ties it to other tensors."}});
    }
    for (std::set<TensorRef>& ports : find_fed_back_state(prepared_)) {
      ties.push_back(
          {std::move(ports),
           {},
           {Cause::kSharedScale, "It holds state that goes from an output to an input."}});
    }
    const std::vector<Carriage> carriages = choose_carriages(graphs_);
    for (const Carriage& carriage : carriages) ties.push_back(tie_of(carriage.value));
    for (TiedTensors& tie : ties) add_tensors_between(tie.members);
    const auto absorb = [](TiedTensors& kept, const TiedTensors& more) {
      kept.members.insert(more.members.begin(), more.members.end());
      kept.covered.insert(more.covered.begin(), more.covered.end());
    };
    for (const TiedTensors& tie :
         merged(std::move(ties), std::mem_fn(&TiedTensors::members), absorb))
      give_one_range(tie);
    for (const Carriage& carriage : carriages) carry(graphs_, carriage);
  }

 private:
  Planning& of(TensorRef ref) { return graphs_[ref.subgraph.value]; }
  TensorFacts& facts(TensorRef ref) { return of(ref).facts_of(ref.tensor); }

  TiedTensors tie_of(const CarriedValue& value) {
    TiedTensors tie = {
        .why = {Cause::kSharedScale, "{} carries it without rescaling.", *value.carriers.begin()}};
    for (const CarriedValue::End& exit : value.exits) tie.members.insert(exit.tensor);
    for (const CarriedValue::End& entry : value.entries) {
      const bool computed = entry.inside && !prepared_.is_constant(entry.tensor);
      (computed ? tie.members : tie.covered).insert(entry.tensor);
    }
    return tie;
  }

  bool only_moves(TensorRef near, OpId op) { return shares_scale(of(near).scale_rule(op)); }

  void add_tensors_between(std::set<TensorRef>& members) {
    std::set<TensorRef> downstream;
    for (std::vector<TensorRef> pending(members.begin(), members.end()); !pending.empty();) {
      const TensorRef from = pending.back();
      pending.pop_back();
      for (const ConsumerOperand consumer : of(from).links.consumers(from.tensor)) {
        if (!only_moves(from, consumer.op)) continue;
        for (const TensorId id : of(from).graph.ops[consumer.op].outputs) {
          if (of(from).is_float(id) && downstream.insert({from.subgraph, id}).second)
            pending.push_back({from.subgraph, id});
        }
      }
    }
    for (std::vector<TensorRef> pending(members.begin(), members.end()); !pending.empty();) {
      const TensorRef to = pending.back();
      pending.pop_back();
      const OpId writer = of(to).links.producer(to.tensor);
      if (!only_moves(to, writer)) continue;
      for (const TensorId id : of(to).graph.ops[writer].inputs) {
        if (downstream.contains({to.subgraph, id}) && members.insert({to.subgraph, id}).second)
          pending.push_back({to.subgraph, id});
      }
    }
  }

  /// Nothing before calibration, and if no tensor has a range that a scale could cover.
  std::optional<Range> joined_range(const TiedTensors& tie) {
    std::optional<Range> joined;
    for (const auto* tensors : {&tie.members, &tie.covered}) {
      for (const TensorRef ref : *tensors) {
        const std::optional<Range>& range = facts(ref).range;
        if (!range && graphs_.front().statistics == nullptr) return {};
        if (range) joined = joined.value_or(*range).joined(*range);
      }
    }
    if (!joined || !std::isfinite(joined->width())) return {};
    return joined->magnitude() == 0 ? Range{-1, 1} : *joined;
  }

  /// The parameters that a kernel dictates for a member, if they hold the whole range.
  std::optional<Form> fixed_form(const TiedTensors& tie, Range range) {
    for (const TensorRef ref : tie.members) {
      const OpId writer = of(ref).links.producer(ref.tensor);
      if (of(ref).scale_rule(writer) != ScaleRule::kFixed) continue;
      const DataType type = of(ref).activation_type(writer);
      const auto [scale, zero] = find_traits(of(ref).graph.ops[writer].code)->fixed_scale(type);
      const Range held = ScaleAndZeroPoint{scale, zero}.range(grid_of(type));
      if (range.min >= held.min && range.max <= held.max + scale)
        return Form{type, AffineForm{scale, zero}};
    }
    return {};
  }

  void give_one_range(const TiedTensors& tie) {
    const auto pinned =
        std::ranges::find_if(tie.members, [&](TensorRef ref) { return facts(ref).pinned(); });
    const bool dictated = pinned != tie.members.end();
    const std::optional<Range> range = dictated ? facts(*pinned).range : joined_range(tie);
    if (!range) return;
    const std::optional<Form> exact = dictated ? facts(*pinned).exact : fixed_form(tie, *range);
    Reason why = tie.why;
    if (dictated) {
      why.then("So it takes the parameters of {}.", *pinned);
    } else {
      why.then("So {} tensors share the range [{}, {}].", tie.members.size(), range->min,
               range->max);
    }
    for (const TensorRef ref : tie.members) {
      TensorFacts& member = facts(ref);
      if (member.pinned() && member.range == range) continue;
      if (member.pinned() && member.given.empty()) {
        of(ref).whole.warnings.emplace_back(
            Cause::kPinned, "The pin on {} is not used: it shares its scale with {}.", ref,
            *pinned);
      }
      member.pinned_by = ref.tensor;
      member.range = range;
      member.exact = exact;
      member.given = why;
    }
  }

  std::deque<Planning>& graphs_;
  const PreparedModel& prepared_;
};

}  // namespace

void tie_scales(std::deque<Planning>& graphs) {
  if (!graphs.empty()) TieMaker(graphs).run();
}

}  // namespace ql
