#pragma once

#include <map>
#include <set>

#include "core/analysis/role_view.h"
#include "core/support/progress.h"

namespace ql {

/// What quantizing one op alone does to the outputs: each output's noise over its signal, summed.
/// The noise of several ops is about the sum of theirs.
using OpNoise = std::map<OpRef, double>;

/// For each of `ops`, runs its counterpart in `quantized` on the reference's operands, and then
/// only those ops of the reference that the result reaches. `quantized` is a plan applied to
/// `reference`. Ops that no sample runs directly, such as those in a loop, are left out. Advances
/// `progress` by one for each sample. Fed state carries each op's error on to later steps. Throws
/// if the reference cannot be run to its outputs.
OpNoise measure_sensitivity(const Model& reference, const Model& quantized,
                            const std::set<OpRef>& ops, const Samples& samples,
                            const RoleView& roles, Progress& progress);

}  // namespace ql
