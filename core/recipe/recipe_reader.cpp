#include <limits>
#include <nlohmann/json.hpp>

#include "core/recipe/matching.h"
#include "core/recipe/operations.h"
#include "core/recipe/presets.h"
#include "core/recipe/recipe_json.h"
#include "core/recipe/recipe_keywords.h"
#include "core/recipe/support.h"
#include "core/support/error.h"
#include "core/support/input_file.h"
#include "core/support/json_reader.h"
#include "core/support/text.h"

namespace ql {
namespace {

constexpr int64_t kMostIndex = std::numeric_limits<int32_t>::max();
constexpr uint64_t kMostRecipeBytes = 256 << 20;

/// The row of `table` whose `key` the node holds.
template <class Table>
const auto& keyed_row(const JsonNode& node, const Table& table) {
  std::vector<std::string_view> keys;
  keys.reserve(table.size());
  for (const auto& row : table) keys.push_back(row.key);
  return table[node.keyword(keys)];
}

void read_flag(const JsonNode& object, std::string_view key, bool& value) {
  if (const auto node = object.find(key)) value = node->flag();
}

void read_granularity(const JsonNode& node, TensorConfig& config) {
  // The older form is a block_size beside a granularity, which it overrides.
  if (const auto size = node.find("block_size"); size && size->integer(0, 256) > 0) {
    config.granularity = Granularity::kBlock;
    config.block_size = static_cast<int>(size->integer(0, 256));
    if (!std::ranges::count(keywords::kGranularities, config.block_size,
                            &keywords::GranularityWord::block_size)) {
      size->refuse("block_size must be 32, 64, 128 or 256");
    }
  } else if (const auto word = node.find("granularity")) {
    const auto& row = keyed_row(*word, keywords::kGranularities);
    config.granularity = row.granularity;
    config.block_size = row.block_size;
  }
}

TensorConfig read_tensor_config(const JsonNode& node) {
  // The second-last key is the one algorithm parameter that recipes put beside the others.
  node.allow_only({"num_bits", "symmetric", "granularity", "dtype", "block_size",
                   "max_hadamard_size", "algorithm_params"});
  TensorConfig config = {.bits = static_cast<int>(node["num_bits"].integer(1, 64))};
  read_flag(node, "symmetric", config.symmetric);
  read_granularity(node, config);
  if (const auto kind = node.find("dtype")) {
    config.kind = static_cast<NumberKind>(kind->keyword(keywords::kNumberKinds));
  }
  auto parameters = nlohmann::ordered_json::object();
  if (const auto given = node.find("algorithm_params")) {
    for (const auto& [key, value] : given->members()) parameters[key] = value.raw();
  }
  if (const auto size = node.find("max_hadamard_size")) {
    parameters["max_hadamard_size"] = size->integer(0, kMostIndex);
  }
  if (!parameters.empty()) config.parameters = parameters.dump();
  return config;
}

Scheme read_scheme(const JsonNode& rule) {
  Scheme scheme = {keyed_row(rule["algorithm_key"], all_algorithms()).algorithm};
  if (scheme.algorithm == Algorithm::kNone) return scheme;

  const JsonNode config = rule["op_config"];
  config.allow_only({"activation_tensor_config", "weight_tensor_config", "compute_precision",
                     "explicit_dequantize", "skip_checks", "min_weight_elements"});
  if (const auto node = config.find("activation_tensor_config")) {
    scheme.activations = read_tensor_config(*node);
  }
  scheme.weights = read_tensor_config(config["weight_tensor_config"]);
  if (const auto node = config.find("compute_precision")) {
    scheme.integer_compute =
        node->keyword(std::array<std::string_view, 2>{"FLOAT", "INTEGER"}) == 1;
  }
  read_flag(config, "explicit_dequantize", scheme.explicit_dequantize);
  read_flag(config, "skip_checks", scheme.skip_checks);
  if (const auto node = config.find("min_weight_elements")) {
    scheme.min_weight_elements = node->integer(0, int64_t{1} << 52);
  }
  return scheme;
}

template <class Ref>
Ref read_ref(const JsonNode& node, int64_t least_index) {
  node.allow_only({"subgraph", "index"});
  const auto subgraph = node.find("subgraph");
  Ref ref = {SubgraphId(subgraph ? subgraph->integer(0, kMostIndex) : 0)};
  auto& [unused, index] = ref;
  index.value = static_cast<int32_t>(node["index"].integer(least_index, kMostIndex));
  return ref;
}

Rule read_rule(const JsonNode& node) {
  const JsonNode regex = node["regex"];
  if (const auto problem = regex_problem(regex.text())) regex.refuse(*problem);
  const JsonNode operation = node["operation"];
  const std::optional<std::string> name = canonical_operation(operation.text());
  if (!name) {
    operation.refuse(
        fmt::format("\"{}\" is not an op type; expected *, INPUT, OUTPUT or a name "
                    "such as FULLY_CONNECTED",
                    operation.text()));
  }
  Rule rule = {regex.text(), *name, read_scheme(node)};
  if (const auto op = node.find("op")) rule.op = read_ref<OpRef>(*op, kInputOp.value);
  // A "*" rule is for whichever ops can take it. One that names a type must suit that type.
  if (rule.operation != "*") {
    if (const auto obstacle =
            why_unsupported(operation_code(*name), rule.scheme, Target::kLiteRt)) {
      node.refuse(fmt::format("this rule cannot apply to {}: {}", *name, *obstacle));
    }
  }
  return rule;
}

Range read_range(const JsonNode& node) {
  if (const auto mean = node.find("mean")) {
    // The converter's convention: real = (pixel - mean) / std, for pixels from 0 to 255.
    const float deviation = node["std"].real();
    const Range range = {-mean->real() / deviation, (255 - mean->real()) / deviation};
    if (!(deviation > 0) || !std::isfinite(range.width()))
      node["std"].refuse("std must be above 0");
    return range;
  }
  const Range range = {node["min"].real(), node["max"].real()};
  if (!(range.min < range.max)) node.refuse("min must be less than max");
  return range;
}

RangeChoice read_range_choice(const JsonNode& node) {
  node.allow_only({"method", "percentile"});
  RangeChoice choice = {static_cast<RangeMethod>(node["method"].keyword(kRangeMethodNames))};
  if (const auto percentile = node.find("percentile")) {
    if (!(percentile->real() > 50 && percentile->real() <= 100))
      percentile->refuse("percentile must be above 50 and at most 100");
    choice.percentile = percentile->raw().get<double>();
  }
  return choice;
}

TensorChoice read_tensor_choice(const JsonNode& node) {
  if (node.is_text()) return node.text();
  return read_ref<TensorRef>(node, 0);
}

Tie read_tie(const JsonNode& node) {
  Tie tie;
  for (const JsonNode& item : node.items()) tie.push_back(read_tensor_choice(item));
  if (tie.empty()) node.refuse("a tie lists the tensors that share a scale");
  return tie;
}

Pin read_pin(const JsonNode& node) {
  Pin pin = {read_tensor_choice(node["tensor"])};
  const auto scale = node.find("scale");
  if (!scale) {
    node.allow_only({"tensor", "min", "max", "mean", "std"});
    pin.value = read_range(node);
    return pin;
  }
  node.allow_only({"tensor", "scale", "zero_point"});
  if (!std::isnormal(scale->real()) || scale->real() < 0) scale->refuse("scale must be above 0");
  pin.value =
      ScaleAndZeroPoint{scale->real(), static_cast<int32_t>(node["zero_point"].integer(-128, 255))};
  return pin;
}

OutputRole read_role(const JsonNode& node) {
  node.allow_only({"output", "role", "threshold", "scores"});
  OutputRole role = {node["output"].text(),
                     static_cast<RoleKind>(node["role"].keyword(kRoleNames))};
  if (const auto scores = node.find("scores")) role.scores = scores->text();
  if (const auto threshold = node.find("threshold")) {
    role.threshold = threshold->real();
    if (!(role.threshold > 0 && role.threshold < 1))
      threshold->refuse("threshold must be a probability between 0 and 1");
  }
  return role;
}

template <class Items, class Read>
void read_list(const JsonNode& object, std::string_view key, Items& items, Read read) {
  if (const auto list = object.find(key)) {
    for (const JsonNode& item : list->items()) items.push_back(read(item));
  }
}

Recipe read_extended(const JsonNode& root) {
  if (!root.find("rules")) root.refuse("a recipe is a list of rules, or an object with \"rules\"");
  if (const auto version = root.find("version");
      version && version->integer(1, kMostIndex) > keywords::kVersion) {
    version->refuse("this recipe was saved by a newer version of Quantloupe");
  }
  root.allow_only({"prune_channels", "max_ram", "format", "version", "rules", "pins",
                   "input_ranges", "overruled", "subgraphs", "ranges", "ties", "roles",
                   "infer_ranges", "per_channel", "legacy_float_scales"});
  Recipe recipe;
  read_list(root, "rules", recipe.rules, read_rule);
  read_list(root, "pins", recipe.pins, read_pin);
  read_list(root, "input_ranges", recipe.input_ranges, [](const JsonNode& node) {
    node.allow_only({"min", "max", "mean", "std"});
    return read_range(node);
  });
  read_list(root, "overruled", recipe.overruled,
            [](const JsonNode& node) { return read_ref<OpRef>(node, kInputOp.value); });
  read_list(root, "subgraphs", recipe.subgraphs,
            [](const JsonNode& node) { return SubgraphId(node.integer(0, kMostIndex)); });
  if (const auto ranges = root.find("ranges")) recipe.ranges = read_range_choice(*ranges);
  read_list(root, "ties", recipe.ties, read_tie);
  read_list(root, "roles", recipe.roles, read_role);
  read_flag(root, "infer_ranges", recipe.infer_ranges);
  read_flag(root, "per_channel", recipe.per_channel);
  read_flag(root, "legacy_float_scales", recipe.legacy_float_scales);
  read_flag(root, "prune_channels", recipe.prune_channels);
  if (const auto most = root.find("max_ram")) recipe.max_ram = most->integer(1, int64_t{1} << 60);
  return recipe;
}

std::string read_recipe_file(const std::filesystem::path& path) {
  if (std::error_code ignored; !path.has_extension() && !std::filesystem::exists(path, ignored)) {
    std::vector<std::string_view> names;
    for (const Preset& preset : all_presets()) {
      if (preset.common) names.push_back(preset.name);
    }
    throw FileError(
        path, fmt::format("is neither a file nor a preset such as {}", fmt::join(names, ", ")));
  }
  const InputFile file(path);
  if (file.size() > kMostRecipeBytes) throw FileError(path, "is too large to be a recipe");
  return file.read_all();
}

}  // namespace

Recipe read_recipe(const JsonNode& root) {
  if (root.is_object()) return read_extended(root);
  Recipe recipe;
  for (const JsonNode& rule : root.items()) recipe.rules.add(read_rule(rule));
  return recipe;
}

Recipe parse_recipe(std::string_view json) { return read_recipe(JsonNode::parse(json)); }

Recipe load_recipe(const std::string& preset_or_path) {
  if (const Preset* preset = find_preset(preset_or_path)) return preset->recipe;
  if (bundle_presets().contains(preset_or_path))
    fail("the preset {} is for a whole .litertlm bundle", preset_or_path);
  return about_file(preset_or_path, [&] { return parse_recipe(read_recipe_file(preset_or_path)); });
}

std::map<std::string, Recipe> load_recipe_map(const std::string& preset_or_path,
                                              std::vector<std::filesystem::path>& files) {
  if (const Preset* preset = find_preset(preset_or_path)) return {{"default", preset->recipe}};
  for (const auto& [name, recipes] : bundle_presets()) {
    if (equal_ignoring_case(name, preset_or_path)) return recipes;
  }
  const std::filesystem::path path = preset_or_path;
  return about_file(path, [&]() -> std::map<std::string, Recipe> {
    const JsonNode root = JsonNode::parse(read_recipe_file(path));
    if (!root.is_object() || root.find("rules")) return {{"default", read_recipe(root)}};
    std::map<std::string, Recipe> recipes;
    for (const auto& [type, node] : root.members()) {
      if (!node.is_text()) {
        recipes[type] = read_recipe(node);
        continue;
      }
      std::error_code ignored;
      const std::filesystem::path beside = path.parent_path() / node.text();
      const bool as_given = find_preset(node.text()) != nullptr ||
                            std::filesystem::exists(node.text(), ignored) ||
                            !std::filesystem::exists(beside, ignored);
      recipes[type] = load_recipe(files.emplace_back(as_given ? node.text() : beside.string()));
    }
    return recipes;
  });
}

}  // namespace ql
