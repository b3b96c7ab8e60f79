#pragma once

#include "core/data/arrays.h"
#include "core/data/data_form.h"
#include "core/model/tensor.h"

// Arrays whose axes are in another order than an input takes.

namespace ql {

/// The row-major elements of an array that is stored with its first axis changing fastest. A large
/// one goes through a temporary file.
Buffer from_column_major(const Array& array);

/// The array with its channels where `input` has them. Throws DataQuestion about `file` if it only
/// fits with them moved, and no layout is stated.
Array with_channels_of(const Tensor& input, Array array, std::optional<DataForm::Layout> stated,
                       const std::filesystem::path& file);

/// The shape of a sample for `input`, in a file that has no shape but this layout.
Shape stored_shape(const Tensor& input, std::optional<DataForm::Layout> stated);

}  // namespace ql
