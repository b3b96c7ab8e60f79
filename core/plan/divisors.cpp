// A divisor that rounds to zero makes DIV fail at run time, and RSQRT and LOG return nonsense. One
// that keeps only a step or two is little better. The ops that compute such a value are lifted
// along with the op that uses it, since a value lost upstream stays lost.

#include <cmath>

#include "core/plan/planning.h"
#include "core/plan/value_gaps.h"

namespace ql {
namespace {

/// Rounding then errs by at most 6% on the smallest divisor, whose results are the largest.
constexpr double kLeastSteps = 8;

std::optional<float> smallest_of(const Planning& planning, TensorId id) {
  if (!planning.is_constant(id)) {
    const TensorStatistics* statistics = planning.facts[id].statistics;
    return statistics != nullptr ? std::optional(smallest_magnitude(*statistics)) : std::nullopt;
  }
  std::optional<float> smallest;
  for (const float value : planning.prepared.values(planning.ref(id)).read_all<float>()) {
    smallest = std::min(smallest.value_or(std::abs(value)), std::abs(value));
  }
  return smallest;
}

/// What it takes to keep the tensor's smallest value; nothing if int8 does.
std::optional<Lift> needed_for(Planning& planning, TensorId id) {
  const std::optional<Range> range = planning.facts_of(id).range;
  const std::optional<float> smallest = smallest_of(planning, id);
  if (!range || !smallest || *smallest >= kLeastSteps * range->joined({}).width() / 255) return {};
  return *smallest >= kLeastSteps * range->magnitude() / 32767 ? Lift::kInt16 : Lift::kFloat;
}

/// Whether the op's result is small only where its operands are.
bool keeps_magnitudes(const Op& op) {
  switch (op.code) {
    case OpCode::ABS:
    case OpCode::ADD:
    case OpCode::MAXIMUM:
    case OpCode::MUL:
    case OpCode::SQRT: return true;
    default:
      return find_traits(op.code) != nullptr &&
             find_traits(op.code)->rule == ScaleRule::kSameAsInput;
  }
}

/// The terms of a variance or a norm are as small as their sum where that is small.
void lift_terms(Planning& planning, const Op& reduction, Lift level, const Reason& why) {
  const std::vector<TensorId> terms = planning.data_inputs(reduction);
  const OpId producer = terms.empty() ? OpId() : planning.links.producer(terms.front());
  if (!producer.valid() || traits_of(planning.settings.target).integer_only) return;
  const OpCode code = planning.graph.ops[producer].code;
  if (code == OpCode::SQUARED_DIFFERENCE || code == OpCode::MUL || code == OpCode::ABS) {
    lift(planning, producer, level, why);
  }
}

void protect_divisor(Planning& planning, OpId user, TensorId divisor,
                     IdVector<TensorId, bool>& seen) {
  const std::optional<Lift> level = needed_for(planning, divisor);
  if (!level) return;
  const Reason why(Cause::kGuard,
                   "{} gets as small as {} while it reaches {}; with too few bits "
                   "it would round to zero or near it, which ruins {}.",
                   planning.ref(divisor), *smallest_of(planning, divisor),
                   planning.facts[divisor].range->magnitude(), planning.ref(user));
  lift(planning, user, *level, why);
  if (planning.overruled.contains(user)) return;

  std::vector<TensorId> pending = {divisor};
  while (!pending.empty()) {
    const TensorId id = pending.back();
    pending.pop_back();
    const std::optional<OpId> writer = planning.writer(id);
    if (seen[id] || !writer || planning.is_constant(id)) continue;
    seen[id] = true;
    const std::optional<Lift> needed = needed_for(planning, id);
    if (!needed) continue;
    if (*writer == kInputOp) {
      const DataType type = planning.activation_type(kInputOp);
      const double steps = type == DataType::INT16 ? 32767 : 255;
      if (id == divisor && type != DataType::FLOAT32 &&
          *smallest_of(planning, id) * steps < planning.facts[id].range->joined({}).width()) {
        planning.whole.refusals.push_back(Reason(why).then(
            "It is an input of type {}; make inputs and outputs float.", type_name(type)));
      }
      continue;
    }
    const Op& op = planning.graph.ops[*writer];
    lift(planning, *writer, *needed, why);
    if (op.code == OpCode::MEAN || op.code == OpCode::SUM) lift_terms(planning, op, *needed, why);
    if (!keeps_magnitudes(op)) continue;
    for (const TensorId input : planning.data_inputs(op)) {
      const std::optional<Range> range = planning.facts_of(input).range;
      if (!range || range->min < 0 || planning.is_constant(input)) continue;
      // In x + 1 the constant alone keeps the sum away from zero, so x may round to it.
      const std::optional<float> own = smallest_of(planning, input);
      if (op.code == OpCode::ADD && own && *own < *smallest_of(planning, id) / 4 &&
          *needed == Lift::kInt16 && range->max < 255 * *smallest_of(planning, id)) {
        continue;
      }
      if (const auto more = needed_for(planning, input)) lift(planning, *writer, *more, why);
      pending.push_back(input);
    }
  }
}

}  // namespace

void protect_divisors(Planning& planning) {
  IdVector<TensorId, bool> seen(planning.graph.tensors.size());
  for (const OpId id : planning.graph.ops.ids()) {
    const Op& op = planning.graph.ops[id];
    const int operand = op.code == OpCode::DIV                               ? 1
                        : op.code == OpCode::RSQRT || op.code == OpCode::LOG ? 0
                                                                             : -1;
    const TensorId divisor = op.input(operand);
    if (!planning.is_float(divisor)) continue;
    const std::optional<OpId> writer = planning.writer(divisor);
    if (planning.is_static(id) || (writer && planning.is_static(*writer))) {
      protect_divisor(planning, id, divisor, seen);
    }
  }
}

}  // namespace ql
