#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/recipe/recipe_json.h"
#include "core/recipe/recipe_keywords.h"

namespace ql {
namespace {

using Json = nlohmann::ordered_json;

/// The shortest decimal that reads back as the same float.
Json number_json(float value) { return Json::parse(fmt::format("{}", value)); }

Json config_json(const TensorConfig& config) {
  const auto* word = std::ranges::find_if(keywords::kGranularities, [&](const auto& row) {
    return row.granularity == config.granularity &&
           (config.granularity != Granularity::kBlock || row.block_size >= config.block_size);
  });
  Json result = {{"num_bits", config.bits},
                 {"symmetric", config.symmetric},
                 {"granularity", word->key},
                 {"dtype", keywords::kNumberKinds.at(static_cast<size_t>(config.kind))}};
  if (!config.parameters.empty()) result["algorithm_params"] = Json::parse(config.parameters);
  return result;
}

Json ref_json(SubgraphId subgraph, int32_t index) {
  return {{"subgraph", subgraph.value}, {"index", index}};
}

Json rule_json(const Rule& rule) {
  const Scheme& scheme = rule.scheme;
  Json result = {{"regex", rule.regex},
                 {"operation", rule.operation},
                 {"algorithm_key", traits_of(scheme.algorithm).key}};
  if (rule.op) result["op"] = ref_json(rule.op->subgraph, rule.op->op.value);
  if (scheme.mode() == Mode::kFloat) return result;
  Json& config = result["op_config"];
  if (scheme.activations) config["activation_tensor_config"] = config_json(*scheme.activations);
  // The format asks for weight settings even of an op that has no weights.
  config["weight_tensor_config"] =
      config_json(scheme.weights.value_or(*Scheme::make_static().weights));
  config["compute_precision"] = scheme.integer_compute ? "INTEGER" : "FLOAT";
  config["explicit_dequantize"] = scheme.explicit_dequantize;
  config["skip_checks"] = scheme.skip_checks;
  config["min_weight_elements"] = scheme.min_weight_elements;
  return result;
}

Json range_json(Range range) {
  return {{"min", number_json(range.min)}, {"max", number_json(range.max)}};
}

Json choice_json(const TensorChoice& choice) {
  const auto* ref = std::get_if<TensorRef>(&choice);
  if (ref == nullptr) return std::get<std::string>(choice);
  return ref_json(ref->subgraph, ref->tensor.value);
}

Json role_json(const OutputRole& role) {
  Json result = {{"output", role.output}, {"role", kRoleNames.at(static_cast<size_t>(role.kind))}};
  if (role.kind == RoleKind::kLogits) result["threshold"] = number_json(role.threshold);
  if (!role.scores.empty()) result["scores"] = role.scores;
  return result;
}

Json pin_json(const Pin& pin) {
  Json result = {{"tensor", choice_json(pin.tensor)}};
  if (const auto* range = std::get_if<Range>(&pin.value)) {
    result.update(range_json(*range));
  } else {
    result["scale"] = number_json(std::get<ScaleAndZeroPoint>(pin.value).scale);
    result["zero_point"] = std::get<ScaleAndZeroPoint>(pin.value).zero_point;
  }
  return result;
}

}  // namespace

std::string format_recipe(const Recipe& recipe) {
  Json rules = Json::array();
  for (const Rule& rule : recipe.rules) rules.push_back(rule_json(rule));
  const bool plain =
      recipe == Recipe{recipe.rules} &&
      std::ranges::none_of(recipe.rules, [](const Rule& rule) { return rule.op.has_value(); });
  Json root = rules;
  if (!plain) {
    root = {{"format", keywords::kFormat}, {"version", keywords::kVersion}, {"rules", rules}};
    for (const Pin& pin : recipe.pins) root["pins"].push_back(pin_json(pin));
    for (const Range range : recipe.input_ranges) root["input_ranges"].push_back(range_json(range));
    for (const OpRef op : recipe.overruled) {
      root["overruled"].push_back(ref_json(op.subgraph, op.op.value));
    }
    for (const SubgraphId id : recipe.subgraphs) root["subgraphs"].push_back(id.value);
    if (const auto& ranges = recipe.ranges) {
      root["ranges"]["method"] = kRangeMethodNames.at(static_cast<size_t>(ranges->method));
      if (ranges->method == RangeMethod::kPercentile)
        root["ranges"]["percentile"] = ranges->percentile;
    }
    for (const Tie& tie : recipe.ties) {
      Json& list = root["ties"].emplace_back(Json::array());
      for (const TensorChoice& choice : tie) list.push_back(choice_json(choice));
    }
    for (const OutputRole& role : recipe.roles) root["roles"].push_back(role_json(role));
    if (!recipe.infer_ranges) root["infer_ranges"] = false;
    if (!recipe.per_channel) root["per_channel"] = false;
    if (recipe.legacy_float_scales) root["legacy_float_scales"] = true;
    if (recipe.prune_channels) root["prune_channels"] = true;
    if (recipe.max_ram > 0) root["max_ram"] = recipe.max_ram;
  }
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ql
