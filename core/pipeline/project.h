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
  /// The one input that it is for, or empty if it holds whole samples; see input_data.h.
  std::string input;

  bool operator==(const DataSource&) const = default;
};

/// A pass of optimize.h, by name.
struct PassStep {
  std::string name;
  std::optional<DataType> io;
  /// See PassOptions.
  std::set<OpRef> ops;

  bool operator==(const PassStep&) const = default;
};

struct Project {
  std::filesystem::path model;
  std::vector<DataSource> data;
  Settings settings;
  /// They run first, and the indices in the recipe are those of their result.
  std::vector<PassStep> passes;
  /// `model` is BUNDLE#NAME, and what is exported is that bundle, with `other_models` too.
  bool whole_bundle = false;
  std::vector<Project> other_models;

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
