// AI Edge Quantizer passes over a "*" rule that does not suit an op, but refuses a whole recipe for
// a rule that names an op type which its policy does not allow. This file knows that policy.

#include "core/recipe/aeq_export.h"

#include <fmt/format.h>

#include "core/recipe/recipe_json.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// `list` holds names with a space before and after each.
bool is_among(std::string_view name, std::string_view list) {
  return list.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

constexpr std::string_view kWithWeights =
    " BATCH_MATMUL CONV_2D CONV_2D_TRANSPOSE DEPTHWISE_CONV_2D EMBEDDING_LOOKUP FULLY_CONNECTED ";
constexpr std::string_view kInt8Only = " HARD_SWISH SPACE_TO_DEPTH SQUARED_DIFFERENCE ";
constexpr std::string_view kInt8AndInt16 =
    " ADD AVERAGE_POOL_2D BROADCAST_TO CONCATENATION DIV DYNAMIC_UPDATE_SLICE EQUAL GATHER "
    "GATHER_ND"
    " GELU INPUT LOGISTIC MAXIMUM MAX_POOL_2D MEAN MIRROR_PAD MUL NOT_EQUAL OUTPUT PACK PAD PADV2"
    " REDUCE_MIN RELU RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SELECT_V2 SLICE"
    " SOFTMAX SPLIT SQRT STABLEHLO_COMPOSITE STRIDED_SLICE SUB SUM TANH TRANSPOSE UNPACK ";

bool policy_allows_weights(std::string_view operation, const Scheme& scheme) {
  const TensorConfig& weights = *scheme.weights;
  const bool lookup = operation == "EMBEDDING_LOOKUP";
  const bool dense = operation == "FULLY_CONNECTED";
  const bool conv = operation == "CONV_2D";
  if (scheme.algorithm != Algorithm::kMinMax && scheme.algorithm != Algorithm::kOctav &&
      operation == "BATCH_MATMUL")
    return false;
  if (scheme.algorithm == Algorithm::kGptq && !dense) return false;
  if (scheme.algorithm == Algorithm::kWeightRecovery && !dense && !conv && !lookup) return false;
  if (scheme.algorithm == Algorithm::kFloatCasting) return true;
  switch (scheme.mode()) {
    case Mode::kStatic:
      return !lookup && (weights.bits == 8 || (weights.bits == 4 && (dense || conv)));
    case Mode::kDynamic:
      if (weights.granularity == Granularity::kBlock)
        return (dense && weights.bits < 8) || (lookup && weights.bits == 4);
      return weights.bits == 8 || dense || conv || lookup;
    default:
      return weights.bits == 8 ||
             (weights.bits == 4 && (dense || conv || lookup || operation == "BATCH_MATMUL"));
  }
}

bool policy_allows(const Rule& rule) {
  const Scheme& scheme = rule.scheme;
  if (rule.operation == "*" || scheme.mode() == Mode::kFloat) return true;
  if (is_among(rule.operation, kWithWeights)) {
    return scheme.skip_checks || (scheme.weights && policy_allows_weights(rule.operation, scheme));
  }
  if (scheme.mode() != Mode::kStatic ||
      (scheme.algorithm != Algorithm::kMinMax && !scheme.skip_checks))
    return false;
  return is_among(rule.operation, kInt8AndInt16) ||
         (is_among(rule.operation, kInt8Only) &&
          (scheme.activations->bits == 8 || scheme.skip_checks));
}

}  // namespace

AeqExport export_for_aeq(const Recipe& recipe) {
  AeqExport result;
  Recipe kept;
  for (const RuleId id : recipe.rules.ids()) {
    Rule rule = recipe.rules[id];
    const bool weighted = rule.operation == "*" || is_among(rule.operation, kWithWeights);
    std::optional<TensorConfig>& weights = rule.scheme.weights;
    // An algorithm is about weights, and AEQ registers most of them for ops with weights only.
    if (!weighted && rule.scheme.mode() == Mode::kStatic)
      rule.scheme.algorithm = Algorithm::kMinMax;
    if (!recipe.per_channel && weights && weights->granularity == Granularity::kChannel) {
      weights->granularity = Granularity::kTensor;
    }
    if (rule.op) {
      result.left_out.push_back(fmt::format(
          "Rule {} selects an op by its index, because its name is not unique.", id.value));
    } else if (!policy_allows(rule)) {
      result.left_out.push_back(fmt::format("Rule {} makes {} {}, which AEQ does not offer.",
                                            id.value, rule.operation, describe(rule.scheme)));
    } else {
      kept.rules.add(std::move(rule));
    }
  }
  const auto note = [&](size_t count, std::string_view what, std::string_view plural = {}) {
    if (count > 0)
      result.left_out.push_back(fmt::format("AEQ has no place for the {}.",
                                            count_of(static_cast<int64_t>(count), what, plural)));
  };
  note(recipe.pins.size(), "pinned tensor");
  note(recipe.input_ranges.size(), "input range");
  note(recipe.ties.size(), "tie");
  note(recipe.roles.size(), "output role");
  note(recipe.overruled.size(), "overruled guard");
  note(recipe.subgraphs.size(), "chosen subgraph");
  if (recipe.ranges) result.left_out.emplace_back("AEQ has no choice of range method.");
  if (recipe.prune_channels) result.left_out.emplace_back("AEQ does not prune channels.");
  if (recipe.max_ram > 0) result.left_out.emplace_back("AEQ has no limit on memory.");
  result.json = format_recipe(kept);
  return result;
}

}  // namespace ql
