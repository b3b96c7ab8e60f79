// A value is carried in the widest type that the ops which compute with it use, so that crossing
// into a subgraph or a variable loses nothing that they would have kept.

#include <cmath>

#include "core/ops/carriers.h"
#include "core/plan/scale_limits.h"
#include "core/plan/ties.h"

namespace ql {
namespace {

/// The ops inside that write or read the value, except those that only pass it on.
std::vector<OpRef> computing_ops(const std::deque<Planning>& graphs, const CarriedValue& value) {
  std::vector<OpRef> ops;
  const auto add = [&](const Planning& planning, OpId id) {
    if (id.valid() && !is_carrier(planning.graph.ops[id].code) && !planning.plan.ops[id].bypassed)
      ops.push_back(planning.ref(id));
  };
  for (const auto& [tensor, inside, use] : value.entries) {
    const Planning& planning = graphs[tensor.subgraph.value];
    if (inside && !planning.is_constant(tensor.tensor))
      add(planning, planning.links.producer(tensor.tensor));
  }
  for (const auto& [tensor, inside, use] : value.exits) {
    const Planning& planning = graphs[tensor.subgraph.value];
    for (const ConsumerOperand consumer : planning.links.consumers(tensor.tensor)) {
      if (inside) add(planning, consumer.op);
    }
  }
  return ops;
}

TensorRef name_of(const CarriedValue& value) {
  return value.exits.empty() ? value.entries.front().tensor : value.exits.front().tensor;
}

Reason why_carried_as_float(std::deque<Planning>& graphs, const CarriedValue& value) {
  const TensorRef name = name_of(value);
  const auto because = [&](Cause cause, const auto&... rest) {
    return Reason(cause, "It carries {} as float.", name).then(rest...);
  };
  if (!value.obstacle.empty()) return because(Cause::kNoKernel, "{}.", value.obstacle);
  for (const OpRef op : value.carriers) {
    if (!graphs[op.subgraph.value].carriers.contains(op.op))
      return because(Cause::kNoRule, "No rule gives {} a static scheme.", op);
  }
  for (const OpRef op : computing_ops(graphs, value)) {
    if (!graphs[op.subgraph.value].is_static(op.op))
      return because(Cause::kTypeBoundary, "{} computes with it in float.", op);
  }
  for (const auto* ends : {&value.entries, &value.exits}) {
    for (const CarriedValue::End& end : *ends) {
      Planning& planning = graphs[end.tensor.subgraph.value];
      const TensorFacts& facts = planning.facts_of(end.tensor.tensor);
      if (!facts.clamp.empty() || (facts.range && !std::isfinite(facts.range->width())))
        return because(Cause::kGuard, "{} holds a mask or an infinity.", end.tensor);
      if (!facts.range && ends == &value.entries && planning.statistics != nullptr)
        return because(Cause::kNoStatistics, "{} has no range.", end.tensor);
    }
  }
  return {};
}

/// Without an op that computes with it, a value follows the rule of its carrier.
Carriage widest_carriage(const std::deque<Planning>& graphs, CarriedValue value) {
  std::vector<TensorConfig> configs;
  for (const OpRef op : computing_ops(graphs, value))
    configs.push_back(*graphs[op.subgraph.value].plan.ops[op.op].scheme.activations);
  if (configs.empty()) {
    const Planning& planning = graphs[value.carriers.begin()->subgraph.value];
    const RuleId rule = planning.plan.ops[value.carriers.begin()->op].rule;
    configs.push_back(*planning.settings.recipe.rules[rule].scheme.activations);
  }
  const TensorConfig& widest = *std::ranges::max_element(
      configs, {}, [](const TensorConfig& each) { return std::pair(each.bits, each.symmetric); });
  return {std::move(value), *widest.type(), widest.symmetric};
}

/// A runtime's own kernel for a composite takes all its tensors as integers, or none.
void keep_composites_whole(const Model& model, const std::vector<CarriedValue>& values,
                           std::vector<Reason>& obstacles) {
  std::set<OpRef> mixed;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!obstacles[i].empty()) mixed.insert(values[i].carriers.begin(), values[i].carriers.end());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    for (const OpRef op : values[i].carriers) {
      if (obstacles[i].empty() && mixed.contains(op) &&
          model.op(op).code == OpCode::STABLEHLO_COMPOSITE) {
        obstacles[i] = {Cause::kTypeBoundary, "So {} is float too.", name_of(values[i])};
      }
    }
  }
}

}  // namespace

std::vector<Carriage> choose_carriages(std::deque<Planning>& graphs) {
  std::vector<CarriedValue> values = find_carried_values(graphs.front().prepared);
  std::vector<Reason> obstacles;
  obstacles.reserve(values.size());
  for (const CarriedValue& value : values) obstacles.push_back(why_carried_as_float(graphs, value));
  keep_composites_whole(graphs.front().prepared.model(), values, obstacles);
  std::vector<Carriage> carriages;
  for (size_t i = 0; i < values.size(); ++i) {
    if (obstacles[i].empty()) {
      carriages.push_back(widest_carriage(graphs, std::move(values[i])));
      continue;
    }
    for (const OpRef op : values[i].carriers) {
      Planning& planning = graphs[op.subgraph.value];
      if (!planning.carriers.contains(op.op)) continue;
      planning.plan.ops[op.op].reason.then(obstacles[i]).cause = obstacles[i].cause;
    }
  }
  return carriages;
}

void carry(std::deque<Planning>& graphs, const Carriage& carriage) {
  const CarriedValue& value = carriage.value;
  const DataType type = carriage.type;
  const TensorRef name = name_of(value);
  const Planning& home = graphs[name.subgraph.value];
  const TensorFacts& facts = home.facts[name.tensor];
  const auto form_for = [&](TensorRef tensor) -> Form {
    if (facts.exact && facts.exact->type == type) return *facts.exact;
    if (facts.pinned()) return home.fitted(*facts.range, type, carriage.symmetric, kLeastScale);
    home.whole.provisional = true;
    return {type, AffineForm{.unmeasured = tensor.tensor}};
  };
  const OpRef carrier = *value.carriers.begin();
  const Reason why(Cause::kSharedScale, "{} carries it as {}, with one scale at both ends.",
                   carrier, form_for(name));
  for (const CarriedValue::End& entry : value.entries) {
    graphs[entry.tensor.subgraph.value].carried[entry.use] = {.form = form_for(entry.tensor),
                                                              .reason = why};
  }
  for (const CarriedValue::End& exit : value.exits) {
    TensorPlan& plan = graphs[exit.tensor.subgraph.value].plan.tensors[exit.tensor.tensor];
    plan.produced = form_for(exit.tensor);
    plan.origin = why;
    graphs[exit.tensor.subgraph.value].facts[exit.tensor.tensor].given = why;
  }
  for (const OpRef op : value.carriers) {
    graphs[op.subgraph.value].plan.ops[op.op].reason.then("It carries {} as {}.", name,
                                                          form_for(name));
  }
}

}  // namespace ql
