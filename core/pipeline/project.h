#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/data/samples.h"
#include "core/recipe/recipe.h"

// The .qloupe file: all that a quantization depends on, so that the window can take it up again
// and the command line can repeat it.

namespace ql {

/// A file or folder of samples, and how to read it.
struct DataSource {
  std::filesystem::path path;
  SampleOptions options;

  bool operator==(const DataSource&) const = default;
};

struct Project {
  std::filesystem::path model;
  std::vector<DataSource> data;
  Settings settings;

  /// The files and folders that it names.
  std::vector<std::filesystem::path> inputs() const;
  bool operator==(const Project&) const = default;
};

/// By its extension.
bool is_project_path(const std::filesystem::path& path);

/// The paths of the result are absolute. Throws FileError with the place of a mistake.
Project read_project(const std::filesystem::path& path);

/// Writes atomically, with paths relative to the file, so that its folder can be moved.
void write_project(const Project& project, const std::filesystem::path& path);

/// Throws FileError if a source does not fit the model.
Samples load_data(const Model& model, const std::vector<DataSource>& data);

}  // namespace ql
