#include "core/recipe/matching.h"

#include "core/recipe/edits.h"
#include "core/recipe/operations.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

using testing::ElementsAre;

/// Ops 0 to 2: FULLY_CONNECTED "block/a.1", TANH "block/b", FULLY_CONNECTED "head".
Model three_ops() {
  GraphBuilder g;
  const TensorId a = g.dense(g.input("x", {1, 4}), "block/a.1", 4);
  return g.finish({g.dense(g.op(OpCode::TANH, {a}, "block/b", {1, 4}), "head", 4)});
}

OpRef op_at(int index) { return {SubgraphId(0), OpId(index)}; }

/// The winning rule of each op.
std::vector<int> winners(const Recipe& recipe, const Model& model = three_ops()) {
  const RuleMatcher matcher(recipe, Target::kLiteRt);
  std::vector<int> found;
  for (const OpId id : model.subgraphs.front().ops.ids()) {
    found.push_back(RuleMatcher::winner(matcher.candidates(model, op_at(id.value))).value);
  }
  return found;
}

const Scheme kInt8 = Scheme::make_static();

TEST(Matching, AScopeIsOutputNamesEachWithASemicolon) {
  const Subgraph graph = three_ops().subgraphs.front();
  EXPECT_EQ(op_scope(graph, OpId(1)), "block/b;");
  EXPECT_EQ(op_scope(graph, kInputOp), "x;");
  EXPECT_EQ(op_scope(graph, kOutputOp), "head;");
}

TEST(Matching, TheRegexIsSearchedAndTheLastRuleWins) {
  EXPECT_THAT(winners({{{"lock", "*", kInt8}, {"b;$", "*", {}}}}), ElementsAre(0, 1, -1));
}

TEST(Matching, ARuleThatTheOpCannotTakeIsPassedOver) {
  EXPECT_THAT(winners({{{".*", "*", kInt8}, {"block", "*", Scheme::make_dynamic()}}}),
              ElementsAre(1, 0, 0));
}

TEST(Matching, ARuleAppliesWhereItsRegexFirstAppeared) {
  const Recipe recipe = {
      {{".*", "TANH", kInt8}, {"block", "*", {}}, {".*", "FULLY_CONNECTED", kInt8}}};
  EXPECT_THAT(winners(recipe), ElementsAre(1, 1, 2));
}

TEST(Matching, AStarErasesItsGroupEvenWhereItCannotApply) {
  const Recipe recipe = {{{".*", "TANH", kInt8}, {".*", "*", Scheme::make_dynamic()}}};
  EXPECT_THAT(winners(recipe), ElementsAre(1, -1, 1));
  EXPECT_EQ(RuleMatcher(recipe, Target::kLiteRt).replaced_by(RuleId(0)), RuleId(1));
}

TEST(Matching, ARunawayRegexIsRefused) {
  GraphBuilder g;
  const Model model = g.finish({g.dense(g.input("x", {1, 4}), std::string(60, 'a') + "!b", 4)});
  EXPECT_THAT([&] { winners({{{"^(a|aa)+b", "*", kInt8}}}, model); }, Refuses("too many steps"));
}

TEST(Edits, SettingASchemeAddsOneRuleByNameAndReplacesIt) {
  const Model model = three_ops();
  Recipe recipe =
      edited({{{".*", "*", kInt8}}}, model, SetScheme{{op_at(0)}, Scheme::make_dynamic()});
  recipe = edited(recipe, model, SetScheme{{op_at(0)}, {}});
  EXPECT_EQ(recipe.rules.back(), (Rule{"^block/a\\.1;$", "FULLY_CONNECTED", {}}));
  EXPECT_THAT(winners(recipe), ElementsAre(1, 0, 0));
  EXPECT_EQ(edited(recipe, model, ResetScheme{{op_at(0)}}).rules.size(), 1);
}

TEST(Edits, AnEditWinsEvenIfItsRegexAppearedEarlier) {
  const Model model = three_ops();
  const Recipe before = {{{"^head;$", "OUTPUT", {}}, {".*", "*", kInt8}}};
  const Recipe recipe = edited(before, model, SetScheme{{op_at(2)}, {}});
  EXPECT_THAT(winners(recipe), ElementsAre(1, 1, 2));
  EXPECT_EQ(edited(recipe, model, ResetScheme{{op_at(2)}}), before);
}

TEST(Edits, OpsWithTheSameNameAreSelectedByIdentity) {
  GraphBuilder g;
  const Model model = g.finish({g.dense(g.dense(g.input("x", {1, 4}), "twin", 4), "twin", 4)});
  EXPECT_THAT(winners(edited({}, model, SetScheme{{op_at(1)}, kInt8}), model), ElementsAre(-1, 0));
}

}  // namespace
}  // namespace ql::test
