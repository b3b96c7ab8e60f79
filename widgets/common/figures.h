#pragma once

#include <QStringList>

#include "widgets/common/sheet.h"
#include "widgets/common/snapshot.h"

// The headline figures of a plan and of its outcome, for the status bar, the Export dialog and
// the report.

namespace ql::ui {

/// The size that the plan on show is expected to give.
int64_t planned_bytes(const Snapshot& snapshot);
/// "310 KiB → 93 KiB"; with "about" while only the plan is known.
QString size_figure(const Snapshot& snapshot);
/// "16 ops integer, 0 float", "1 requantize", "1 copy"
QStringList plan_figures(const PlanSummary& summary);
/// "output SNR 25.3 dB", "top-1 97.5% → 97.3%"
QStringList quality_figures(const Comparison& comparison);

/// All of those, and the interface. The snapshot has a fresh outcome.
Facts outcome_facts(const Snapshot& snapshot);

}  // namespace ql::ui
