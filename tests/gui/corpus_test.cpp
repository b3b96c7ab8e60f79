#include <QtWidgets>

#include "tests/gui/user.h"
#include "widgets/graph/graph_panel.h"

namespace ql::test {
namespace {

using Corpus = User;

TEST_F(Corpus, EveryModelOpensAndEveryOpIsOnTheGraph) {
  const auto models = corpus_models();
  if (models.empty()) GTEST_SKIP() << "there is no corpus";
  for (const auto& path : models) {
    SCOPED_TRACE(path);
    open(path);
    ASSERT_EQ(refusal(), "");
    ASSERT_EQ(snapshot().model().path(), path);
    ASSERT_NE(snapshot().assessment, nullptr) << snapshot().recipe_fault.toStdString();
    const layout::Diagram& diagram = *window->graph().view().scene().diagram;
    EXPECT_TRUE(std::ranges::all_of(diagram.node_of, &layout::NodeId::valid));
    const int last = static_cast<int>(diagram.node_of.size()) - 1;
    click_op(last);
    click_tab("Properties");
    EXPECT_THAT(text_of("Properties"),
                Says(QString::fromStdString(op_label(diagram.subgraph(), OpId(last)))));
    press("Up");
    press("Space");
  }
}

}  // namespace
}  // namespace ql::test
