// Document's ways to another model within one project: a pass, or another of a bundle's.

#include "app/gui/document.h"
#include "core/format/tflite.h"
#include "core/pipeline/project_model.h"
#include "core/support/input_file.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

int64_t bytes_added_to_file(const Model& model) {
  return static_cast<int64_t>(tflite_size(model)) - static_cast<int64_t>(model.file->size());
}

}  // namespace

Document::State Document::load(Project project) {
  auto prepared = open_project_model(project);
  const int64_t bytes = project.passes.empty() ? 0 : bytes_added_to_file(prepared->model());
  return {std::move(project), std::move(prepared), bytes};
}

void Document::apply_pass_then(const PassStep& step, const std::function<void()>& then) {
  rewriting_.start(
      [step, project = project_, before = snapshot_.prepared](Progress& progress) mutable {
        progress.begin("Running " + step.name, 1);
        Model after = run_pass(before->model(), step).model;
        project.settings.recipe = carried_over(std::move(project.settings.recipe), after);
        project.passes.push_back(step);
        const int64_t bytes = bytes_added_to_file(after);
        return State{std::move(project), prepare_rewritten(std::move(after)), bytes};
      },
      [this, step, then, before = project_](State state) {
        // An edit that was made meanwhile has to be carried over too.
        if (project_ != before) return apply_pass_then(step, then);
        push(std::move(state), "Run " + shown(step.name));
        if (then) then();
      });
}

void Document::turn_to(const std::filesystem::path& model) {
  if (model == project_.model) return rewriting_.cancel();
  rewriting_.start(
      [project = turned_to(project_, model)](Progress& progress) {
        progress.begin("Opening " + project.model.filename().string(), 1);
        return load(project);
      },
      [this, model, before = project_](State state) {
        project_ == before ? adopt(std::move(state)) : turn_to(model);
      });
}

uint64_t Document::export_whole_bundle(const Project& project, const Bundle& bundle,
                                       const Snapshot& state, const std::filesystem::path& file,
                                       const std::vector<std::filesystem::path>& inputs,
                                       Progress& progress) {
  std::map<size_t, QuantizedSection> sections;
  for (const auto& [section, part] : parts_of(project, bundle)) {
    if (is_left_alone(part)) continue;
    if (part.model == project.model) {
      sections[section] = {state.prepared, state.outcome->quantized};
      continue;
    }
    try {
      progress.begin("Quantizing " + bundle.name_of(section), 1);
      QuantizeRequest request = {open_project_model(part), part.settings};
      if (!part.data.empty()) request.samples = load_data(request.model->model(), part.data);
      sections[section] = {request.model, ql::quantize(request, progress)};
    } catch (const Error& error) {
      fail("the model {} stops the export: {}", bundle.name_of(section), error.what());
    }
  }
  return export_bundle(bundle, sections, file, inputs, progress);
}

}  // namespace ql::ui
