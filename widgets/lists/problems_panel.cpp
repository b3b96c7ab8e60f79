#include "widgets/lists/problems_panel.h"

#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"

namespace ql::ui {
namespace {

constexpr size_t kMostProblemsShown = 30;

Reason reason_for(const Finding& finding, const Model& checked) {
  Reason reason(Cause::kNone, "{}", finding.text);
  const Subgraph& graph = checked.subgraphs[finding.subgraph];
  if (finding.op.valid() && graph.ops[finding.op].origin.valid()) {
    reason.then("See {}.", OpRef{finding.subgraph, graph.ops[finding.op].origin});
  } else if (finding.tensor.valid() && graph.tensors[finding.tensor].origin.valid()) {
    reason.then("See {}.", TensorRef{finding.subgraph, graph.tensors[finding.tensor].origin});
  }
  return reason;
}

std::optional<std::string> oddity_of(const Tensor& tensor) {
  if (!tensor.is_quantized()) return std::nullopt;
  for (const float scale : tensor.quantization.scales) {
    if (!std::isfinite(scale) || scale < 0) return fmt::format("it has the scale {}", scale);
  }
  return quantization_problem(tensor);
}

void add_odd_parameters(const Model& model, std::vector<Problem>& problems) {
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const TensorId id : model.subgraphs[subgraph].tensors.ids()) {
      const TensorRef ref = {subgraph, id};
      if (const auto problem = oddity_of(model.tensor(ref)))
        problems.push_back({false, {Cause::kNone, "{} has odd parameters: {}.", ref, *problem}});
    }
  }
}

}  // namespace

std::vector<Problem> problems_of(const Snapshot& snapshot) {
  std::vector<Problem> problems;
  const auto add = [&](bool stops_export, const char* pattern, const std::string& cause) {
    if (!cause.empty()) problems.push_back({stops_export, {Cause::kNone, pattern, cause}});
  };
  add(true, "The recipe does not fit this model: {}.", snapshot.recipe_fault.toStdString());
  add(true, "The data cannot be used: {}.", snapshot.data_fault.toStdString());
  for (const std::string& content : snapshot.model().unknown_content) {
    add(true, "An export would lose {}, which this version does not know.", content);
  }
  // The verifier's findings say the same, once there are any.
  if (snapshot.fresh_outcome() == nullptr) add_odd_parameters(snapshot.model(), problems);
  if (!snapshot.assessment) return problems;
  const Plan& plan = snapshot.assessment->plan;
  for (const Reason& refusal : plan.refusals) problems.push_back({true, refusal});
  if (const Outcome* outcome = snapshot.fresh_outcome()) {
    for (const Finding& finding : outcome->quantized.findings) {
      // An error that is no obstacle repeats one of the plan's refusals.
      if (finding.is_error() && !outcome->obstacles.contains(finding.text)) continue;
      problems.push_back({finding.is_error(), reason_for(finding, outcome->quantized.model)});
    }
  }
  for (const OpRef op : snapshot.assessment->repaired)
    problems.push_back({false, plan.op(op).reason});
  for (const Reason& warning : plan.warnings) problems.push_back({false, warning});
  if (snapshot.statistics) {
    for (const auto& [op, obstacle] : snapshot.statistics->contents().obstacles) {
      problems.push_back(
          {false, {Cause::kNoStatistics, "Calibration could not pass {}: {}.", op, obstacle}});
    }
  }
  std::ranges::stable_sort(problems, std::greater(), &Problem::stops_export);
  return problems;
}

void add_problems(Sheet& sheet, const Model& model, const std::vector<Problem>& problems) {
  for (size_t i = 0; i < std::min(problems.size(), kMostProblemsShown); ++i) {
    sheet.begin_card(problems[i].stops_export ? theme().danger : theme().warning);
    if (problems[i].stops_export) sheet.paragraph("<b>Stops the export</b>");
    sheet.reason(model, problems[i].reason);
    sheet.end_card();
  }
  if (problems.size() > kMostProblemsShown) {
    sheet.hint(QString("and %1 more").arg(problems.size() - kMostProblemsShown));
  }
}

ProblemsPanel::ProblemsPanel() : Panel("Problems"), sheet_(fill_with_sheet()) {}

QString ProblemsPanel::caption() const {
  return with_count(snapshot().prepared ? problems_of(snapshot()).size() : 0);
}

void ProblemsPanel::refresh(Changes changes) {
  if (!changes.snapshot) return;
  sheet_->begin(!changes.model);
  const std::vector<Problem> problems = problems_of(snapshot());
  add_problems(*sheet_, model(), problems);
  if (problems.empty()) {
    sheet_->hint(snapshot().fresh_outcome() ? "No problems."
                                            : "None so far. Quantize also checks the result.");
  }
  sheet_->finish();
}

}  // namespace ql::ui
