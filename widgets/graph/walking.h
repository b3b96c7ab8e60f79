#pragma once

#include <Qt>

#include "core/layout/diagram.h"
#include "widgets/common/selection.h"

namespace ql::ui {

/// Where an arrow key leads. Up and down alternate between ops and the tensors that join them.
/// Left and right go to the next box in the row, or to the next operand of a tensor's reader.
Selection walk(const layout::Diagram& diagram, const Selection& from, Qt::Key arrow);

/// What a click on a node picks: its op, a group's ops, or an input's or output's tensor.
Selection selection_of(const layout::Diagram& diagram, layout::NodeId node);

}  // namespace ql::ui
