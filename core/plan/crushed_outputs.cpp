// Same-scale ops put values of very different sizes on one grid:
//
//   boxes [0, 640] --.
//                    CONCATENATION -- output      a step of 2.5 leaves every score at 0
//   scores [0, 1] ---'
//
// Where such values go straight to an output the damage is certain, and is prevented here. Inside
// the graph it may not matter, so there it is left to the guards that run the model.

#include <cmath>

#include "core/plan/planning.h"

namespace ql {
namespace {

/// A part may lose four of its eight bits. With six lost, it has four levels left.
constexpr double kRepairRatio = 16;
constexpr double kRefuseRatio = 64;

/// Whether every value of the op's operands is in its result.
bool keeps_every_value(OpCode code) {
  using enum schema::BuiltinOperator;
  constexpr std::array kOps = {
      BATCH_TO_SPACE_ND, BROADCAST_TO,   CONCATENATION, DEPTH_TO_SPACE, EXPAND_DIMS,
      MIRROR_PAD,        PACK,           PAD,           RESHAPE,        REVERSE_V2,
      SPACE_TO_BATCH_ND, SPACE_TO_DEPTH, SQUEEZE,       TILE,           TRANSPOSE};
  return std::ranges::count(kOps, code) > 0;
}

double span_of(Planning& planning, TensorId id) {
  const std::optional<Range> range = planning.facts_of(id).range;
  return range ? range->joined({}).width() : 0;
}

/// The tensors reached from `start` by going up through the ops that `passes` accepts.
template <class Passes>
std::vector<TensorId> upstream_of(const Planning& planning, TensorId start, Passes passes) {
  std::vector<TensorId> found = {start};
  std::set<TensorId> seen = {start};
  for (size_t next = 0; next < found.size(); ++next) {
    const OpId producer = planning.links.producer(found[next]);
    if (!producer.valid() || !passes(planning.graph.ops[producer])) continue;
    for (const TensorId input : planning.data_inputs(planning.graph.ops[producer])) {
      if (seen.insert(input).second) found.push_back(input);
    }
  }
  return found;
}

/// Of the parts that make up an output, the one with the smallest range that is not empty.
TensorId narrowest_part(Planning& planning, TensorId output) {
  TensorId narrowest;
  for (const TensorId id :
       upstream_of(planning, output, [](const Op& op) { return keeps_every_value(op.code); })) {
    const double span = span_of(planning, id);
    if (span > 0 && (!narrowest.valid() || span < span_of(planning, narrowest))) narrowest = id;
  }
  return narrowest;
}

/// How many times coarser than int8 on its own range a part becomes on the grid of a wider tensor.
double coarsening(double wide_span, double part_span, DataType type) {
  if (type == DataType::FLOAT32) return 0;
  return wide_span / part_span / (type == DataType::INT16 ? 128 : 1);
}

void protect_output(Planning& planning, TensorId output) {
  const TensorId part = narrowest_part(planning, output);
  if (!part.valid() || planning.facts[output].pinned()) return;
  const double part_span = span_of(planning, part);
  const auto crushing = [&](TensorId wide) {
    const Range small = *planning.facts[part].range;
    const Range large = *planning.facts[wide].range;
    return Reason(Cause::kGuard,
                  "{} spans [{}, {}] but shares a scale with {}, which spans [{}, {}], "
                  "and would lose {} bits on its way to the output.",
                  planning.ref(part), small.min, small.max, planning.ref(wide), large.min,
                  large.max, std::round(10 * std::log2(span_of(planning, wide) / part_span)) / 10);
  };

  const DataType port = planning.activation_type(kOutputOp);
  if (const double ratio = coarsening(span_of(planning, output), part_span, port);
      ratio > kRepairRatio) {
    Reason why = crushing(output).then(
        "The output is {}; make inputs and outputs float{}, give the parts outputs of their own, "
        "or "
        "pin the output's range.",
        type_name(port), port == DataType::INT16 ? "" : " or int16");
    why.fixed_by(SetScheme{{planning.ref(kOutputOp)}, Scheme()})
        .fixed_by(Overrule{{planning.ref(kOutputOp)}});
    const bool refused = ratio > kRefuseRatio && !planning.overruled.contains(kOutputOp);
    (refused ? planning.whole.refusals : planning.whole.warnings).push_back(std::move(why));
    return;
  }

  // An average is finer than its terms, so what feeds it may keep its grid.
  const auto passes = [](const Op& op) {
    return shares_scale(op.code) && op.code != OpCode::AVERAGE_POOL_2D;
  };
  const std::vector<TensorId> chain = upstream_of(planning, output, passes);
  std::set<TensorId> holding_part = {part};
  std::vector<OpId> ops;
  ops.reserve(chain.size());
  for (const TensorId id : chain) ops.push_back(planning.links.producer(id));
  std::ranges::sort(ops);
  const bool float_is_free =
      port == DataType::FLOAT32 && !traits_of(planning.settings.target).integer_only;
  // What lies before the part holds it too, as when scores are sliced out of a wider tensor.
  for (const TensorId id : upstream_of(planning, part, passes)) holding_part.insert(id);
  for (const OpId id : ops) {
    if (!id.valid()) continue;
    const Op& op = planning.graph.ops[id];
    const std::vector<TensorId> touched =
        shares_scale(op.code) ? planning.data_tensors(op) : op.outputs;
    if (std::ranges::none_of(touched, [&](TensorId each) { return holding_part.contains(each); }))
      continue;
    holding_part.insert(op.outputs.begin(), op.outputs.end());
    // An op that takes its result's scale clips wider operands instead of widening its grid.
    const bool by_result = planning.scale_rule(id) != ScaleRule::kSameAsInput;
    const TensorId wide = by_result ? op.outputs.front() : touched.front();
    if (!planning.is_float(wide) || planning.facts[wide].pinned()) continue;
    const double span = span_of(planning, wide);
    if (coarsening(span, part_span, planning.activation_type(id)) <= kRepairRatio) continue;
    const bool int16 = coarsening(span, part_span, DataType::INT16) <= kRepairRatio &&
                       !(float_is_free && shares_scale(op.code));
    lift(planning, id, int16 ? Lift::kInt16 : Lift::kFloat, crushing(wide));
  }
}

}  // namespace

void protect_outputs(Planning& planning) {
  if (planning.prepared.caller(planning.id)) return;
  for (size_t i = 0; i < planning.graph.outputs.size(); ++i) {
    const TensorId output = planning.graph.outputs[i];
    const auto role = planning.roles.find({planning.id, i});
    // Boxes are about to get a range that leaves out the parts' extremes.
    const bool whole = role == planning.roles.end() || role->second.kind == RoleKind::kState;
    if (planning.is_float(output) && whole) protect_output(planning, output);
  }
}

}  // namespace ql
