#pragma once

#include "app/cli/command.h"
#include "core/pipeline/export_options.h"

namespace ql::cli {

/// The options of every command that writes a model.
inline void add_export_options(Command& command, ExportOptions& options) {
  command.flag("--strip-names", options.strip_names,
               "Drop the names of all tensors but inputs and outputs");
  command.option("--c-array", options.c_array, "Also write the model to this C or C++ source file");
}

}  // namespace ql::cli
