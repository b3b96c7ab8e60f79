#pragma once

#include <filesystem>
#include <vector>

#include "core/data/samples.h"

namespace ql {

/// Labels each source by the subfolder of `folder` that its file is in. A subfolder's class is its
/// line in a list of names attached to the model; else the number that it is called; else its
/// place in the order of the names, if there is one subfolder for each of the model's classes.
/// Nothing is labelled otherwise. Returns a note on what was done, empty if there are no
/// subfolders.
std::string label_by_subfolders(const Model& model, const std::filesystem::path& folder,
                                std::vector<SampleSource>& sources);

}  // namespace ql
