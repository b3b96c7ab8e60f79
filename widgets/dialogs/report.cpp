#include "widgets/dialogs/report.h"

#include "core/layout/scopes.h"
#include "core/recipe/recipe_json.h"
#include "widgets/common/footprint.h"
#include "widgets/common/wording.h"
#include "widgets/lists/problems_panel.h"

namespace ql::ui {
namespace {

constexpr auto kReportHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0;
         border-bottom: 1px solid #8884; overflow-wrap: anywhere; }
pre { background: #8882; padding: .8rem; white-space: pre-wrap; }
</style>
)";

/// The cells are rich text.
QString table_row(const QStringList& cells, const QString& tag = "td") {
  return "<tr><" + tag + '>' + cells.join("<" + tag + ">") + '\n';
}

QString sentence_list(const QString& heading, const QStringList& items) {
  return items.isEmpty() ? ""
                         : "<h2>" + heading + "</h2>\n<ul><li>" + items.join("\n<li>") + "</ul>\n";
}

QString ops_table(const Snapshot& snapshot) {
  std::map<OpRef, const OpComparison*> errors;
  if (snapshot.comparison) {
    for (const OpComparison& op : snapshot.comparison->ops) errors[op.reference] = &op;
  }
  const auto snr = [](const Deviation& deviation) {
    return deviation.count() == 0 ? "" : decibels(deviation.snr_db());
  };
  QString html =
      "<h2>Ops</h2>\n<table>" + table_row({"Op", "Name", "Scheme", "Own SNR", "Accumulated"}, "th");
  for (const SubgraphId id : snapshot.model().subgraphs.ids()) {
    const Subgraph& graph = snapshot.model().subgraphs[id];
    for (const OpId op : graph.ops.ids()) {
      const OpPlan& decided = snapshot.outcome->quantized.plan.op({id, op});
      if (decided.removed) continue;
      const OpComparison* error = errors[{id, op}];
      html += table_row({escaped(op_label(graph, op)), escaped(layout::op_name(graph, op)),
                         escaped(describe(decided.scheme)), error != nullptr ? snr(error->own) : "",
                         error != nullptr ? snr(error->total) : ""});
    }
  }
  return html + "</table>\n";
}

}  // namespace

std::string html_report(const Snapshot& snapshot,
                        const std::vector<std::pair<QString, QString>>& facts,
                        const std::string& command) {
  const Model& model = snapshot.model();
  const QString title = "Quantization of " + escaped(model.path().filename().string());
  QString html = kReportHead + ("<title>" + title + "</title>\n<h1>" + title + "</h1>\n<table>");
  for (const auto& [label, value] : facts) html += table_row({label.toHtmlEscaped(), value});
  const Quantized& exported = snapshot.outcome->quantized;
  html += table_row({"Memory", memory_figure(model, exported.model, exported.memory, nullptr)});
  html += "</table>\n";
  QStringList problems;
  for (const Problem& problem : problems_of(snapshot))
    problems << escaped(problem.reason.text(model));
  QStringList conversions;
  for (const auto& entry : snapshot.assessment->conversions)
    conversions << escaped(entry.reason->text(model));
  html += sentence_list("Problems", problems) + sentence_list("Conversions", conversions) +
          ops_table(snapshot);
  html += "<h2>To make it again</h2>\n<pre>" + escaped(command) + "</pre>\n<pre>" +
          QString::fromStdString(format_recipe(snapshot.outcome->settings.recipe)).toHtmlEscaped() +
          "</pre>\n</html>\n";
  return html.toStdString();
}

}  // namespace ql::ui
