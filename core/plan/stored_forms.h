#pragma once

#include "core/plan/planning.h"

// What a model brings with it: uint8 arithmetic, quantizers that training left, stored ranges.

namespace ql {

/// Whether the op computes on uint8 activations. A conversion does not.
bool computes_in_uint8(const Subgraph& graph, const Op& op);

/// Lets the planner treat the quantized tensors of uint8 ops that a rule makes int8, and of ports
/// that --io changes, like float ones with pinned parameters. Returns those ops.
std::set<OpId> adopt_quantized_tensors(Planning& planning, const RuleMatcher& matcher);

/// Marks the quantizers next to static ops for removal: the tensors carry their parameters.
void dissolve_quantizers(Planning& planning);

/// Sets the ranges and parameters that the model gives for its activations.
void take_given_parameters(Planning& planning);

/// The demand of an op that dissolve_quantizers() marked. Also sets the form of its result.
Demand demand_dissolved(Planning& planning, OpId id);

/// Lets weights keep the scales that they came with, where `stored` can have them.
void keep_trained_scales(const Planning& planning, OpId id, TensorId weights, Demand& demand);

/// Derives ranges that statistics do not give from the parameters that the model does.
void infer_missing_ranges(Planning& planning);

}  // namespace ql
