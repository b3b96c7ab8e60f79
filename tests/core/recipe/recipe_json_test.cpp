#include "core/recipe/recipe_json.h"

#include "core/recipe/presets.h"
#include "tests/support/files.h"

namespace ql::test {
namespace {

constexpr std::string_view kDynamicJson = R"([
  {"regex": ".*", "operation": "FULLY_CONNECTED", "algorithm_key": "min_max_uniform_quantize",
   "op_config": {"compute_precision": "INTEGER",
                 "weight_tensor_config": {"num_bits": 8, "granularity": "CHANNELWISE"}}}
])";

std::string dynamic_json_with(std::string_view from, std::string_view to) {
  std::string text(kDynamicJson);
  return text.replace(text.find(from), from.size(), to);
}

TEST(RecipeJson, PresetsAreSavedAsAListOfRulesAndReadBack) {
  for (const Preset& preset : all_presets()) {
    const std::string text = format_recipe(preset.recipe);
    EXPECT_EQ(text.front(), '[');
    EXPECT_EQ(parse_recipe(text), preset.recipe) << preset.name;
  }
}

TEST(RecipeJson, EverythingBeyondRulesSurvives) {
  const Recipe recipe = {
      .rules = {{.scheme = Scheme::make_static(), .op = OpRef{SubgraphId(1), OpId(3)}}},
      .pins = {{"logits", Range{-0.1F, 8}},
               {TensorRef{SubgraphId(0), TensorId(2)}, ScaleAndZeroPoint{1.0F / 3, -5}}},
      .input_ranges = {{0, 1}},
      .overruled = {{SubgraphId(0), kOutputOp}},
      .subgraphs = {SubgraphId(1)},
      .ranges = RangeChoice{RangeMethod::kPercentile, 99.9},
      .per_channel = false,
      .legacy_float_scales = true};
  EXPECT_EQ(parse_recipe(format_recipe(recipe)), recipe);
}

TEST(RecipeJson, MeanAndDeviationGiveTheRangeOfPixels) {
  const Recipe recipe =
      parse_recipe(R"({"rules": [], "input_ranges": [{"mean": 127.5, "std": 127.5}]})");
  EXPECT_THAT(recipe.input_ranges, testing::ElementsAre(Range{-1, 1}));
}

TEST(RecipeJson, AFileAsPeopleSaveItReadsLikeACleanOne) {
  const Recipe clean = parse_recipe(kDynamicJson);
  EXPECT_EQ(clean.rules.front().scheme, Scheme::make_dynamic());
  EXPECT_EQ(parse_recipe("\xef\xbb\xbf" + dynamic_json_with("\n", "\r\n")), clean);
  EXPECT_EQ(parse_recipe(dynamic_json_with("FULLY_CONNECTED", "fully_connected")), clean);
  EXPECT_EQ(parse_recipe(dynamic_json_with("CHANNELWISE", "Channelwise")), clean);
  EXPECT_EQ(parse_recipe(dynamic_json_with(": 8", ": 8.0")), clean);
}

TEST(RecipeJson, AMistakeIsReportedWithItsLine) {
  const auto reading = [](std::string_view from, std::string_view to) {
    return [=] { parse_recipe(dynamic_json_with(from, to)); };
  };
  EXPECT_THAT(reading("CHANNELWISE", "ROWWISE"),
              Refuses("line 4: granularity must be one of TENSORWISE, CHANNELWISE"));
  EXPECT_THAT(reading("compute_precision", "precision"),
              Refuses("line 3: \"precision\" is not a known key"));
  EXPECT_THAT(reading(".*", "(.*"), Refuses("line 2: the regex '(.*' is invalid"));
  EXPECT_THAT(reading("FULLY_CONNECTED", "DENSE"), Refuses("line 2: \"DENSE\" is not an op type"));
  EXPECT_THAT(reading("FULLY_CONNECTED", "ADD"), Refuses("line 2: this rule cannot apply to ADD"));
  EXPECT_THAT(reading("\"num_bits\": 8", "\"num_bits\": 8, \"num_bits\": 4"),
              Refuses("line 4: \"num_bits\" is given twice"));
  EXPECT_THAT(reading("}}}", "}}"), Refuses("is not valid JSON: parse error at line 5"));
  EXPECT_THAT([] { parse_recipe(R"({"version": 2, "rules": []})"); }, Refuses("newer version"));
}

TEST(RecipeJson, AnUnknownNameListsPresets) {
  EXPECT_THAT([] { load_recipe("static_int8"); },
              Refuses("neither a file nor a preset such as static_wi8_ai8"));
}

}  // namespace
}  // namespace ql::test
