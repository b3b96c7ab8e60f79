#pragma once

#include <map>

#include "core/format/litertlm.h"
#include "core/pipeline/quantize.h"

namespace ql {

/// The recipe of each model that has one, by its section; see load_recipe_map(). Throws if no model
/// has one.
std::map<size_t, Recipe> recipes_for(const Bundle& bundle,
                                     const std::map<std::string, Recipe>& recipes);

struct QuantizedSection {
  std::shared_ptr<const PreparedModel> opened;
  Quantized result;
};

/// export_model() for a bundle, in which `sections` are replaced.
uint64_t export_bundle(const Bundle& bundle, const std::map<size_t, QuantizedSection>& sections,
                       const std::filesystem::path& path,
                       std::vector<std::filesystem::path> other_inputs, Progress& progress);

}  // namespace ql
