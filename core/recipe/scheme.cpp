#include "core/recipe/scheme.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

namespace ql {
namespace {

constexpr auto kAlgorithms = std::to_array<AlgorithmTraits>({
    {Algorithm::kNone, "no_quantize", "none"},
    {Algorithm::kMinMax, "min_max_uniform_quantize", "min/max"},
    {Algorithm::kFloatCasting, "float_casting", "float casting"},
    {Algorithm::kOctav, "OCTAV", "OCTAV"},
    {Algorithm::kMse, "MSE", "MSE"},
    {Algorithm::kHadamard, "HADAMARD_ROTATION", "Hadamard"},
    {Algorithm::kDecomposedHadamard, "DECOMPOSED_HADAMARD_ROTATION", "decomposed Hadamard"},
    {Algorithm::kOscar, "OSCAR", "OSCAR"},
    {Algorithm::kGptq, "GPTQ", "GPTQ"},
    {Algorithm::kWeightRecovery, "dequantized_weight_recovery", "weight recovery"},
});

}  // namespace

std::span<const AlgorithmTraits> all_algorithms() { return kAlgorithms; }

const AlgorithmTraits& traits_of(Algorithm algorithm) {
  return kAlgorithms.at(static_cast<size_t>(algorithm));
}

std::optional<DataType> TensorConfig::type() const {
  if (kind == NumberKind::kFloat)
    return bits == 16 ? std::optional(DataType::FLOAT16) : std::nullopt;
  if (kind == NumberKind::kUnsigned)
    return bits == 8 ? std::optional(DataType::UINT8) : std::nullopt;
  switch (bits) {
    case 2: return DataType::INT2;
    case 4: return DataType::INT4;
    case 8: return DataType::INT8;
    case 16: return DataType::INT16;
    default: return std::nullopt;
  }
}

std::optional<int64_t> TensorConfig::parameter(const std::string& name) const {
  if (parameters.empty()) return std::nullopt;
  const auto all = nlohmann::json::parse(parameters, nullptr, false);
  const auto found = all.find(name);
  if (found == all.end() || !found->is_number_integer()) return std::nullopt;
  return found->get<int64_t>();
}

Scheme Scheme::make_static(int weight_bits, int activation_bits) {
  Scheme scheme = make_dynamic(weight_bits);
  scheme.activations = {.bits = activation_bits, .symmetric = activation_bits == 16};
  return scheme;
}

Scheme Scheme::make_dynamic(int weight_bits, int block_size) {
  const Granularity granularity = block_size > 0 ? Granularity::kBlock : Granularity::kChannel;
  return {.algorithm = Algorithm::kMinMax,
          .weights = TensorConfig{weight_bits, true, granularity, block_size},
          .integer_compute = true};
}

Scheme Scheme::make_weight_only(int weight_bits) {
  return {.algorithm = Algorithm::kMinMax,
          .weights = TensorConfig{weight_bits, true, Granularity::kChannel},
          .explicit_dequantize = true};
}

Scheme Scheme::make_float16() {
  Scheme scheme = make_weight_only(16);
  scheme.algorithm = Algorithm::kFloatCasting;
  scheme.weights->kind = NumberKind::kFloat;
  return scheme;
}

Mode Scheme::mode() const {
  if (algorithm == Algorithm::kNone) return Mode::kFloat;
  if (!integer_compute) return Mode::kWeightOnly;
  return activations ? Mode::kStatic : Mode::kDynamic;
}

std::string describe(const Scheme& scheme) {
  const Mode mode = scheme.mode();
  if (mode == Mode::kFloat) return "float";
  if (scheme.algorithm == Algorithm::kFloatCasting) return "float16";
  std::string text = mode == Mode::kStatic    ? "static "
                     : mode == Mode::kDynamic ? "dynamic "
                                              : "weight-only ";
  if (scheme.weights) text += fmt::format("w{}", scheme.weights->bits);
  if (const auto& activations = scheme.activations) {
    text += fmt::format("{}{}", activations->kind == NumberKind::kUnsigned ? "u" : "a",
                        activations->bits);
  }
  if (!scheme.weights) return text;
  if (scheme.weights->granularity == Granularity::kBlock) {
    text += fmt::format(" b{}", scheme.weights->block_size);
  } else if (scheme.weights->granularity == Granularity::kTensor) {
    text += " per-tensor";
  }
  if (scheme.algorithm != Algorithm::kMinMax) {
    text += fmt::format(" ({})", traits_of(scheme.algorithm).title);
  }
  return text;
}

}  // namespace ql
