#pragma once

#include "core/data/arrays.h"
#include "core/data/data_form.h"
#include "core/model/tensor.h"

namespace ql {

/// A file of bare little-endian values as samples for `input`. Unless `form` gives their type, it
/// must be exactly one sample of the input's own; otherwise this throws DataQuestion.
Array read_raw(const std::filesystem::path& file, const Tensor& input, const DataForm& form);

/// The shape of one sample of `values` values, or of as many as `input` takes if all its lengths
/// are fixed. An open batch axis is 1. Empty if several other axes are open.
std::optional<Shape> flat_sample_shape(const Tensor& input, const DataForm& form, int64_t values);

}  // namespace ql
