#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/calibration/range_choice.h"
#include "core/model/model.h"
#include "core/numeric/affine.h"
#include "core/ops/target.h"
#include "core/recipe/roles.h"
#include "core/recipe/scheme.h"

namespace ql {

/// Recipes treat all of a subgraph's outputs as one op, OUTPUT, and its inputs as another, INPUT.
constexpr OpId kOutputOp{-1};
constexpr OpId kInputOp{-2};

using RuleId = Id<struct RuleTag>;

struct Rule {
  /// Searched in the op's scope; see op_scope().
  std::string regex = ".*";
  /// "*", "INPUT", "OUTPUT" or an op type, as operation_name() spells it.
  std::string operation = "*";
  Scheme scheme;
  /// Limits the rule to this one op, for when names cannot tell it from another.
  std::optional<OpRef> op;

  bool operator==(const Rule&) const = default;
};

/// A name chooses every tensor that has it.
using TensorChoice = std::variant<TensorRef, std::string>;

/// Tensors that get one scale. A name may also be that of a port in a signature.
using Tie = std::vector<TensorChoice>;

/// Parameters chosen by the user for an activation or a constant data operand. Nothing refines or
/// repairs them.
struct Pin {
  using Value = std::variant<Range, ScaleAndZeroPoint>;

  TensorChoice tensor;
  Value value;

  bool operator==(const Pin&) const = default;
};

/// AI Edge Quantizer's recipe is `rules` alone; the other members go beyond it.
struct Recipe {
  /// As written. RuleMatcher knows in which order they apply.
  IdVector<RuleId, Rule> rules;
  std::vector<Pin> pins;
  /// One for each float input of the main graph, or none.
  std::vector<Range> input_ranges;
  /// Ops that get the scheme their rule asks for, whatever damage a guard foresees.
  std::vector<OpRef> overruled;
  /// The subgraphs to quantize; all when empty.
  std::vector<SubgraphId> subgraphs;
  /// How activations' ranges come from their histograms. Unset, refinement chooses.
  std::optional<RangeChoice> ranges;
  bool per_channel = true;
  /// The recipe is about the model after the pass prune-channels, which changes no index.
  bool prune_channels = false;
  /// The most bytes that activations may take, as activation_memory() counts them; 0 for any.
  int64_t max_ram = 0;
  /// Computes activation scales in float, as older converters did, instead of double.
  bool legacy_float_scales = false;
  std::vector<Tie> ties;
  /// Without data, bounds the tensors that a trained model has no parameters for.
  bool infer_ranges = true;
  /// An output without one is raw.
  std::vector<OutputRole> roles;

  bool operator==(const Recipe&) const = default;
};

/// Everything that the user chooses, besides the model and the data.
struct Settings {
  Recipe recipe;
  /// Overrides what the recipe says of inputs and outputs: FLOAT32, INT8, UINT8 or INT16.
  std::optional<DataType> io;
  Target target = Target::kLiteRt;
  /// Off gives min/max ranges and nearest rounding.
  bool refine = true;

  bool operator==(const Settings&) const = default;
};

}  // namespace ql
