#include "core/pipeline/quantize.h"

#include "core/apply/apply.h"
#include "core/calibration/calibrate.h"
#include "core/format/tflite.h"
#include "core/model/connectivity.h"
#include "core/refine/guards.h"
#include "core/refine/memory_limit.h"
#include "core/refine/refine.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// The ops that the recipe exempts from checks, and the ops that were added to feed them.
IdVector<OpId, bool> unchecked_ops(const Subgraph& graph, const SubgraphPlan& plan) {
  const Connectivity links(graph);
  IdVector<OpId, bool> unchecked(graph.ops.size());
  for (const OpId id : graph.ops.ids()) {
    const Op& op = graph.ops[id];
    if (!op.origin.valid() || !plan.ops[op.origin].scheme.skip_checks) continue;
    unchecked[id] = true;
    for (const TensorId input : op.inputs) {
      const OpId producer = input.valid() ? links.producer(input) : OpId();
      if (producer.valid() && !graph.ops[producer].origin.valid()) unchecked[producer] = true;
    }
  }
  return unchecked;
}

std::vector<Finding> verify_export(const Model& model, const Plan& plan) {
  std::vector<Finding> findings = verify(model, plan.target);
  IdVector<SubgraphId, IdVector<OpId, bool>> unchecked;
  for (const SubgraphId id : plan.subgraphs.ids()) {
    unchecked.add(unchecked_ops(model.subgraphs[id], plan.subgraphs[id]));
  }
  for (Finding& finding : findings) {
    if (finding.op.valid() && unchecked.contains(finding.subgraph) &&
        unchecked[finding.subgraph][finding.op]) {
      finding.severity = Severity::kWarning;
    }
  }
  return findings;
}

}  // namespace

QuantizeRequest with_feeds_tied(QuantizeRequest request) {
  if (!request.samples) return request;
  const Model& model = request.model->model();
  std::vector<Tie>& ties = request.settings.recipe.ties;
  for (const Samples::Piece& piece : request.samples->pieces()) {
    const SubgraphId id = piece.source->subgraph;
    for (const auto [output, input] : piece.source->feeds) {
      const TensorRef from = {id, model.subgraphs[id].outputs[output]};
      const TensorRef to = {id, model.subgraphs[id].inputs[input]};
      const Tie tie = {from, to};
      if (model.tensor(from).type == DataType::FLOAT32 &&
          model.tensor(to).type == DataType::FLOAT32 && std::ranges::count(ties, tie) == 0) {
        ties.push_back(tie);
      }
    }
  }
  return request;
}

std::shared_ptr<const PreparedModel> open_model(const std::filesystem::path& path) {
  return std::make_shared<const PreparedModel>(read_tflite(path));
}

namespace {

/// `applied` gets the final plan carried out, if the guards had to do that anyway.
Decision decide(const QuantizeRequest& given, std::optional<Model>& applied, Progress& progress) {
  const QuantizeRequest request = with_feeds_tied(given);
  const PreparedModel& model = *request.model;
  Decision decided = about_file(model.model().path(), [&] {
    Decision decision = {request.statistics};
    const auto replan = [&] {
      applied.reset();
      decision.plan =
          make_plan(model, request.settings, decision.statistics.get(), decision.constraints);
    };
    const auto refine_and_replan = [&] {
      decision.constraints.refinement =
          refine(model, request.settings, decision.statistics.get(),
                 request.samples.value_or(Samples()), decision.constraints, progress);
      if (decision.constraints.refinement || decision.plan.refinement) replan();
    };
    std::unique_ptr<Program> ready;
    const auto measure = [&] {
      ready = std::make_unique<Program>(model.model());
      decision.statistics = std::make_shared<const Statistics>(
          calibrate(*ready, request.samples.value_or(Samples()), progress));
      // The guards can use its packed weights, but refinement needs the memory first.
      if (request.settings.refine) ready.reset();
    };
    if (request.samples && !decision.statistics &&
        evidently_needs_statistics(model, request.settings))
      measure();
    replan();
    // A model with quantizers needs no data: what they do not cover is inferred, or stays float.
    if (decision.plan.provisional && (request.samples || model.has_quantizers()) &&
        !decision.statistics) {
      measure();
      replan();
    }
    if (!request.samples && !decision.statistics) return decision;
    refine_and_replan();
    if (!request.samples || !decision.statistics) return decision;
    decision.constraints =
        run_guards(model, request.settings, *decision.statistics, *request.samples, decision.plan,
                   std::move(ready), applied, progress);
    decision.constraints.refinement = decision.plan.refinement;
    const Constraints& found = decision.constraints;
    if (!found.repairs.empty() || !found.refusals.empty() || !found.warnings.empty()) replan();
    // Layers were fitted to errors that the repairs have taken away.
    if (!decision.constraints.repairs.empty()) refine_and_replan();
    return decision;
  });
  if (const Reason why = why_beyond_limit(model, request.settings, decided.plan); !why.empty()) {
    decided.constraints.refusals.push_back(why);
    decided.plan.refusals.push_back(why);
  }
  return decided;
}

}  // namespace

Decision decide(const QuantizeRequest& request, Progress& progress) {
  std::optional<Model> applied;
  return decide(request, applied, progress);
}

Quantized quantize(const QuantizeRequest& request, Progress& progress) {
  std::optional<Model> applied;
  Quantized result = {decide(request, applied, progress)};
  const std::filesystem::path path = request.model->model().path();
  if (result.plan.provisional) {
    throw FileError(path,
                    "integer activations need ranges, so add calibration data or saved statistics");
  }
  result.model = about_file(path, [&] {
    return applied ? std::move(*applied) : apply_plan(*request.model, result.plan, progress);
  });
  result.findings = verify_export(result.model, result.plan);
  result.memory = activation_memory(result.model);
  return result;
}

std::vector<std::string> export_obstacles(const PreparedModel& opened, const Quantized& quantized) {
  std::vector<std::string> obstacles;
  for (const Reason& refusal : quantized.plan.refusals)
    obstacles.push_back(refusal.text(opened.model()));
  const bool refused = !obstacles.empty();
  for (const Finding& finding : quantized.findings) {
    // A refusal says the same of a float op, and gives the ways out.
    if (finding.is_error() && !(refused && finding.rule == "float-op")) {
      obstacles.push_back(finding.text);
    }
  }
  return obstacles;
}

void require_exportable(const PreparedModel& opened, const Quantized& quantized,
                        const std::filesystem::path& name) {
  const std::vector<std::string> obstacles = export_obstacles(opened, quantized);
  if (!obstacles.empty()) {
    std::string cause = "cannot be exported with these settings: " + obstacles.front();
    if (obstacles.size() > 1)
      cause += fmt::format(" ({} more)", count_of(std::ssize(obstacles) - 1, "problem"));
    throw FileError(name, cause);
  }
}

uint64_t export_model(const PreparedModel& opened, const Quantized& quantized,
                      const std::filesystem::path& path,
                      std::vector<std::filesystem::path> other_inputs, Progress& progress,
                      const ExportOptions& options) {
  require_exportable(opened, quantized, opened.model().path());
  other_inputs.push_back(opened.model().path());
  return write_export(quantized.model, path, options, other_inputs, progress);
}

}  // namespace ql
