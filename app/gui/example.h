#pragma once

#include "app/gui/document.h"

namespace ql::ui {

/// Opens the example with its data and quantizes it. The example is part of the program, and is
/// first written to the user's own folder, where projects and commands can name it. Throws Error.
OpenRequest example_request();

}  // namespace ql::ui
