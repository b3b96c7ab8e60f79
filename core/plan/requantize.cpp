#include "core/plan/requantize.h"

#include <cmath>

#include "core/recipe/support.h"

namespace ql {
namespace {

float bits_lost(const Form& from, const Form& to) {
  const float before = from.affine()->scale;
  const float after = to.affine()->scale;
  return before > 0 && after > before ? std::log2(after / before) : 0;
}

/// What keeps the writer from producing `wanted` itself; empty if nothing does.
Reason obstacle_to_folding(const Planning& planning, TensorId id, const Form& wanted) {
  const TensorPlan& plan = planning.plan.tensors[id];
  if (!planning.writer(id)) return {Cause::kSharedScale, "It cannot fold, as no op writes it."};
  const OpId writer = *planning.writer(id);
  const OpRef ref = planning.ref(writer);
  if (plan.produced.type != wanted.type) {
    return {Cause::kTypeBoundary, "It cannot fold into {}, which gives {}.", ref,
            type_name(plan.produced.type)};
  }
  if (writer == kInputOp) {
    return {Cause::kSharedScale,
            "It cannot fold, because the tensor is an input of the subgraph and has no producer."};
  }
  switch (planning.scale_rule(writer)) {
    case ScaleRule::kFixed:
      return {Cause::kFixedScale,
              "It cannot fold into the producer {}, which is constrained to a fixed scale.", ref};
    case ScaleRule::kSameAsInput:
      return {Cause::kSharedScale,
              "It cannot fold into the producer {}, which is constrained to its input's scale.",
              ref};
    case ScaleRule::kSameAsOutput:
      return {Cause::kSharedScale,
              "It cannot fold into the producer {}, which is constrained to one scale for all its "
              "operands.",
              ref};
    case ScaleRule::kFree: break;
  }
  if (const Reason& given = planning.facts[id].given; !given.empty())
    return Reason(given.cause, "It cannot fold into {}.", ref).then(given);
  if (planning.facts[id].pinned())
    return {Cause::kPinned, "It cannot fold, because the tensor is pinned."};
  for (const Demand& other : plan.demands) {
    if (other.form == wanted) continue;
    return {Cause::kSharedScale, "It cannot fold into {}, because {} also uses the tensor, as {}.",
            ref, planning.ref(other.consumer.op), other.form};
  }
  if (!wanted.affine()->unmeasured.valid() &&
      wanted.affine()->scale < planning.facts[id].least_scale) {
    return {Cause::kGuard, "It cannot fold into {}, whose kernels reject so fine a scale.", ref};
  }
  return {};
}

/// The tensor whose parameters `id` inherits through ops that keep their input's scale.
TensorId scale_source(const Planning& planning, TensorId id) {
  for (OpId producer = planning.links.producer(id);
       planning.scale_rule(producer) == ScaleRule::kSameAsInput;) {
    const TensorId input = planning.data_inputs(planning.graph.ops[producer]).front();
    if (planning.links.producer(input) >= producer) break;
    id = input;
    producer = planning.links.producer(id);
  }
  return id;
}

/// That tensor, if a pin on it would give `id` the form `wanted` without clipping it.
std::optional<TensorId> tensor_to_pin(const Planning& planning, TensorId id, const Form& wanted) {
  id = scale_source(planning, id);
  const OpId producer = planning.links.producer(id);
  const std::optional<Range> values = planning.facts[id].observed;
  if (planning.scale_rule(producer) == ScaleRule::kFixed || wanted.affine()->unmeasured.valid() ||
      !values || !planning.facts[id].given.empty()) {
    return std::nullopt;
  }
  const Range held = wanted.affine()->parameters().range(grid_of(wanted.type));
  const float step = wanted.affine()->scale;
  const bool fits = values->min >= held.min - step && values->max <= held.max + step;
  return fits ? std::optional(id) : std::nullopt;
}

/// `op`'s scheme with the activations of `like`.
void offer_scheme_like(const Planning& planning, OpId op, OpId like, Reason& reason) {
  const OpPlan& own = planning.plan.op(op);
  if (own.repaired) {
    reason.fixed_by(Overrule{{planning.ref(op)}});
    return;
  }
  Scheme scheme;
  if (planning.is_static(like)) {
    scheme = planning.is_static(op) && own.scheme.weights ? own.scheme : Scheme::make_static();
    scheme.activations = planning.plan.op(like).scheme.activations;
  }
  const bool decided_by_rules =
      op.valid() ? own.reason.cause == Cause::kRule || own.reason.cause == Cause::kNoRule ||
                       !own.reason.fixes.empty()
                 : !planning.settings.io && !planning.prepared.caller(planning.id);
  if (decided_by_rules && !why_unsupported(planning.graph, op, scheme, planning.settings.target)) {
    reason.fixed_by(SetScheme{{planning.ref(op)}, scheme});
  }
}

}  // namespace

bool inherits_pin(const Planning& planning, TensorId id) {
  return planning.facts[scale_source(planning, id)].pinned();
}

void fold_requantize(Planning& planning, TensorId id) {
  TensorPlan& plan = planning.plan.tensors[id];
  if (plan.demands.empty() || plan.produced.affine() == nullptr) return;
  const Demand& demand = plan.demands.front();
  if (demand.form.affine() == nullptr || demand.form == plan.produced ||
      !obstacle_to_folding(planning, id, demand.form).empty()) {
    return;
  }
  const OpRef producer = planning.ref(planning.links.producer(id));
  const auto consumers = planning.links.consumers(id);
  const int64_t bytes = bytes_in_form(planning.graph.tensors[id].shape, demand.form);
  plan.eliminated.push_back(
      {Transformation::kAddQuantize,
       {consumers.begin(), consumers.end()},
       demand.form,
       Reason(Cause::kRedundant,
              "The requantize for {} folds into {}: it is the tensor's only use, "
              "and that producer's scale is free.",
              planning.ref(demand.consumer.op), producer)
           .costing({.memory_bytes = -bytes}),
       true});
  plan.origin = Reason(Cause::kSharedScale, "{} writes {} as its only consumer asks.", producer,
                       planning.ref(id))
                    .then(demand.reason)
                    .then("Its own statistics are not needed.")
                    .costing({.bits = bits_lost(plan.produced, demand.form)});
  plan.produced = demand.form;
  plan.statistics_unused = true;
}

Reason explain_requantize(const Planning& planning, TensorId id, const Demand& demand) {
  const Form& produced = planning.plan.tensors[id].produced;
  const Reason obstacle = obstacle_to_folding(planning, id, demand.form);
  Reason reason(obstacle.cause, "Requantizes {} from {}.", planning.ref(id), produced);
  reason.then(demand.reason)
      .then(obstacle)
      .costing({.memory_bytes = bytes_in_form(planning.graph.tensors[id].shape, demand.form),
                .bits = bits_lost(produced, demand.form)});
  if (produced.type != demand.form.type) {
    offer_same_type(planning, id, demand.consumer.op, reason);
  } else if (const std::optional<TensorId> root = tensor_to_pin(planning, id, demand.form)) {
    reason.fixed_by(SetPin{planning.ref(*root), demand.form.affine()->parameters()});
  } else if (planning.facts[id].pinned() && planning.facts[id].given.empty()) {
    reason.fixed_by(SetPin{planning.ref(planning.facts[id].pinned_by)});
  }
  return reason;
}

void offer_same_type(const Planning& planning, TensorId id, OpId consumer, Reason& reason) {
  const std::optional<OpId> writer = planning.writer(id);
  if (!writer || planning.adopted[id]) return;
  // The fix that quantizes more comes first.
  const bool widen_consumer =
      type_bits(planning.activation_type(*writer)) > type_bits(planning.activation_type(consumer));
  const OpId wider = widen_consumer ? *writer : consumer;
  const OpId narrower = widen_consumer ? consumer : *writer;
  offer_scheme_like(planning, wider, narrower, reason);
  if (!planning.plan.op(wider).repaired) offer_scheme_like(planning, narrower, wider, reason);
}

}  // namespace ql
