// Names from a model are text wherever they appear.

#include <QtWidgets>

#include "core/data/arrays.h"
#include "tests/gui/user.h"
#include "tests/support/graph_builder.h"
#include "widgets/graph/graph_panel.h"

namespace ql::test {
namespace {

constexpr auto kMarkup = "=<img src=x>&lt%1\"";

class HostileNames : public User {
 protected:
  HostileNames() {
    const std::string name =
        std::string(kMarkup) + "\x1b\n\u202e\xff]]>";  // NOLINT(misc-misleading-bidirectional)
    GraphBuilder g;
    const TensorId x = g.input(name + "in", {1, 4});
    const TensorId hidden = g.dense(x, name, 4);
    const TensorId joined = g.concatenate({x, hidden}, name + "joined");
    Model model = g.finish({joined});
    model.description = model.subgraphs.front().name = name;
    save_model(model, "<b>odd.tflite");
    write_npz("<i>odd.npz",
              {Array::of("x", Value::of<float>({2, 4}, {9, -1, 2, 3, 0.5F, 4, -7, 1}))});
    open("<b>odd.tflite");
    add_data("<i>odd.npz");
    click("Quantize");
  }

  static QString tooltip_at(QWidget* widget, QPoint point) {
    QHelpEvent help(QEvent::ToolTip, point, widget->mapToGlobal(point));
    QApplication::sendEvent(widget, &help);
    return QTextDocumentFragment::fromHtml(QToolTip::text()).toPlainText();
  }
};

TEST_F(HostileNames, PanelsAndTooltipsShowThemAsTheyAre) {
  const QString spelled = kMarkup + QString(R"(\x1b\x0a\u202e)");
  EXPECT_THAT(text_of("Properties"), Says("<b>odd.tflite"));
  EXPECT_THAT(text_of("Properties"), Says(spelled));
  EXPECT_THAT(find<QLabel>("Breadcrumbs")->text(), testing::Not(Says("<img")));
  EXPECT_THAT(tooltip_at(&window->graph().view(), place_of(OpId(0))), Says(spelled));
  click_op(0);
  EXPECT_THAT(text_of("Recipe"), Says(spelled));
  press("Down");
  EXPECT_THAT(text_of("Instructions"), Says("'" + spelled));
  click_tab("Errors by layer");
  auto* list = find<QTreeView>("Errors");
  const QPoint cell = list->visualRect(list->model()->index(0, 3)).topLeft() + QPoint(4, 4);
  EXPECT_THAT(tooltip_at(list->viewport(), cell), Says(spelled));
}

TEST_F(HostileNames, SoDoThePictureTheReportAndTheTable) {
  command("File", "Export the graph");
  answer_file_dialog("graph.svg");
  QXmlStreamReader svg(QByteArray::fromStdString(contents_of("graph.svg")));
  QString words;
  while (!svg.atEnd()) {
    if (svg.readNext() == QXmlStreamReader::Characters) words += svg.text();
    EXPECT_NE(svg.name().toString(), "img");
  }
  EXPECT_EQ(svg.errorString(), "");
  EXPECT_THAT(words, Says("]]>"));

  command("File", "Export the errors");
  answer_file_dialog("errors.csv");
  EXPECT_THAT(contents_of("errors.csv"), testing::HasSubstr(R"(,"'=<img src=x>&lt%1""\x1b\x0a)"));

  click("Export…");
  type("out.tflite");
  click("A report");
  const QString line = find<QLineEdit>("Command")->text();
  click("Export");
  const QString report = QString::fromStdString(contents_of("out.report.html"));
  EXPECT_THAT(report, Says("=&lt;img src=x&gt;&amp;lt%1&quot;"));
  for (const char* tag : {"<img", "<b>", "<i>"}) EXPECT_THAT(report, testing::Not(Says(tag)));
  EXPECT_EQ(run_command(line), 0);
}

}  // namespace
}  // namespace ql::test
