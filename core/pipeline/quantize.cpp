#include "core/pipeline/quantize.h"

#include "core/apply/apply.h"
#include "core/calibration/calibrate.h"
#include "core/format/tflite.h"
#include "core/refine/guards.h"
#include "core/support/error.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql {

std::shared_ptr<const PreparedModel> open_model(const std::filesystem::path& path) {
  return std::make_shared<const PreparedModel>(read_tflite(path));
}

Decision decide(const QuantizeRequest& request, Progress& progress) {
  const PreparedModel& model = *request.model;
  return about_file(model.model().path(), [&] {
    Decision decision = {request.statistics};
    if (!decision.statistics) {
      decision.plan = make_plan(model, request.settings);
      if (!decision.plan.provisional || !request.samples) return decision;
      decision.plan = {};
      decision.statistics =
          std::make_shared<const Statistics>(calibrate(model.model(), *request.samples, progress));
    }
    decision.plan = make_plan(model, request.settings, decision.statistics.get());
    if (!request.samples) return decision;
    decision.constraints = run_guards(model, request.settings, *decision.statistics,
                                      *request.samples, decision.plan, progress);
    if (!decision.constraints.repairs.empty() || !decision.constraints.refusals.empty()) {
      decision.plan =
          make_plan(model, request.settings, decision.statistics.get(), decision.constraints);
    }
    return decision;
  });
}

Quantized quantize(const QuantizeRequest& request, Progress& progress) {
  Quantized result = {decide(request, progress)};
  const std::filesystem::path path = request.model->model().path();
  if (result.plan.provisional) {
    throw FileError(path,
                    "integer activations need ranges, so add calibration data or saved statistics");
  }
  result.model =
      about_file(path, [&] { return apply_plan(*request.model, result.plan, progress); });
  return result;
}

std::vector<std::string> export_obstacles(const PreparedModel& opened, const Quantized& quantized) {
  std::vector<std::string> obstacles;
  for (const Reason& refusal : quantized.plan.refusals)
    obstacles.push_back(refusal.text(opened.model()));
  return obstacles;
}

uint64_t export_model(const PreparedModel& opened, const Quantized& quantized,
                      const std::filesystem::path& path,
                      std::vector<std::filesystem::path> other_inputs, Progress& progress) {
  const std::vector<std::string> obstacles = export_obstacles(opened, quantized);
  if (!obstacles.empty()) {
    std::string cause = "cannot be exported with these settings: " + obstacles.front();
    if (obstacles.size() > 1)
      cause += fmt::format(" ({} more)", count_of(std::ssize(obstacles) - 1, "problem"));
    throw FileError(opened.model().path(), cause);
  }
  other_inputs.push_back(opened.model().path());
  refuse_to_overwrite(path, other_inputs);
  return write_tflite(quantized.model, path, progress);
}

}  // namespace ql
