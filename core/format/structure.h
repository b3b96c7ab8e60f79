#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <vector>

#include "core/model/model.h"

namespace ql {

/// The flatbuffer of a model without any buffer's data, and the places that must lead to the data.
struct Structure {
  struct Slot {
    Buffer data;
    /// Position of the field to fill in: a 32-bit distance to a length-prefixed vector when data is
    /// inline, or else a 64-bit offset from the file's start.
    uint64_t field = 0;
  };
  flatbuffers::DetachedBuffer bytes;
  std::vector<Slot> slots;
  bool inline_data = true;
};

Structure build_structure(const Model& model, bool inline_data);

}  // namespace ql
