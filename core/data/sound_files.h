#pragma once

#include "core/data/arrays.h"
#include "core/data/data_form.h"
#include "core/model/tensor.h"

namespace ql {

/// A sound file as frames for `input`, which takes a waveform. The last frame is the last whole
/// one, a shorter file is filled up with silence, and an input of open length takes the whole file.
/// Frames are decoded when they are read.
///
/// Nothing is resampled: the file must have the rate that `form` states. Throws DataQuestion if it
/// states none, or does not say how several channels become one.
Array read_sound(const std::filesystem::path& file, const Tensor& input, const DataForm& form);

}  // namespace ql
