#pragma once

#include <flatbuffers/flatbuffers.h>

#include "core/model/options.h"

namespace ql {

/// Where a table of options stands in an Operator's two unions; 0 means "not in this one".
struct OptionsMember {
  uint8_t first_union = 0;
  uint8_t second_union = 0;
};

/// Empty options if `table` is null or `member` is none or newer than we know.
Options decode_options(OptionsMember member, const void* table);

OptionsMember member_of(const Options& options);
flatbuffers::Offset<void> encode_options(flatbuffers::FlatBufferBuilder& builder,
                                         const Options& options);

}  // namespace ql
