#pragma once

#include "core/data/entry_points.h"
#include "core/pipeline/project.h"

// Data that comes in a file or folder for each input, such as photos for one and an array for
// another.

namespace ql {

/// A model without ops whose only input is that one, so that whatever reads data for a model can
/// read it for an input.
Model input_alone(const Model& model, const EntryPoint& entry, size_t input);

/// Joins the sources that name an input. The n-th sample of a signature is the n-th of each of its
/// inputs, except that an input's only sample serves for all. Throws FileError if an input has no
/// source, or if the counts differ.
std::vector<SampleSource> joined_input_sources(const Model& model,
                                               const std::vector<DataSource>& data);

}  // namespace ql
