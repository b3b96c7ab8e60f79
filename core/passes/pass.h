#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/model/model.h"

// Graph rewrites. Each leaves its argument as it is, and keeps the names and order of inputs,
// outputs and signatures. Every op and tensor of a result keeps its origin.

namespace ql {

/// What a pass did at one place, or why it left a near match alone.
struct PassNote {
  bool changed = false;
  /// In the opened file. The op is none for a note about the whole subgraph.
  OpRef op;
  /// One sentence.
  std::string text;
};

struct Rewritten {
  Model model;
  std::vector<PassNote> notes;
};

// Each is defined, and drawn, in the file of its name.
Rewritten densify_constants(const Model& model);
Rewritten dequantize_model(const Model& model);

Rewritten fold_dequantize(const Model& model);
Rewritten fold_requantizes(const Model& model);
Rewritten fold_transpose(const Model& model);
Rewritten prune(const Model& model);
Rewritten prune_channels(const Model& model);

/// As dequantize_model(), for some ops alone. Throws Error for an op that the model lacks.
Rewritten dequantize_ops(const Model& model, const std::set<OpRef>& ops);
/// A clause; empty if that pass takes the op.
std::string_view why_not_float_alone(const Subgraph& graph, const Op& op);

}  // namespace ql
