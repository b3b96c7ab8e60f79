#pragma once

#include <memory>
#include <span>

#include "core/model/model.h"

// A zip appended to a model counts its offsets from the start of the whole file, so they change
// whenever the model before it changes size. Only those offsets are touched; the rest is copied.

namespace ql {

/// Finds the zip that ends `contents`, if it starts at or after `model_end`.
Attachments find_attachments(const std::shared_ptr<const InputFile>& file,
                             std::span<const std::byte> contents, uint64_t model_end);

/// The archive as it must be written at `position` of a file.
Bytes attachments_at(const Attachments& attachments, uint64_t position);

}  // namespace ql
