#pragma once

#include "core/plan/prepared_model.h"
#include "core/plan/reason.h"

namespace ql::ui {

/// Why a model that came quantized has this QUANTIZE op, as far as its neighbours' constraints
/// tell. Empty for any other op.
Reason explain_existing_quantize(const PreparedModel& model, OpRef op);

}  // namespace ql::ui
