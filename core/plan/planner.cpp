#include "core/plan/planner.h"

#include "core/ops/carriers.h"
#include "core/ops/kernel_limits.h"
#include "core/plan/planning.h"
#include "core/plan/refinement.h"
#include "core/plan/ties.h"
#include "core/recipe/matching.h"
#include "core/recipe/support.h"
#include "core/support/error.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

void check_op(const Model& model, OpRef ref) {
  if (!model.subgraphs.contains(ref.subgraph) ||
      ref.op.value >= std::ssize(model.subgraphs[ref.subgraph].ops)) {
    fail("the recipe names op {} of subgraph {}, which the model does not have", ref.op.value,
         ref.subgraph.value);
  }
}

void check_pin(const Model& model, const Pin& pin) {
  const auto is_float = [](const Tensor& tensor) { return tensor.type == DataType::FLOAT32; };
  if (const auto* ref = std::get_if<TensorRef>(&pin.tensor)) {
    if (model.subgraphs.contains(ref->subgraph) &&
        model.subgraphs[ref->subgraph].tensors.contains(ref->tensor) &&
        is_float(model.tensor(*ref))) {
      return;
    }
    fail("the recipe pins tensor {} of subgraph {}, but the model has no such float tensor",
         ref->tensor.value, ref->subgraph.value);
  }
  const auto& name = std::get<std::string>(pin.tensor);
  for (const Subgraph& graph : model.subgraphs) {
    if (std::ranges::any_of(
            graph.tensors, [&](const Tensor& each) { return each.name == name && is_float(each); }))
      return;
  }
  fail("the recipe pins '{}', but the model has no float tensor of that name", name);
}

/// A recipe made for another model must not be half applied.
void check_recipe_fits(const Model& model, const Recipe& recipe) {
  for (const Rule& rule : recipe.rules) {
    if (rule.op) check_op(model, *rule.op);
  }
  for (const OpRef op : recipe.overruled) check_op(model, op);
  for (const Pin& pin : recipe.pins) check_pin(model, pin);
  for (const SubgraphId id : recipe.subgraphs) {
    if (!model.subgraphs.contains(id))
      fail("the recipe names subgraph {}, which the model does not have", id.value);
  }
}

void refuse_float_ops(Planning& planning) {
  const TargetTraits& target = traits_of(planning.settings.target);
  if (!target.integer_only) return;
  for (const OpId id : planning.graph.ops.ids()) {
    const OpPlan& decided = planning.plan.ops[id];
    if (planning.is_static(id) || decided.reason.cause == Cause::kNothingToDo) continue;
    Reason why(Cause::kNoKernel, "{} runs integer ops only, and {} is not one.", target.title,
               planning.ref(id));
    why.then(decided.reason)
        .then(
            "Give the op a static scheme, take it out of the model, or choose a target that has "
            "float.");
    why.fixes = decided.reason.fixes;
    planning.whole.refusals.push_back(std::move(why));
  }
}

/// The stages that settle schemes and ranges.
void settle_subgraph(Planning& planning, const RuleMatcher& matcher, const Constraints& constraints,
                     std::set<RuleId>& deciding) {
  planning.plan.ops.resize(planning.graph.ops.size());
  planning.plan.tensors.resize(planning.graph.tensors.size());
  for (const TensorId input : planning.graph.inputs) planning.is_input[input] = true;
  for (const OpRef op : planning.settings.recipe.overruled) {
    if (op.subgraph == planning.id) planning.overruled.insert(op.op);
  }

  choose_schemes(planning, matcher, deciding);
  gather_ranges(planning);
  if (planning.statistics != nullptr) {
    clamp_sentinels(planning);
    if (const auto& choice = planning.settings.recipe.ranges) choose_ranges(planning, *choice);
    protect_divisors(planning);
    protect_outputs(planning);
  }
  for (const auto& [op, repair] : constraints.repairs) {
    if (op.subgraph == planning.id)
      lift(planning, op.op, repair.try_int16 ? Lift::kInt16 : Lift::kFloat, repair.reason);
  }
  avoid_unbounded_values(planning);
  if (constraints.refinement) refine_ranges(planning);
}

/// Demands are collected op by op, and would otherwise read these weights on one thread.
void summarise_static_weights(const Planning& planning) {
  constexpr int64_t kOpsAPiece = 16;
  if (planning.statistics == nullptr) return;
  parallel_for(std::ssize(planning.graph.ops), kOpsAPiece, [&](int64_t begin, int64_t end) {
    for (OpId id(begin); id.value < end; ++id.value) {
      const Op& op = planning.graph.ops[id];
      if (!planning.is_static(id) || !planning.plan.ops[id].scheme.weights || is_recurrent(op.code))
        continue;
      const TensorId weights = op.input(find_traits(op.code)->weights.operand);
      if (weights.valid() && planning.is_constant(weights))
        planning.prepared.summary(planning.ref(weights),
                                  channel_axis(op, planning.graph.tensors[weights]));
    }
  });
}

void warn_of_idle_rules(const Recipe& recipe, const RuleMatcher& matcher,
                        const std::set<RuleId>& deciding, Plan& plan) {
  for (const RuleId id : recipe.rules.ids()) {
    if (deciding.contains(id)) continue;
    Reason why(Cause::kNoRule,
               "{} decides no op: none matches it and can take its scheme, or later rules beat it.",
               id);
    if (matcher.replaced_by(id).valid()) {
      why = {Cause::kNoRule, "{} decides no op, because {} has the same regex and replaces it.", id,
             matcher.replaced_by(id)};
    } else if (const auto problem = scheme_problem(recipe.rules[id].scheme)) {
      why = {Cause::kNoRule, "{} decides no op, because {}.", id, *problem};
    }
    plan.warnings.push_back(why.fixed_by(RemoveRule{id}));
  }
}

}  // namespace

Plan make_plan(const PreparedModel& opened, const Settings& settings, const Statistics* statistics,
               const Constraints& constraints) {
  const PreparedModel& model = refined_model(opened, constraints.refinement.get());
  if (&model != &opened) statistics = constraints.refinement->statistics.get();
  check_recipe_fits(model.model(), settings.recipe);
  const RuleMatcher matcher(settings.recipe, settings.target);
  Plan plan = {.target = settings.target,
               .refusals = constraints.refusals,
               .warnings = constraints.warnings,
               .refinement = constraints.refinement};
  plan.subgraphs.resize(model.model().subgraphs.size());
  std::set<RuleId> deciding;
  const PortRoles roles = resolve_roles(model.model(), settings.recipe.roles);
  std::deque<Planning> graphs;
  for (const SubgraphId id : plan.subgraphs.ids()) {
    graphs.push_back({model, settings, statistics, roles, plan, id});
    settle_subgraph(graphs.back(), matcher, constraints, deciding);
  }
  tie_scales(graphs);
  for (Planning& planning : graphs) {
    summarise_static_weights(planning);
    collect_demands(planning);
    refuse_float_ops(planning);
    refuse_rare_extremes(planning);
    warn_of_constant_state(planning);
    write_instructions(planning);
  }
  share_constant_data(model, plan);
  warn_of_idle_rules(settings.recipe, matcher, deciding, plan);
  if (plan.refinement)
    std::ranges::copy(plan.refinement->remarks, std::back_inserter(plan.warnings));
  return plan;
}

bool evidently_needs_statistics(const PreparedModel& prepared, const Settings& settings) {
  const Model& model = prepared.model();
  const Recipe& recipe = settings.recipe;
  check_recipe_fits(model, recipe);
  if (model.subgraphs.empty() || prepared.has_quantizers() || !recipe.pins.empty() ||
      !recipe.input_ranges.empty() || !recipe.subgraphs.empty()) {
    return false;
  }
  const SubgraphId main(0);
  const Subgraph& graph = model.subgraphs[main];
  const auto is_float_activation = [&](TensorId id) {
    return id.valid() && graph.tensors[id].type == DataType::FLOAT32 &&
           !prepared.is_constant({main, id});
  };
  const RuleMatcher matcher(recipe, settings.target);
  for (const OpId id : graph.ops.ids()) {
    const Op& op = graph.ops[id];
    if (is_carrier(op.code) || !is_float_activation(op.input(0))) continue;
    const RuleId rule = RuleMatcher::winner(matcher.candidates(model, {main, id}));
    if (rule.valid() && recipe.rules[rule].scheme.mode() == Mode::kStatic) return true;
  }
  return false;
}

}  // namespace ql
