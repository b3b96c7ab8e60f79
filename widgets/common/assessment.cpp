#include "widgets/common/assessment.h"

namespace ql::ui {
namespace {

std::vector<OpId> ops_served(const Instruction& instruction) {
  std::vector<OpId> ops;
  for (const ConsumerOperand& consumer : instruction.consumers) {
    if (ops.empty() || ops.back() != consumer.op) ops.push_back(consumer.op);
  }
  return ops;
}

/// Marks the consumers of the steps that `plan` has and `other` has not.
void mark_new_steps(const TensorPlan& plan, const TensorPlan& other, IdVector<OpId, bool>& marks) {
  for (const Instruction& step : plan.instructions) {
    if (step_name(step).empty()) continue;
    const auto same = [&](const Instruction& old) {
      return step_name(old) == step_name(step) && old.consumers == step.consumers;
    };
    if (std::ranges::any_of(other.instructions, same)) continue;
    for (const ConsumerOperand& consumer : step.consumers) {
      if (consumer.op.valid()) marks[consumer.op] = true;
    }
  }
}

}  // namespace

std::string_view step_name(const Instruction& instruction) {
  switch (instruction.transformation) {
    case Transformation::kNoQuantize:
    case Transformation::kQuantizeTensor: return {};
    case Transformation::kAddQuantize: return instruction.requantizes ? "requantize" : "quantize";
    case Transformation::kAddDequantize: return "dequantize";
    case Transformation::kDuplicateTensor:
    case Transformation::kDuplicateBuffer: return "copy";
    case Transformation::kInsertMultiply: return "multiply";
    default: return "rotate";
  }
}

Assessment::Assessment(const PreparedModel& model, Settings chosen, Plan made,
                       const Assessment* previous)
    : settings(std::move(chosen)),
      matcher(settings.recipe, settings.target),
      plan(std::move(made)),
      summary(summarise(plan)),
      changed(plan.subgraphs.size()) {
  count_rule_uses(model.model());
  for (const SubgraphId id : plan.subgraphs.ids()) {
    list_steps(id);
    if (summary.static_ops > 0) list_float_islands(model, id);
  }
  std::ranges::stable_sort(conversions, {}, &Conversion::kind);
  if (previous != nullptr && previous->settings != settings) find_changes(previous->plan);
}

void Assessment::count_rule_uses(const Model& model) {
  rule_uses.resize(settings.recipe.rules.size());
  const auto each_op = [&](const auto& visit) {
    for (const SubgraphId id : plan.subgraphs.ids()) {
      for (OpId op = kInputOp; op.value < std::ssize(plan.subgraphs[id].ops); ++op.value)
        visit(OpRef{id, op});
    }
  };
  // Inputs and outputs count only for the rules that name them, so "*" counts ops.
  const auto counts = [&](OpRef op, RuleId rule) {
    return rule.valid() && (op.op.valid() || settings.recipe.rules[rule].operation != "*");
  };
  each_op([&](OpRef op) {
    const OpPlan& decided = plan.op(op);
    if (decided.repaired) repaired.push_back(op);
    if (counts(op, decided.rule)) ++rule_uses[decided.rule].wins;
  });
  if (std::ranges::count(rule_uses, 0, &RuleUse::wins) == 0) return;
  each_op([&](OpRef op) {
    for (const auto& candidate : matcher.candidates(model, op)) {
      if (counts(op, candidate.rule)) ++rule_uses[candidate.rule].matches;
    }
  });
}

void Assessment::list_steps(SubgraphId id) {
  for (const TensorId tensor : plan.subgraphs[id].tensors.ids()) {
    for (const Instruction& step : plan.tensor({id, tensor}).instructions) {
      const bool quantizes = step.transformation == Transformation::kAddQuantize;
      const bool dequantizes = step.transformation == Transformation::kAddDequantize;
      if (!quantizes && !dequantizes && !step.copies()) continue;
      const auto kind = step.requantizes ? Conversion::kRequantize
                        : quantizes      ? Conversion::kQuantize
                        : dequantizes    ? Conversion::kDequantize
                                         : Conversion::kCopy;
      conversions.push_back({kind, {id, tensor}, ops_served(step), &step.reason});
    }
  }
}

void Assessment::list_float_islands(const PreparedModel& model, SubgraphId id) {
  const Subgraph& graph = model.model().subgraphs[id];
  const Connectivity& links = model.connectivity(id);
  IdVector<OpId, bool> seen(graph.ops.size());
  std::vector<OpId> island;
  const auto visit = [&](OpId op) {
    if (!op.valid() || seen[op]) return;
    seen[op] = true;
    const OpPlan& decided = plan.op({id, op});
    if (decided.scheme.mode() != Mode::kStatic && decided.reason.cause != Cause::kNothingToDo) {
      island.push_back(op);
    }
  };
  for (const OpId first : graph.ops.ids()) {
    visit(first);
    for (size_t done = 0; done < island.size();
         ++done) {  // NOLINT(modernize-loop-convert): it grows
      const Op& op = graph.ops[island[done]];
      for (const TensorId input : op.inputs) {
        if (input.valid()) visit(links.producer(input));
      }
      for (const TensorId output : op.outputs) {
        if (!output.valid()) continue;
        for (const ConsumerOperand& consumer : links.consumers(output)) visit(consumer.op);
      }
    }
    if (island.empty()) continue;
    std::ranges::sort(island);
    const Reason* reason = &plan.op({id, island.front()}).reason;
    conversions.push_back({Conversion::kFloatIsland, {id}, std::exchange(island, {}), reason});
  }
}

void Assessment::find_changes(const Plan& before) {
  for (const SubgraphId id : plan.subgraphs.ids()) {
    const SubgraphPlan& now = plan.subgraphs[id];
    const SubgraphPlan& old = before.subgraphs[id];
    IdVector<OpId, bool> marks(now.ops.size());
    for (const TensorId tensor : now.tensors.ids()) {
      mark_new_steps(now.tensors[tensor], old.tensors[tensor], marks);
      mark_new_steps(old.tensors[tensor], now.tensors[tensor], marks);
    }
    for (const OpId op : now.ops.ids()) {
      if (marks[op] || now.ops[op].scheme != old.ops[op].scheme) changed[id].push_back(op);
    }
  }
}

}  // namespace ql::ui
