#pragma once

#include <filesystem>
#include <span>

#include "core/model/model.h"
#include "core/support/progress.h"

namespace ql {

/// How a finished model is written. None of this changes what it computes.
struct ExportOptions {
  /// Only the inputs and outputs of the main graph and of signatures keep their tensors' names.
  bool strip_names = false;
  /// Where the same bytes also go as C source; empty for nowhere.
  std::filesystem::path c_array = {};

  bool operator==(const ExportOptions&) const = default;
};

/// The model that is written for `model`.
Model as_exported(Model model, const ExportOptions& options);

/// The size of its file.
int64_t exported_size(const Model& model, const ExportOptions& options);

/// Writes each file atomically and returns the model's size. It never replaces one of `inputs`.
uint64_t write_export(const Model& model, const std::filesystem::path& path,
                      const ExportOptions& options, std::span<const std::filesystem::path> inputs,
                      Progress& progress);

}  // namespace ql
