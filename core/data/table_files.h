#pragma once

#include "core/data/arrays.h"
#include "core/data/data_form.h"
#include "core/data/spool.h"
#include "core/model/tensor.h"

namespace ql {

/// A CSV file as an array for each of `inputs`, called by its name, and perhaps one of `labels`.
/// A row is a sample, with the inputs' values one after another or under their names; for one
/// input, the whole table may be a sample too. The values go to `spool`, so the file is read once.
std::vector<Array> read_table(const std::filesystem::path& file, std::span<const Tensor> inputs,
                              const DataForm& form, Spool& spool);

}  // namespace ql
