#pragma once

#include <filesystem>

#include "widgets/graph/scene.h"

namespace ql::ui {

/// Writes the whole scene with its legend as .png or .svg, in light colours. A PNG of a large
/// graph is scaled down to a size that viewers open. Throws FileError. May run on any thread.
void write_picture(const Scene& scene, const std::filesystem::path& path);

}  // namespace ql::ui
