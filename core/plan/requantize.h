#pragma once

#include "core/plan/planning.h"

namespace ql {

/// Whether the tensor's parameters come from a pin, on itself or on one whose scale it keeps.
bool inherits_pin(const Planning& planning, TensorId id);

/// Lets the producer write what all consumers ask for, if they agree, only the scale and the zero
/// point differ, and its scale is free. The requantize that this saves is listed as eliminated.
void fold_requantize(Planning& planning, TensorId id);

/// Why a requantize to what `demand` asks is needed and could not be folded, with the edits that
/// would remove it.
Reason explain_requantize(const Planning& planning, TensorId id, const Demand& demand);

/// Adds the edits that would let a consumer and the tensor's writer compute in the same type.
void offer_same_type(const Planning& planning, TensorId id, OpId consumer, Reason& reason);

}  // namespace ql
