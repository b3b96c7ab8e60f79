#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/data/samples.h"

// Photos as samples, for a subgraph whose only input is an image.

namespace ql {

struct ImageInput {
  int32_t height = 0;
  int32_t width = 0;
  int32_t channels = 0;
  /// Channels come before rows.
  bool planar = false;
};

/// Nothing unless the subgraph has one input, which is one grey or three-channel image.
std::optional<ImageInput> image_input(const Subgraph& subgraph);

/// The scaling that the model's metadata gives, or that makes pixels an 8-bit input's own levels.
/// Nothing if the model does not say.
std::optional<ImageOptions> declared_image_options(const Model& model, SubgraphId subgraph);

/// `path` itself if it is named like a picture; for a folder, the pictures in it and in its
/// subfolders, in the order of their paths.
std::vector<std::filesystem::path> image_files(const std::filesystem::path& path);

/// Whether `path` is a picture, or a folder with pictures and without arrays.
bool holds_photos(const std::filesystem::path& path);

/// The photo upright and at the input's size, as rows of red, green and blue bytes, with the three
/// equal for a grey input. Throws FileError if it cannot be read.
std::vector<uint8_t> read_pixels(const std::filesystem::path& file, const ImageInput& input,
                                 bool crop);

/// One source for each photo, so that messages name its file. Without `options` the declared ones
/// are used. Throws DataQuestion if there are none, since a guess gives wrong ranges unnoticed.
std::vector<SampleSource> image_sources(const Model& model, SubgraphId subgraph,
                                        const std::filesystem::path& path,
                                        std::optional<ImageOptions> options);

}  // namespace ql
