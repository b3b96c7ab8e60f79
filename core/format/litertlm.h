#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/support/progress.h"

namespace ql {

/// A .litertlm file: a header, then sections that hold models, tokenizers and settings. Only the
/// header is read; the sections stay in the file.
struct Bundle {
  struct Section {
    uint8_t type = 0;
    /// Such as "tf_lite_embedder"; empty if it has none.
    std::string model_type;
    uint64_t begin = 0;
    uint64_t end = 0;
    /// Where `header` holds those two.
    size_t begin_field = 0;
    size_t end_field = 0;

    bool is_model() const;
    /// "model", "SentencePiece tokenizer".
    std::string kind() const;
  };

  std::shared_ptr<const InputFile> file;
  /// "1.7.0".
  std::string version;
  Bytes header;
  std::vector<Section> sections;

  /// The positions of the sections that are models.
  std::vector<size_t> models() const;
  /// The model type where no other model has it, and else the position.
  std::string name_of(size_t section) const;
  /// "FILE#NAME", which read_tflite() opens.
  std::filesystem::path path_of(size_t section) const;
  /// Throws FileError if the section is not a sound model.
  Model read_model(size_t section) const;
};

/// By its first bytes; false for a file that cannot be read.
bool is_bundle(const std::filesystem::path& path);

/// Throws FileError with the cause if the header is not sound.
Bundle read_bundle(const std::filesystem::path& path);

/// The model that `name` names by its type or position, or the only one for an empty name.
Model read_bundled_model(const std::filesystem::path& path, const std::string& name);

/// Writes the bundle atomically with `models` in place of those sections, and returns its size.
/// Every other section keeps its bytes, and the header all but the sections' offsets.
uint64_t write_bundle(const Bundle& bundle, const std::map<size_t, Model>& models,
                      const std::filesystem::path& path, Progress& progress);

}  // namespace ql
