#pragma once

#include "core/pipeline/optimize.h"
#include "core/pipeline/project.h"
#include "core/plan/prepared_model.h"

// The model that a project's recipe is about: its file after its passes.

namespace ql {

/// Throws Error if there is no such pass, or if it refuses the model.
Rewritten run_pass(const Model& model, const PassStep& step);

/// `recipe`, which is about a pass's argument, with the indices of its result. What the recipe says
/// of ops and tensors that are gone is dropped.
Recipe carried_over(Recipe recipe, const Model& rewritten);

/// A pass's result as a model of its own, in which every op and tensor is its own origin.
std::shared_ptr<const PreparedModel> prepare_rewritten(Model model);

std::shared_ptr<const PreparedModel> open_project_model(const Project& project);

}  // namespace ql
