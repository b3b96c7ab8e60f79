#include "core/pipeline/optimize.h"

#include <array>

#include "core/support/text.h"

namespace ql {
namespace {

template <Rewritten (*Pass)(const Model&)>
Rewritten without_options(const Model& model, const PassOptions& /*options*/) {
  return Pass(model);
}

Rewritten dequantize(const Model& model, const PassOptions& options) {
  return options.ops.empty() ? dequantize_model(model) : dequantize_ops(model, options.ops);
}

constexpr auto kPasses = std::to_array<PassTraits>({
    {"densify", "Store sparse constants dense", false, without_options<densify_constants>},
    {"fold-dequantize", "Store constants that are widened on every run as float32", false,
     without_options<fold_dequantize>},
    {"fold-transpose", "Store transposed and reshaped constants as they are used", true,
     without_options<fold_transpose>},
    {"uint8-to-int8", "Turn legacy uint8 arithmetic into int8", false, uint8_to_int8},
    {"dequantize", "Turn a quantized model, or chosen ops, into float, to quantize them anew",
     false, dequantize},
    {"fold-requantize", "Remove conversions that change nothing", true,
     without_options<fold_requantizes>},
    {"prune-channels", "Remove channels that are constant or that nothing reads", false,
     without_options<prune_channels>},
    {"prune", "Remove ops, tensors and buffers that nothing depends on", true,
     without_options<prune>},
});

}  // namespace

std::span<const PassTraits> all_passes() { return kPasses; }

const PassTraits* find_pass(std::string_view name) {
  for (const PassTraits& pass : kPasses) {
    if (equal_ignoring_case(pass.name, name)) return &pass;
  }
  return nullptr;
}

}  // namespace ql
