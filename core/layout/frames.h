#pragma once

#include "core/layout/diagram.h"

namespace ql::layout {

/// A frame around each of the outermost unfolded scopes whose boxes lie together. Layout keeps no
/// scope together on purpose, so a scope whose frame would touch another's box gets none, and its
/// children are tried. `diagram` has its boxes and their index.
std::vector<Diagram::Frame> frames_of(const Diagram& diagram);

}  // namespace ql::layout
