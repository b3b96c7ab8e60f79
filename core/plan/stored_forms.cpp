// Parameters that came with the model act as pins.
//
//   CONV - QUANTIZE - DEQUANTIZE - CONV    =>    int8 CONV - int8 CONV
//   uint8 at zero point z                  =>    int8 at zero point z - 128

#include "core/plan/stored_forms.h"

#include <cmath>

#include "core/recipe/matching.h"

namespace ql {
namespace {

/// A trained grid that an activation can be stored on.
std::optional<Form> activation_form(const std::optional<TrainedGrid>& trained) {
  if (!trained || trained->parameters.per_channel()) return {};
  if (trained->bits != 8 && (trained->bits != 16 || !trained->symmetric())) return {};
  return Form{trained->bits == 8 ? DataType::INT8 : DataType::INT16,
              AffineForm{trained->first().scale, trained->first().zero_point}};
}

/// Of a QUANTIZE, DEQUANTIZE or FAKE_QUANT of an activation; nothing for any other op.
std::optional<TrainedGrid> quantizer_grid(const Planning& planning, OpId id) {
  if (!id.valid()) return {};
  const Op& op = planning.graph.ops[id];
  std::optional<TrainedGrid> trained = TrainedGrid::of(planning.graph, op);
  if (!trained || trained->parameters.per_channel() || planning.is_constant(op.inputs[0]))
    return {};
  return trained;
}

bool can_adopt(const Planning& planning, TensorId id) {
  const Tensor& tensor = planning.graph.tensors[id];
  if (planning.is_constant(id)) return tensor.is_quantized() && !quantization_problem(tensor);
  return !tensor.is_variable && activation_form(TrainedGrid::of(tensor));
}

/// The tensors of an op that hold quantized real values.
std::vector<TensorId> quantized_tensors_of(const Planning& planning, const Op& op) {
  std::vector<TensorId> tensors;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (!op.inputs[i].valid()) continue;
    if (planning.graph.tensors[op.inputs[i]].type == DataType::UINT8 ||
        role_of(planning.graph, op, i) == Role::kBias) {
      tensors.push_back(op.inputs[i]);
    }
  }
  for (const TensorId id : op.outputs) {
    if (id.valid() && type_bits(planning.graph.tensors[id].type) <= 16 &&
        planning.graph.tensors[id].is_quantized()) {
      tensors.push_back(id);
    }
  }
  return tensors;
}

void give(Planning& planning, TensorId id, const TrainedGrid& trained, Reason why) {
  TensorFacts& facts = planning.facts[id];
  facts.pinned_by = id;
  facts.exact = activation_form(trained);
  facts.range = trained.first().range(trained.grid);
  facts.given = std::move(why);
}

/// The only op that reads a tensor, whether or not it is also an output.
OpId only_reader(const Planning& planning, TensorId id) {
  const auto consumers = planning.links.consumers(id);
  const bool one = std::ranges::count(consumers, false, &ConsumerOperand::is_graph_output) == 1;
  return one ? consumers.front().op : OpId();
}

/// Whether the op is static or dissolved. A port counts only for a tensor that came as float.
bool wants_integers(const Planning& planning, OpId op, TensorId between) {
  if (!op.valid() && planning.graph.tensors[between].type != DataType::FLOAT32) return false;
  return planning.is_static(op) || planning.plan.op(op).bypassed;
}

bool borders_on_integers(const Planning& planning, const Op& op) {
  const std::optional<OpId> writer = planning.writer(op.inputs[0]);
  if (writer && wants_integers(planning, *writer, op.inputs[0])) return true;
  return std::ranges::any_of(planning.links.consumers(op.outputs[0]), [&](ConsumerOperand each) {
    return wants_integers(planning, each.op, op.outputs[0]);
  });
}

/// The quantizers that can go without making one tensor of two ports.
std::vector<OpId> dissolvable_quantizers(const Planning& planning) {
  const Subgraph& graph = planning.graph;
  std::set<TensorId> ports(graph.inputs.begin(), graph.inputs.end());
  ports.insert(graph.outputs.begin(), graph.outputs.end());
  std::map<TensorId, TensorId> roots;
  std::vector<OpId> found;
  for (const OpId id : graph.ops.ids()) {
    if (!activation_form(quantizer_grid(planning, id))) continue;
    const TensorId input = graph.ops[id].inputs[0];
    const TensorId output = graph.ops[id].outputs[0];
    if (!planning.is_float(input) && !can_adopt(planning, input)) continue;
    const TensorId root = roots.contains(input) ? roots[input] : input;
    if (ports.contains(output) && !ports.insert(root).second) continue;
    roots[output] = root;
    found.push_back(id);
  }
  return found;
}

void warn_of_repeated_quantizer(Planning& planning, OpId id) {
  const Op& op = planning.graph.ops[id];
  const OpId next = only_reader(planning, op.outputs[0]);
  if (op.code == OpCode::QUANTIZE || !quantizer_grid(planning, next) ||
      planning.links.consumers(op.outputs[0]).size() != 1 ||
      activation_form(quantizer_grid(planning, next)) ==
          activation_form(quantizer_grid(planning, id))) {
    return;
  }
  const OpId first = op.code == OpCode::FAKE_QUANT ? id : planning.links.producer(op.inputs[0]);
  if (!quantizer_grid(planning, first) ||
      (first != id && only_reader(planning, op.inputs[0]) != id))
    return;
  planning.whole.warnings.emplace_back(
      Cause::kPinned, "The only use of the quantizer {} is another one, {}, so values round twice.",
      planning.ref(first), planning.ref(next));
}

void take_quantizer(Planning& planning, OpId id, const TrainedGrid& trained) {
  const Op& op = planning.graph.ops[id];
  const Reason why(Cause::kPinned, "The model brings these parameters in {}.", planning.ref(id));
  if (planning.is_float(op.outputs[0])) give(planning, op.outputs[0], trained, why);
  const TensorId input = op.inputs[0];
  if (planning.is_float(input) && planning.facts[input].given.empty() &&
      only_reader(planning, input) == id) {
    give(planning, input, trained, why);
  }
  warn_of_repeated_quantizer(planning, id);
}

void take_stored_range(Planning& planning, TensorId id) {
  const Quantization& stored = planning.graph.tensors[id].quantization;
  TensorFacts& facts = planning.facts[id];
  if (facts.range || stored.min.size() != 1 || stored.max.size() != 1) return;
  const Range range = {stored.min[0], stored.max[0]};
  if (!(range.min < range.max) || !std::isfinite(range.width())) return;
  facts.range = facts.observed = range;
  planning.plan.tensors[id].notes.emplace_back(
      Cause::kMeasured, "Its range [{}, {}] is stored in the model.", range.min, range.max);
}

}  // namespace

bool computes_in_uint8(const Subgraph& graph, const Op& op) {
  if (op.code == OpCode::QUANTIZE || op.code == OpCode::DEQUANTIZE) return false;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (!op.inputs[i].valid() || role_of(graph, op, i) != Role::kData) continue;
    return graph.tensors[op.inputs[i]].type == DataType::UINT8;
  }
  return false;
}

std::set<OpId> adopt_quantized_tensors(Planning& planning, const RuleMatcher& matcher) {
  const auto adoptable = [&](TensorId id) { return can_adopt(planning, id); };
  std::set<OpId> converted;
  for (const OpId id : planning.graph.ops.ids()) {
    const Op& op = planning.graph.ops[id];
    if (!computes_in_uint8(planning.graph, op) || find_traits(op.code) == nullptr) continue;
    const RuleId rule =
        RuleMatcher::winner(matcher.candidates(planning.prepared.model(), planning.ref(id)));
    if (!rule.valid()) continue;
    // Only the same grid keeps an activation function that a range implies.
    const auto& activations = planning.settings.recipe.rules[rule].scheme.activations;
    const std::vector<TensorId> tensors = quantized_tensors_of(planning, op);
    if (!activations || activations->bits != 8 || activations->symmetric ||
        !std::ranges::all_of(tensors, adoptable)) {
      continue;
    }
    for (const TensorId tensor : tensors) planning.adopted[tensor] = true;
    converted.insert(id);
  }
  if (!planning.settings.io || planning.prepared.caller(planning.id)) return converted;
  for (const auto* ports : {&planning.graph.inputs, &planning.graph.outputs}) {
    for (const TensorId port : *ports) {
      if (planning.graph.tensors[port].type != *planning.settings.io && adoptable(port) &&
          !planning.is_constant(port)) {
        planning.adopted[port] = true;
      }
    }
  }
  return converted;
}

void dissolve_quantizers(Planning& planning) {
  std::vector<OpId> quantizers = dissolvable_quantizers(planning);
  // Forwards and then backwards, since a run of quantizers goes as a whole.
  for (int sweep = 0; sweep < 2; ++sweep, std::ranges::reverse(quantizers)) {
    for (const OpId id : quantizers) {
      const Op& op = planning.graph.ops[id];
      OpPlan& decided = planning.plan.ops[id];
      if (decided.bypassed || !borders_on_integers(planning, op)) continue;
      decided = {.reason = {Cause::kNothingToDo,
                            "{} goes: the integer tensors around it take over its parameters.",
                            planning.ref(id)},
                 .removed = true,
                 .bypassed = true};
      for (const TensorId tensor : {op.inputs[0], op.outputs[0]})
        planning.adopted[tensor] = planning.graph.tensors[tensor].is_quantized();
    }
  }
}

void take_given_parameters(Planning& planning) {
  for (const TensorId id : planning.graph.tensors.ids()) {
    if (!planning.is_float(id) || planning.is_constant(id)) continue;
    if (!planning.adopted[id]) {
      take_stored_range(planning, id);
      continue;
    }
    const Tensor& tensor = planning.graph.tensors[id];
    give(planning, id, *TrainedGrid::of(tensor),
         {Cause::kPinned, "It came as {} and keeps its grid.", planning.stored_form(id)});
    TensorPlan& plan = planning.plan.tensors[id];
    plan.produced = planning.stored_form(id);
    if (planning.is_input[id] && planning.settings.io == DataType::FLOAT32 &&
        !planning.prepared.caller(planning.id)) {
      plan.produced = {DataType::FLOAT32, UnpackedForm()};
      plan.origin = planning.plan.input.reason;
    }
  }
  for (const OpId id : planning.graph.ops.ids()) {
    if (const auto trained = quantizer_grid(planning, id)) take_quantizer(planning, id, *trained);
  }
}

Demand demand_dissolved(Planning& planning, OpId id) {
  const Form form = *activation_form(quantizer_grid(planning, id));
  const Reason why(Cause::kPinned, "The model brings these parameters in {}: {}.", planning.ref(id),
                   form);
  TensorPlan& result = planning.plan.tensors[planning.graph.ops[id].outputs[0]];
  result.produced = form;
  result.origin = why;
  result.statistics_unused = true;
  return {.form = form, .reason = why};
}

void keep_trained_scales(const Planning& planning, OpId id, TensorId weights, Demand& demand) {
  WeightForm* form = demand.stored.weight();
  const std::optional<TrainedGrid> trained = planning.prepared.grid(planning.ref(weights));
  if (form == nullptr || !trained || form->algorithm != Algorithm::kMinMax || !form->symmetric ||
      form->granularity == Granularity::kBlock || trained->bits > type_bits(demand.stored.type) ||
      (trained->parameters.per_channel() && trained->parameters.axis != form->axis)) {
    return;
  }
  form->trained_scales = trained->parameters.scales;
  if (trained->symmetric() && !trained->parameters.per_channel() && planning.is_static(id)) {
    form->granularity = Granularity::kTensor;
    form->axis = -1;
  }
  demand.reason = {Cause::kPinned,
                   trained->symmetric()
                       ? "{} has its weights stored as {}, at the scales that they came with."
                       : "{} has its weights stored as {}. Its kernel takes no zero point, so they "
                         "keep their scale where they fit around zero, and are rounded anew "
                         "elsewhere.",
                   planning.ref(id), demand.stored};
}

}  // namespace ql
