#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/model/data_type.h"

namespace ql {

enum class Algorithm : uint8_t {
  kNone,
  kMinMax,
  kFloatCasting,
  kOctav,
  kMse,
  kHadamard,
  kDecomposedHadamard,
  kOscar,
  kGptq,
  kWeightRecovery,
};

struct AlgorithmTraits {
  Algorithm algorithm;
  /// Its `algorithm_key` in a recipe.
  std::string_view key;
  std::string_view title;
};

std::span<const AlgorithmTraits> all_algorithms();
const AlgorithmTraits& traits_of(Algorithm algorithm);

enum class Granularity : uint8_t { kTensor, kChannel, kBlock };
enum class NumberKind : uint8_t { kSigned, kUnsigned, kFloat };

struct TensorConfig {
  int bits = 8;
  bool symmetric = true;
  Granularity granularity = Granularity::kTensor;
  int block_size = 0;
  NumberKind kind = NumberKind::kSigned;
  /// `algorithm_params` as JSON text, or empty.
  std::string parameters;

  /// Nothing if no tensor type has this width and kind.
  std::optional<DataType> type() const;
  /// A whole number among `parameters`.
  std::optional<int64_t> parameter(const std::string& name) const;
  bool operator==(const TensorConfig&) const = default;
};

enum class Mode : uint8_t {
  kFloat,
  /// Integer weights and activations.
  kStatic,
  /// Integer weights; the kernel quantizes its float input on each call.
  kDynamic,
  /// Weights are stored narrow (integers or float16) and widened before a float kernel.
  kWeightOnly,
};

/// How one op is to be quantized: a rule's `algorithm_key` and `op_config`. The default is float.
/// Not every combination makes sense; see scheme_problem().
struct Scheme {
  Algorithm algorithm = Algorithm::kNone;
  std::optional<TensorConfig> activations;
  std::optional<TensorConfig> weights;
  bool integer_compute = false;
  bool explicit_dequantize = false;
  bool skip_checks = false;
  int64_t min_weight_elements = 0;

  static Scheme make_static(int weight_bits = 8, int activation_bits = 8);
  /// A `block_size` of 0 means a scale per channel.
  static Scheme make_dynamic(int weight_bits = 8, int block_size = 0);
  static Scheme make_weight_only(int weight_bits = 8);
  static Scheme make_float16();

  Mode mode() const;
  bool operator==(const Scheme&) const = default;
};

/// "static w8a8", "static a8" (without weights), "dynamic w4 b32", "weight-only w8", "float".
std::string describe(const Scheme& scheme);

}  // namespace ql
