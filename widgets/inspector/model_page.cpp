#include "core/analysis/file_shares.h"
#include "core/data/entry_points.h"
#include "core/layout/scopes.h"
#include "core/support/input_file.h"
#include "core/support/text.h"
#include "widgets/common/footprint.h"
#include "widgets/common/op_facts.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"
#include "widgets/inspector/properties_panel.h"

namespace ql::ui {
namespace {

using Select = std::function<void(const Selection&)>;

constexpr size_t kMostLines = 40;
constexpr size_t kMostScopes = 10;
/// Above this the Outline, which is built by a job, is the place for scopes' sizes.
constexpr size_t kMostOpsForScopes = 30'000;

/// Rich text at the left of each line, with an amount at its right.
void add_tally(Sheet& sheet, const QString& heading, const Facts& lines) {
  if (lines.empty()) return;
  QString html = "<table width='100%' cellspacing='0' cellpadding='1'>";
  for (const auto& [name, amount] : std::span(lines).first(std::min(lines.size(), kMostLines))) {
    html += "<tr><td>" + name + "</td><td align='right' style='white-space:nowrap'>" + amount +
            "</td></tr>";
  }
  sheet.heading(heading);
  sheet.paragraph(html + "</table>");
  if (lines.size() > kMostLines) sheet.hint(QString("and %1 more").arg(lines.size() - kMostLines));
}

void add_interface(Sheet& sheet, const Model& model, const EntryPoint& entry) {
  const Subgraph& graph = model.subgraphs[entry.subgraph];
  Facts lines;
  const auto add = [&](const char* way, const EntryPoint::Port& port, TensorId id) {
    if (!id.valid()) return;
    const Tensor& tensor = graph.tensors[id];
    lines.emplace_back(
        faint(way) + sheet.link(shown(port.name, 200), TensorRef{entry.subgraph, id}),
        shape_text(tensor) + ' ' + escaped(type_name(tensor.type)));
  };
  for (size_t i = 0; i < entry.inputs.size(); ++i) add("in ", entry.inputs[i], graph.inputs[i]);
  for (size_t i = 0; i < entry.outputs.size(); ++i) add("out ", entry.outputs[i], graph.outputs[i]);
  add_tally(sheet, entry.key.empty() ? "Inputs and outputs" : "Signature " + shown(entry.key, 80),
            lines);
}

void add_op_counts(Sheet& sheet, const Subgraph& graph, SubgraphId id, const Select& select) {
  std::map<std::string, std::vector<OpId>> by_type;
  for (const OpId op : graph.ops.ids()) by_type[graph.ops[op].type_name()].push_back(op);
  std::vector<std::pair<std::string, std::vector<OpId>>> sorted(by_type.begin(), by_type.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& each) { return each.second.size(); });
  Facts lines;
  for (const auto& [type, ops] : sorted) {
    lines.emplace_back(sheet.link(shown(type, 80), std::bind_front(select, Selection{id, ops})),
                       QString::number(ops.size()));
  }
  add_tally(sheet, "Ops", lines);
}

void add_largest_scopes(Sheet& sheet, const Model& model, SubgraphId id, const Select& select) {
  if (model.subgraphs[id].ops.size() > kMostOpsForScopes) return;
  const layout::Scopes scopes(model, id);
  const auto bytes = [&](layout::ScopeId scope) { return scopes[scope].constant_bytes; };
  std::vector<layout::ScopeId> level = scopes[layout::Scopes::kRoot].children;
  while (level.size() == 1 && !scopes[level.front()].children.empty()) {
    level = scopes[level.front()].children;
  }
  std::ranges::stable_sort(level, std::greater(), bytes);
  Facts lines;
  for (const layout::ScopeId scope : level) {
    if (lines.size() == kMostScopes || bytes(scope) == 0) break;
    lines.emplace_back(sheet.link(brief(scopes[scope].path, 40),
                                  std::bind_front(select, Selection{id, scopes.all_ops(scope)})),
                       escaped(format_bytes(bytes(scope))));
  }
  add_tally(sheet, "Largest scopes", lines);
}

/// Of the model and, beside it, of the export once there is one.
void add_footprint(Sheet& sheet, const Snapshot& snapshot) {
  const Model& model = snapshot.model();
  const Outcome* outcome = snapshot.fresh_outcome();
  Facts lines;
  const uint64_t bytes = model.file ? model.file->size() + snapshot.pass_bytes : 0;
  for (const FileShare& share : file_shares(model, bytes))
    lines.emplace_back(escaped(share.title), escaped(format_bytes(share.bytes)));
  Facts memory = {{"Original", memory_figure(model, model, activation_memory(model), &sheet)}};
  if (outcome != nullptr) {
    const Quantized& exported = outcome->quantized;
    const auto shares = file_shares(exported.model, outcome->bytes);
    for (size_t i = 0; i < shares.size(); ++i)
      lines[i].second += " → " + escaped(format_bytes(shares[i].bytes));
    memory.emplace_back("Exported", memory_figure(model, exported.model, exported.memory, &sheet));
  }
  add_tally(sheet, "Size", lines);
  sheet.heading("Activation memory");
  sheet.facts(memory);
}

}  // namespace

void describe_model(Sheet& sheet, const Snapshot& snapshot, SubgraphId id, const Select& select) {
  const Model& model = snapshot.model();
  int64_t ops = 0;
  double products = 0;
  for (const Subgraph& graph : model.subgraphs) {
    ops += std::ssize(graph.ops);
    for (const Op& op : graph.ops) products += multiply_accumulates(graph, op);
  }
  sheet.title(shown(model.path().filename().string()), shown(model.description, 300));
  Facts rows = {{"File", escaped(format_bytes(model.file ? model.file->size() : 0))},
                {"Ops", QString::number(ops)},
                {"MACs", large_count(products)}};
  if (model.subgraphs.size() > 1)
    rows.emplace_back("Subgraphs", QString::number(model.subgraphs.size()));
  sheet.facts(rows);
  const std::vector<EntryPoint> entries = entry_points(model);
  for (size_t i = 0; i < std::min(entries.size(), kMostScopes); ++i)
    add_interface(sheet, model, entries[i]);
  add_footprint(sheet, snapshot);
  add_op_counts(sheet, model.subgraphs[id], id, select);
  add_largest_scopes(sheet, model, id, select);

  Facts metadata;
  for (const Metadata& entry : model.metadata) {
    metadata.emplace_back(escaped(entry.name),
                          escaped(format_bytes(model.buffers[entry.buffer].size())));
  }
  add_tally(sheet, "Metadata", metadata);
  Facts files;
  for (const Attachments::File& file : model.attachments.files) {
    files.emplace_back(escaped(file.name), escaped(format_bytes(file.size)));
  }
  add_tally(sheet, "Attached files", files);
}

}  // namespace ql::ui
