#pragma once

#include "core/plan/planning.h"

// LSTM, SVDF and RNN. Their operands have scales that depend on each other and on values inside
// the op.

namespace ql {

/// Why the op's form or operands rule the scheme out; empty if they do not.
Reason why_recurrent_op_stays(const Planning& planning, OpId id, const Scheme& scheme);

/// Leaves static ops float whose state is unmeasured or beyond their kernel.
void check_recurrent_ranges(Planning& planning);

/// Adds what a static op asks of its weights, biases and state. The demand on its input and the
/// form of its result must be there; the latter may be adjusted.
void demand_integer_recurrence(Planning& planning, OpId id, std::vector<Demand>& demands);

/// For dynamic-range, weight-only and float16 schemes.
void demand_narrow_recurrence(Planning& planning, OpId id, std::vector<Demand>& demands);

}  // namespace ql
