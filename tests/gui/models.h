#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/model/model.h"

// Files for the window's tests to open.

namespace ql::test {

/// Ops 0 and 1 are dead, 2 is a custom op that nothing reads, and 3 to 5 are the dense layers
/// "first", "twin" and "twin".
Model model_with_dead_ops();

struct BundleSection {
  /// Empty for a section that is no model.
  std::string model_type;
  std::string contents;
};
void save_bundle(const std::vector<BundleSection>& sections, const std::filesystem::path& file);

/// The dense model "tf_lite_decoder", a tokenizer, and digits.tflite as "tf_lite_embedder".
void save_example_bundle(const std::filesystem::path& file);

}  // namespace ql::test
