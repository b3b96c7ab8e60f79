// Turns each tensor's demands into instructions. Consumers that want the same share one.
//
// An activation is written once, in its producer's form, and converted on the way to consumers
// that want another. A constant is copied once per further form, and the last form keeps the
// original tensor.

#include "core/ops/kernel_limits.h"
#include "core/plan/planning.h"
#include "core/plan/requantize.h"

namespace ql {
namespace {

/// Demands that agree in some respect, in the order of their first consumer.
using Group = std::vector<const Demand*>;

template <class Key>
std::vector<Group> grouped(const Group& demands, Key key) {
  if (demands.size() == 1) return {demands};
  std::vector<Group> groups;
  std::map<std::reference_wrapper<const Form>, size_t, std::less<Form>> index;
  for (const Demand* demand : demands) {
    const auto [entry, is_new] = index.try_emplace(std::invoke(key, demand), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(demand);
  }
  return groups;
}

std::vector<ConsumerOperand> consumers_of(const Group& group) {
  std::vector<ConsumerOperand> consumers;
  consumers.reserve(group.size());
  for (const Demand* demand : group) consumers.push_back(demand->consumer);
  std::ranges::sort(consumers, {}, [](ConsumerOperand each) {
    return std::tuple(each.is_graph_output(), each.op, each.operand);
  });
  return consumers;
}

Transformation insertion_of(const TransformedForm& form) {
  if (form.rotation == 0) return Transformation::kInsertMultiply;
  return form.decomposed ? Transformation::kInsertDecomposedHadamardRotation
                         : Transformation::kInsertHadamardRotation;
}

class InstructionWriter {
 public:
  InstructionWriter(Planning& planning, TensorId id)
      : planning_(planning),
        id_(id),
        plan_(planning.plan.tensors[id]),
        shape_(planning.graph.tensors[id].shape) {}

  void run() {
    Group all;
    for (const Demand& demand : plan_.demands) all.push_back(&demand);
    if (planning_.is_constant(id_)) return write_constant(all);
    fold_requantize(planning_, id_);
    if (std::holds_alternative<UnpackedForm>(plan_.produced.detail)) {
      add(Transformation::kQuantizeTensor, all, plan_.produced, plan_.origin);
      return convert({}, all);
    }
    if (plan_.produced.quantized() && plan_.produced == planning_.stored_form(id_)) {
      add(Transformation::kNoQuantize, all, {}, planning_.facts[id_].given);
    } else if (plan_.produced.quantized()) {
      const int64_t saved =
          bytes_in_form(shape_, plan_.produced) - bytes_in_form(shape_, planning_.stored_form(id_));
      Reason reason = plan_.origin;
      reason.cost.memory_bytes = saved;
      add(Transformation::kQuantizeTensor, all, plan_.produced, std::move(reason));
    }
    convert(plan_.produced, all);
  }

 private:
  Instruction& add(Transformation transformation, const Group& group, const Form& form,
                   Reason reason) {
    return plan_.instructions.emplace_back(
        Instruction{transformation, consumers_of(group), form, std::move(reason)});
  }

  Cost extra_tensor(const Form& form) const {
    return {.memory_bytes = bytes_in_form(shape_, form)};
  }

  /// Takes `demands` from the form `source` to what each asks for.
  void convert(const Form& source, const Group& demands) {
    std::vector<Group> through_float;
    for (Group& group : grouped(demands, &Demand::form)) {
      const Form& wanted = group.front()->form;
      if (source.affine() != nullptr && wanted.affine() != nullptr && !planning_.is_constant(id_)) {
        pass_integers(source, group);
      } else if (wanted != source) {
        through_float.push_back(std::move(group));
      } else if (source.unchanged() || source.transformed() != nullptr) {
        add(Transformation::kNoQuantize, group, source, group.front()->reason);
      }
    }
    if (through_float.empty()) return;
    if (!source.unchanged()) return_to_float(source, through_float);
    for (const Group& group : through_float) {
      const Demand& demand = *group.front();
      if (demand.form.unchanged()) continue;
      Reason reason = demand.reason;
      if (const TransformedForm* transformed = demand.form.transformed()) {
        add(insertion_of(*transformed), group, demand.form,
            reason.costing(extra_tensor(demand.form)));
        continue;
      }
      if (const auto writer = planning_.writer(id_))
        reason.then("It comes from {} as float.", planning_.ref(*writer));
      offer_same_type(planning_, id_, demand.consumer.op,
                      reason.costing(extra_tensor(demand.form)));
      const bool detour = detour_through_int8({}, group);
      add(Transformation::kAddQuantize, group, demand.form, std::move(reason)).requantizes = detour;
    }
  }

  /// Some types cannot become uint8, or be made from it, in one step. Says whether it added one.
  bool detour_through_int8(const Form& source, const Group& group) {
    const Demand& demand = *group.front();
    if (can_quantize(source.type, demand.form.type, planning_.settings.target)) return false;
    AffineForm between = *(demand.form.type == DataType::UINT8 ? demand.form : source).affine();
    between.zero_point -= 128;
    const Form signed_form = {DataType::INT8, between};
    add(Transformation::kAddQuantize, group, signed_form,
        Reason(Cause::kNoKernel,
               "QUANTIZE cannot turn {} into {}, so the way to {} leads through int8.",
               type_name(source.type), type_name(demand.form.type),
               planning_.ref(demand.consumer.op))
            .costing(extra_tensor(signed_form)))
        .requantizes = source.affine() != nullptr;
    return true;
  }

  void return_to_float(const Form& source, const std::vector<Group>& groups) {
    Group all;
    for (const Group& group : groups) all.insert(all.end(), group.begin(), group.end());
    const OpId first = all.front()->consumer.op;
    Reason reason(Cause::kTypeBoundary, "{} takes float, and {} is {}.", planning_.ref(first),
                  planning_.ref(id_), source);
    reason.costing(extra_tensor({}));
    if (const TransformedForm* transformed = source.transformed()) {
      add(insertion_of(*transformed), all, {}, reason.then(plan_.origin));
      return;
    }
    reason.then(planning_.plan.op(first).reason);
    if (!planning_.is_constant(id_)) offer_same_type(planning_, id_, first, reason);
    add(Transformation::kAddDequantize, all, {}, std::move(reason));
  }

  /// Taken alone, an integer producer would dequantize and an integer consumer quantize again.
  void pass_integers(const Form& source, const Group& group) {
    const Demand& demand = *group.front();
    const bool equal = demand.form == source;
    const OpRef consumer = planning_.ref(demand.consumer.op);
    Reason why =
        equal ? Reason(Cause::kRedundant,
                       "A dequantize and a quantize for {} cancel, as their parameters are equal.",
                       consumer)
              : Reason(Cause::kRedundant,
                       "A dequantize and a quantize for {} become one requantize, as their "
                       "parameters differ.",
                       consumer);
    plan_.eliminated.push_back({Transformation::kAddDequantize,
                                consumers_of(group),
                                {},
                                Reason(why).costing({.memory_bytes = -bytes_in_form(shape_, {})})});
    if (equal) {
      plan_.eliminated.push_back({Transformation::kAddQuantize, consumers_of(group), source,
                                  why.costing({.memory_bytes = -bytes_in_form(shape_, source)})});
      return;
    }
    detour_through_int8(source, group);
    add(Transformation::kAddQuantize, group, demand.form,
        explain_requantize(planning_, id_, demand))
        .requantizes = true;
  }

  Reason explain_copy(const Demand& own, const Demand& keeper) const {
    Reason reason(Cause::kSharedConstant, "Copies {} for {}, because {} wants it in another form.",
                  planning_.ref(id_), planning_.ref(own.consumer.op),
                  planning_.ref(keeper.consumer.op));
    const BiasForm* first = own.stored.bias();
    const BiasForm* second = keeper.stored.bias();
    if (first == nullptr || second == nullptr || own.stored.type != keeper.stored.type) {
      reason.then(own.reason).then(keeper.reason);
    } else {
      reason.then(
          "An integer bias has the scale of its op's input times that of its weights, and the "
          "scales of their {} differ.",
          first->input != second->input ? "inputs" : "weights");
    }
    const Scheme& scheme = planning_.plan.op(keeper.consumer.op).scheme;
    const bool alike =
        own.consumer.op.valid() && keeper.consumer.op.valid() &&
        own.consumer.operand == keeper.consumer.operand &&
        planning_.graph.ops[own.consumer.op].code == planning_.graph.ops[keeper.consumer.op].code;
    const bool weights = own.stored.weight() != nullptr || keeper.stored.weight() != nullptr;
    if (alike && weights && scheme != planning_.plan.op(own.consumer.op).scheme) {
      reason.fixed_by(SetScheme{{planning_.ref(own.consumer.op)}, scheme});
    }
    return reason;
  }

  void write_constant(const Group& all) {
    std::vector<Group> copies = grouped(all, &Demand::stored);
    if (copies.empty()) return;
    // The op that unpacks a constant stays for the float consumers, so they keep its result.
    if (planning_.links.producer(id_).valid()) {
      std::stable_partition(copies.begin(), copies.end(),
                            [](const Group& group) { return !group.front()->stored.unchanged(); });
    }
    const Demand& keeper = *copies.back().front();
    plan_.produced = keeper.stored;
    for (const Group& group : copies) {
      const Demand& demand = *group.front();
      if (&demand != &keeper) {
        add(Transformation::kDuplicateTensor, group, {}, explain_copy(demand, keeper));
      } else if (copies.size() > 1) {
        plan_.eliminated.push_back(
            {Transformation::kDuplicateTensor,
             consumers_of(group),
             {},
             Reason(Cause::kRedundant,
                    "{} asks for the last form, so it keeps the original tensor.",
                    planning_.ref(demand.consumer.op))
                 .costing({.file_bytes = -bytes_in_form(shape_, {})})});
      }
      if (!demand.stored.unchanged())
        add(Transformation::kQuantizeTensor, group, demand.stored, demand.reason);
      convert(demand.stored, group);
    }
  }

  Planning& planning_;
  TensorId id_;
  TensorPlan& plan_;
  const Shape& shape_;
};

/// An op that unpacks a constant goes when nothing reads the unpacked float values any more.
void remove_needless_unpacking(Planning& planning) {
  for (OpId id(std::ssize(planning.graph.ops) - 1); id.valid(); --id.value) {
    const Op& op = planning.graph.ops[id];
    if (op.outputs.size() != 1 || !op.outputs[0].valid() || !planning.is_constant(op.outputs[0]))
      continue;
    const auto consumers = planning.links.consumers(op.outputs[0]);
    const auto gone = [&](ConsumerOperand each) { return planning.plan.op(each.op).removed; };
    OpPlan& decided = planning.plan.ops[id];
    decided.removed = !planning.plan.tensors[op.outputs[0]].produced.unchanged() ||
                      (!consumers.empty() && std::ranges::all_of(consumers, gone));
    if (decided.removed)
      decided.reason.then("It goes, because that constant is now stored as its consumers want it.");
  }
}

}  // namespace

void write_instructions(Planning& planning) {
  for (const TensorId id : planning.graph.tensors.ids()) {
    InstructionWriter(planning, id).run();
    TensorPlan& plan = planning.plan.tensors[id];
    const TensorFacts& facts = planning.facts[id];
    plan.range = facts.range;
    const bool on_a_grid = plan.produced.affine() != nullptr ||
                           std::ranges::any_of(plan.demands, [](const Demand& each) {
                             return each.form.affine() != nullptr;
                           });
    if (on_a_grid && !facts.clamp.empty()) plan.notes.push_back(facts.clamp);
  }
  remove_needless_unpacking(planning);
}

}  // namespace ql
