#include "core/recipe/presets.h"

#include <fmt/format.h>

#include "core/support/text.h"

namespace ql {
namespace {

Recipe for_all_ops(Scheme scheme) { return {.rules = {{.scheme = std::move(scheme)}}}; }

Scheme rotated(int bits) {
  Scheme scheme = Scheme::make_dynamic(bits);
  scheme.algorithm = Algorithm::kDecomposedHadamard;
  return scheme;
}

std::vector<Preset> make_presets() {
  std::vector<Preset> presets;
  const auto add = [&](std::string name, std::string summary, Scheme scheme, bool common = false) {
    presets.push_back(
        {std::move(name), std::move(summary), for_all_ops(std::move(scheme)), common});
  };
  add("static_wi8_ai8", "int8 weights and activations", Scheme::make_static(8, 8), true);
  add("static_wi8_ai16", "int8 weights, int16 activations", Scheme::make_static(8, 16), true);
  for (const int bits : {8, 4}) {
    add(fmt::format("dynamic_wi{}_afp32", bits),
        fmt::format("int{} weights, float activations", bits), Scheme::make_dynamic(bits), true);
    add(fmt::format("weight_only_wi{}_afp32", bits),
        fmt::format("int{} weights, widened to float on loading", bits),
        Scheme::make_weight_only(bits), true);
  }
  for (const int bits : {8, 4, 2}) {
    const std::string weights = fmt::format("int{} weights", bits);
    add(fmt::format("dynamic_wi{}c_afp32", bits), weights + " per channel",
        Scheme::make_dynamic(bits));
    for (const int block : {32, 64}) {
      add(fmt::format("dynamic_wi{}b{}_afp32", bits, block),
          fmt::format("{} in blocks of {}", weights, block), Scheme::make_dynamic(bits, block),
          bits == 4 && block == 32);
    }
    add(fmt::format("dynamic_wi{}c_hr_afp32", bits), weights + " after a Hadamard rotation",
        rotated(bits));
  }
  Scheme legacy = Scheme::make_dynamic(8);
  legacy.min_weight_elements = 1024;
  add("dynamic_legacy_wi8_afp32", "int8 weights where an op has 1,024 or more", legacy);

  add("default_a8w8", "the same as static_wi8_ai8", Scheme::make_static(8, 8));
  add("default_a16w8", "the same as static_wi8_ai16", Scheme::make_static(8, 16));
  for (const int bits : {8, 4}) {
    Scheme asymmetric = Scheme::make_weight_only(bits);
    asymmetric.weights->symmetric = false;
    add(fmt::format("default_af32w{}float", bits),
        fmt::format("asymmetric int{} weights, widened to float on loading", bits), asymmetric);
    add(fmt::format("dynamic_wi{}_afp32_hadamard", bits),
        fmt::format("the same as dynamic_wi{}c_hr_afp32", bits), rotated(bits));
  }
  return presets;
}

/// Four bits, except for the layers that project per-layer embeddings.
std::map<std::string, Recipe> mixed_gemma(const Scheme& narrow) {
  const Recipe table = {.rules = {{.operation = "EMBEDDING_LOOKUP", .scheme = narrow}}};
  const Recipe decoder = {.rules = {{".*", "FULLY_CONNECTED", narrow},
                                    {"per_layer", "FULLY_CONNECTED", Scheme::make_dynamic(8)}}};
  return {{"tf_lite_embedder", table},
          {"tf_lite_per_layer_embedder", table},
          {"tf_lite_prefill_decode", decoder}};
}

}  // namespace

const std::map<std::string, std::map<std::string, Recipe>>& bundle_presets() {
  static const std::map<std::string, std::map<std::string, Recipe>> presets = {
      {"gemma4_mixed48", mixed_gemma(Scheme::make_dynamic(4))},
      {"gemma4_mixed48_b32", mixed_gemma(Scheme::make_dynamic(4, 32))},
      {"gemma4_mixed48_b64", mixed_gemma(Scheme::make_dynamic(4, 64))},
      {"gemma4_mixed48_hr", mixed_gemma(rotated(4))}};
  return presets;
}

std::span<const Preset> all_presets() {
  static const std::vector<Preset> presets = make_presets();
  return presets;
}

const Preset* find_preset(std::string_view name) {
  for (const Preset& preset : all_presets()) {
    if (equal_ignoring_case(preset.name, name)) return &preset;
  }
  return nullptr;
}

}  // namespace ql
