#pragma once

#include "core/analysis/role_view.h"
#include "core/plan/plan.h"
#include "core/plan/refinement.h"
#include "core/refine/sample_split.h"

namespace ql {

enum class FitGoal {
  /// Rounds the weights of GPTQ ops, at their min/max scales.
  kOnlyGptq,
  /// Also searches scales and corrects biases, for all layers.
  kAlone,
  /// Also fits each layer to the float result from the input that those before it really give.
  kInSequence,
};

/// Runs the float model and the quantized one side by side, and fits each layer in turn. Layers in
/// called subgraphs, and weights that came quantized, are left out.
std::map<OpRef, Refinement::Layer> fit_layers(const PreparedModel& opened, const Plan& plan,
                                              const SampleSplit& samples, const RoleView& roles,
                                              FitGoal goal, Progress& progress);

}  // namespace ql
