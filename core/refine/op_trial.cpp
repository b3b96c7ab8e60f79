#include "core/refine/op_trial.h"

#include <cmath>

namespace ql {
namespace {

/// An int8 op normally keeps 30 to 45 dB, and one with heavy tails still 20.
constexpr double kRuinedBelowDecibels = 16;

bool adds_or_joins(OpCode code) {
  return code == OpCode::ADD || code == OpCode::SUB || code == OpCode::CONCATENATION ||
         code == OpCode::PACK || code == OpCode::SELECT || code == OpCode::SELECT_V2 ||
         code == OpCode::DYNAMIC_UPDATE_SLICE;
}

bool has_note(const TensorPlan& tensor, Cause cause) {
  return std::ranges::count(tensor.notes, cause, &Reason::cause) > 0;
}

}  // namespace

OpTrial::OpTrial(const Model& model, const Plan& plan, const Model& quantized)
    : model_(model), plan_(plan), program_(quantized), interpreter_(program_) {
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    auto& tallies = tallies_.emplace_back(model.subgraphs[subgraph].ops.size());
    for (const OpId id : quantized.subgraphs[subgraph].ops.ids()) {
      const OpId origin = quantized.op({subgraph, id}).origin;
      if (origin.valid() && !is_exempt({subgraph, origin})) tallies[origin].twin = id;
    }
  }
}

/// Clipping by a pin is the user's choice, and a clamped or trimmed result differs from float by
/// design.
bool OpTrial::is_exempt(OpRef ref) const {
  if (plan_.op(ref).scheme.mode() != Mode::kStatic) return true;
  const auto any_has = [&](const std::vector<TensorId>& tensors, Cause cause) {
    return std::ranges::any_of(tensors, [&](TensorId id) {
      return id.valid() && has_note(plan_.tensor({ref.subgraph, id}), cause);
    });
  };
  const Op& op = model_.op(ref);
  return any_has(op.inputs, Cause::kPinned) || any_has(op.outputs, Cause::kPinned) ||
         any_has(op.outputs, Cause::kGuard) || any_has(op.outputs, Cause::kRedundant);
}

void OpTrial::op(OpRef ref, std::span<const Value> operands, std::span<const Value> results) {
  Tally& tally = tallies_[ref.subgraph][ref.op];
  if (!tally.twin.valid()) return;
  std::vector<Value> tried;
  try {
    tried = interpreter_.run_op({ref.subgraph, tally.twin}, operands);
  } catch (const Unsupported&) {
    tally.twin = {};
    return;
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    // Such as a division by zero. The missing results count as all noise.
    tried.clear();
  }
  tried.resize(results.size());
  for (size_t i = 0; i < results.size(); ++i) tally.result.add(results[i], tried[i]);

  const Op& op = model_.op(ref);
  const AffineForm* grid = plan_.tensor({ref.subgraph, op.outputs.front()}).produced.affine();
  if (!adds_or_joins(op.code) || grid == nullptr) return;
  tally.parts.resize(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i] || operands[i].type() != DataType::FLOAT32) continue;
    for (const float value : operands[i].as<float>())
      tally.parts[i].signal += double{value} * value;
    tally.parts[i].noise +=
        static_cast<double>(operands[i].size()) * grid->scale * grid->scale / 12;
  }
}

std::vector<Suspect> OpTrial::suspects() const {
  std::vector<Suspect> found;
  for (const SubgraphId subgraph : tallies_.ids()) {
    for (const OpId id : tallies_[subgraph].ids()) {
      const Tally& tally = tallies_[subgraph][id];
      const OpRef ref = {subgraph, id};
      const auto weakest = std::ranges::min_element(tally.parts, {}, &Energy::decibels);
      if (tally.result.decibels() < kRuinedBelowDecibels) {
        found.push_back(
            {ref,
             {Cause::kGuard, "Tried alone on samples, {} kept only {} dB of its result.", ref,
              std::round(tally.result.decibels())}});
      } else if (weakest != tally.parts.end() && weakest->decibels() < kRuinedBelowDecibels) {
        const TensorRef operand = {subgraph, model_.op(ref).inputs[weakest - tally.parts.begin()]};
        found.push_back(
            {ref,
             {Cause::kGuard, "Tried alone on samples, {} kept only {} dB of its operand {}.", ref,
              std::round(weakest->decibels()), operand}});
      }
    }
  }
  return found;
}

}  // namespace ql
