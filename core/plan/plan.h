#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/plan/form.h"
#include "core/plan/reason.h"
#include "core/recipe/recipe.h"

// Everything that will happen to a model, and why. Ids are those of the opened file.

namespace ql {

struct Refinement;

enum class Transformation : uint8_t {
  /// These consumers read the tensor as it is.
  kNoQuantize,
  /// The tensor itself takes the form; no op is added.
  kQuantizeTensor,
  /// Adds a QUANTIZE op. After an integer form, that is a requantize.
  kAddQuantize,
  kAddDequantize,
  /// These consumers get a constant of their own, with its own data.
  kDuplicateTensor,
  /// The constant stops sharing its data with other tensors.
  kDuplicateBuffer,
  kInsertHadamardRotation,
  kInsertDecomposedHadamardRotation,
  kInsertMultiply,
};

/// "ADD_QUANTIZE".
std::string_view name_of(Transformation transformation);

/// One step on the way from a tensor to some of its consumers. A tensor's instructions are carried
/// out in order, each on what its consumers read after the ones before it.
struct Instruction {
  Transformation transformation = Transformation::kNoQuantize;
  std::vector<ConsumerOperand> consumers;
  /// What the consumers read after this step.
  Form form;
  Reason reason;
  /// An ADD_QUANTIZE from integers to other integers.
  bool requantizes = false;

  bool copies() const {
    return transformation == Transformation::kDuplicateTensor ||
           transformation == Transformation::kDuplicateBuffer;
  }
  /// Whether it puts ops into the graph.
  bool adds_ops() const {
    return !copies() && transformation != Transformation::kNoQuantize &&
           transformation != Transformation::kQuantizeTensor;
  }
};

/// What one consumer operand asks for.
struct Demand {
  ConsumerOperand consumer;
  /// What the op must read.
  Form form;
  /// How a constant is to be stored. It differs from `form` for weight-only schemes.
  Form stored;
  Reason reason;
};

struct TensorPlan {
  /// What an activation's producer writes. For a constant, the form that keeps the original tensor.
  Form produced;
  /// Why an activation is produced in that form; empty if it stays as it is.
  Reason origin;
  /// The calibrated or pinned range, after any clamping of masks and any refinement.
  std::optional<Range> range;
  /// Its own statistics play no part, because a constraint sets its parameters; see `origin`.
  bool statistics_unused = false;
  /// In the order of Connectivity::consumers().
  std::vector<Demand> demands;
  std::vector<Instruction> instructions;
  /// Steps that the demands called for and that were optimised away.
  std::vector<Instruction> eliminated;
  /// Clamps, widened scales, refinement and clipping by a pin.
  std::vector<Reason> notes;
};

struct OpPlan {
  /// The rule that won, or none. The op may still differ from it; `reason` then says why.
  RuleId rule;
  /// What the op gets. `weights` is empty for an op that has none.
  Scheme scheme;
  Reason reason;
  /// A guard changed the scheme. The recipe can overrule it.
  bool repaired = false;
  /// It only unpacks a constant that is now stored in another form, so it goes.
  bool removed = false;
  /// It is a quantizer that goes too: its consumers read what it would have read.
  bool bypassed = false;
  /// The tensors that describe values inside an integer LSTM; an unchanged form is a placeholder.
  std::vector<Form> intermediates;
};

struct SubgraphPlan {
  IdVector<OpId, OpPlan> ops;
  OpPlan input;
  OpPlan output;
  IdVector<TensorId, TensorPlan> tensors;

  /// `id` may be kInputOp or kOutputOp, which is also the op of a graph output's ConsumerOperand.
  const OpPlan& op(OpId id) const { return id.valid() ? ops[id] : id == kInputOp ? input : output; }
  OpPlan& op(OpId id) { return id.valid() ? ops[id] : id == kInputOp ? input : output; }
};

struct Plan {
  Target target = Target::kLiteRt;
  IdVector<SubgraphId, SubgraphPlan> subgraphs;
  /// Scales are missing for want of statistics. The plan can be shown but not applied.
  bool provisional = false;
  /// Why the settings leave no right answer, each with the ways out. Such a plan is not exported.
  std::vector<Reason> refusals;
  /// Rules that decide nothing.
  std::vector<Reason> warnings;
  /// What it was planned with; null for none.
  std::shared_ptr<const Refinement> refinement;

  const OpPlan& op(OpRef ref) const { return subgraphs[ref.subgraph].op(ref.op); }
  const TensorPlan& tensor(TensorRef ref) const {
    return subgraphs[ref.subgraph].tensors[ref.tensor];
  }
};

struct PlanSummary {
  int static_ops = 0;
  /// Dynamic-range, weight-only and float16.
  int weight_ops = 0;
  /// Ops that compute on float tensors, with weights as they were.
  int float_ops = 0;
  int repaired_ops = 0;
  int requantizes = 0;
  /// Quantize and dequantize steps between float and integers.
  int conversions = 0;
  int copies = 0;
  /// How much the constants' data grows; negative when it shrinks. An estimate of the file's
  /// change.
  int64_t file_bytes = 0;
};

PlanSummary summarise(const Plan& plan);

}  // namespace ql
