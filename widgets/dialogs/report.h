#pragma once

#include <string>

#include "widgets/common/snapshot.h"

namespace ql::ui {

/// A self-contained HTML page about a fresh outcome: its figures, problems, conversions, each op's
/// scheme and error, and how to make it again. It has no scripts. May run on any thread.
std::string html_report(const Snapshot& snapshot,
                        const std::vector<std::pair<QString, QString>>& facts,
                        const std::string& command);

}  // namespace ql::ui
