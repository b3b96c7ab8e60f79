#pragma once

#include <vector>

#include "core/plan/plan.h"
#include "core/refine/output_trial.h"

namespace ql {

/// An op whose quantized form, given the float model's own operands, ruins its result or loses an
/// operand in it. Whether that matters at the outputs is another question.
struct Suspect {
  OpRef op;
  Reason evidence;
};

/// Runs the float model on the samples, and tries each static op of `quantized` on what it sees.
/// `quantized` is `plan` applied to that model. The suspects are in the order of the graph.
std::vector<Suspect> try_each_op(const Program& float_program, const Plan& plan,
                                 const Model& quantized, const Samples& samples,
                                 const Progress& progress);

}  // namespace ql
