#include "tests/fuzz/readers.h"

#include <condition_variable>
#include <fstream>
#include <numeric>
#include <thread>

#include "core/calibration/calibrate.h"
#include "core/calibration/statistics_file.h"
#include "core/data/arrays.h"
#include "core/data/images.h"
#include "core/data/input_metadata.h"
#include "core/format/attachments.h"
#include "core/format/litertlm.h"
#include "core/format/tflite.h"
#include "core/layout/diagram.h"
#include "core/pipeline/optimize.h"
#include "core/pipeline/project.h"
#include "core/pipeline/quantize.h"
#include "core/recipe/aeq_export.h"
#include "core/recipe/presets.h"
#include "core/recipe/recipe_json.h"
#include "core/runtime/conversion.h"

namespace ql::fuzz {

class Trial {
 public:
  std::filesystem::path file;
  std::filesystem::path output;
  /// Follows from the contents, and picks among settings that would be too slow to try all.
  size_t choice = 0;
  Progress progress;
  std::vector<std::string> refusals;

  void step(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      refusals.emplace_back(error.what());
    } catch (const Cancelled& stop) {
      refusals.emplace_back(stop.what());
    }
  }
};

namespace {

/// Three small signatures, for the files that only make sense beside a model.
const std::shared_ptr<const PreparedModel>& host() {
  static const auto model = open_model(QUANTLOUPE_FUZZ_HOST);
  return model;
}

/// What we wrote ourselves must be read again, so a refusal here is a fault.
template <class Work>
auto read_back(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw std::logic_error(std::string("our own file is refused: ") + error.what());
  }
}

bool is_tiny(const Model& model) {
  int64_t elements = 0;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Tensor& tensor : subgraph.tensors) {
      elements += std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1},
                                  [](int64_t all, int32_t one) { return all * std::max(one, 1); });
    }
  }
  return elements <= 50'000;
}

/// Samples of small values of both signs, which serve as indices and sizes too.
Samples made_up_samples(const Subgraph& graph) {
  std::vector<std::vector<Value>> samples(2);
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    for (const TensorId id : graph.inputs) {
      const Tensor& tensor = graph.tensors[id];
      Value value =
          Value::zeros(holds_reals(tensor) ? DataType::FLOAT32 : tensor.type, tensor.shape);
      for (int64_t i = 0; i < value.size(); ++i) {
        if (holds_reals(tensor)) {
          value.writable<float>()[i] = static_cast<float>((i + sample) % 7) / 2 - 1;
        } else {
          value.writable_bytes()[i * value.element_bytes()] = std::byte((i + sample) % 2);
        }
      }
      samples[sample].push_back(std::move(value));
    }
  }
  return Samples::of(std::move(samples));
}

void word_every_reason(const Model& model, const Plan& plan) {
  for (const SubgraphPlan& subgraph : plan.subgraphs) {
    for (const OpPlan& op : subgraph.ops) op.reason.text(model);
    for (const TensorPlan& tensor : subgraph.tensors) {
      for (const Instruction& each : tensor.instructions) each.reason.text(model);
    }
  }
  for (const Reason& warning : plan.warnings) warning.text(model);
}

void save_and_reopen(Trial& trial, const Model& model) {
  write_tflite(model, trial.output, trial.progress);
  read_back([&] { return read_tflite(trial.output); });
}

void use_model(Trial& trial) {
  constexpr std::array kPresets = {"static_wi8_ai8", "static_wi8_ai16", "dynamic_wi8_afp32",
                                   "dynamic_wi4b32_afp32", "weight_only_wi4_afp32"};
  const auto model = std::make_shared<const Model>(read_tflite(trial.file));
  for (const SubgraphId id : model->subgraphs.ids()) {
    for (const Op& op : model->subgraphs[id].ops) op.options.describe();
    trial.step([&] { layout::Diagram({model, id}, trial.progress); });
    trial.step([&] { declared_image_options(*model, id); });
  }
  const Target target = all_targets()[trial.choice % 11 % all_targets().size()].target;
  trial.step([&] {
    for (const Finding& finding : verify(*model, target)) trial.refusals.push_back(finding.text);
  });
  if (!is_tiny(*model)) return;

  for (const PassTraits& pass : all_passes()) trial.step([&] { pass.run(*model, {}); });
  QuantizeRequest request = {
      std::make_shared<const PreparedModel>(*model),
      {.recipe = find_preset(kPresets[trial.choice % kPresets.size()])->recipe,
       .target = target,
       .refine = trial.choice % 13 == 0}};
  trial.step([&] { word_every_reason(*model, make_plan(*request.model, request.settings)); });
  trial.step([&] {
    const Samples samples = made_up_samples(model->subgraphs.front());
    request.statistics = std::make_shared<Statistics>(calibrate(*model, samples, trial.progress));
    request.samples = samples;
  });
  trial.step([&] {
    const Quantized result = quantize(request, trial.progress);
    word_every_reason(*model, result.plan);
    save_and_reopen(trial, result.model);
  });
}

void use_metadata(Trial& trial) {
  const Model model = read_tflite(trial.file);
  for (const SubgraphId id : model.subgraphs.ids()) input_metadata(model, id);
  attached_lists(model);
  attachments_at(model.attachments, trial.choice);
  if (is_tiny(model)) save_and_reopen(trial, model);
}

void use_bundle(Trial& trial) {
  const Bundle bundle = read_bundle(trial.file);
  std::map<size_t, Model> models;
  for (const Bundle::Section& section : bundle.sections) section.kind();
  for (const size_t section : bundle.models()) {
    trial.step([&] { models[section] = read_tflite(bundle.path_of(section)); });
  }
  write_bundle(bundle, models, trial.output, trial.progress);
  read_back([&] { return read_bundle(trial.output); });
}

void read_samples(Trial& trial) {
  static const Model model = read_tflite(QUANTLOUPE_FUZZ_HOST);
  SampleOptions options;
  for (const FormField& field : form_fields()) {
    const size_t pick = trial.choice / (1 + field.name.size()) % 12;
    if (pick < 2) field.set(options.form, field.words.empty() ? "2" : field.words[pick]);
  }
  const Samples samples = load_samples(model, {trial.file}, options).spread(4);
  for (int64_t i = 0; i < samples.size(); ++i) {
    samples.inputs(i);
    samples.label(i);
  }
}

void use_arrays(Trial& trial) {
  for (const Array& array : read_arrays(trial.file)) {
    if (array.type != DataType::STRING && array.bytes.size() < 1 << 20) {
      trial.step([&] { array.read_all(); });
    }
  }
  read_samples(trial);
}

void use_settings(const Settings& settings) {
  const std::string text = format_recipe(settings.recipe);
  read_back([&] { return parse_recipe(text); });
  export_for_aeq(settings.recipe);
  word_every_reason(host()->model(), make_plan(*host(), settings));
}

void use_recipe(Trial& trial) {
  trial.step([&] { use_settings({load_recipe(trial.file)}); });
  std::vector<std::filesystem::path> named;
  load_recipe_map(trial.file, named);
}

void use_project(Trial& trial) {
  const Project project = read_project(trial.file);
  trial.step([&] { use_settings(project.settings); });
  write_project(project, trial.output);
  read_back([&] { return read_project(trial.output); });
}

void use_statistics(Trial& trial) {
  const Model& model = host()->model();
  const auto statistics = std::make_shared<Statistics>(load_statistics(model, {trial.file}));
  trial.step([&] { merge(*statistics, *statistics); });
  for (const auto& [ref, tensor] : statistics->contents().tensors) {
    statistics->sample_name(tensor.min_sample);
  }
  QuantizeRequest request = {host(), {find_preset("static_wi8_ai8")->recipe}, {}, statistics};
  request.settings.recipe.ranges = {static_cast<RangeMethod>(trial.choice % 4)};
  word_every_reason(model, quantize(request, trial.progress).plan);
}

constexpr auto kReaders = std::to_array<Reader>({{"model", "given.tflite", use_model},
                                                 {"metadata", "given.tflite", use_metadata},
                                                 {"bundle", "given.litertlm", use_bundle},
                                                 {"npy", "given.npy", use_arrays},
                                                 {"npz", "given.npz", use_arrays},
                                                 {"csv", "given.csv", read_samples},
                                                 {"recipe", "given.json", use_recipe},
                                                 {"project", "given.qloupe", use_project},
                                                 {"statistics", "given.stats", use_statistics}});

}  // namespace

const Reader* find_reader(std::string_view name) {
  const auto* found = std::ranges::find(kReaders, name, &Reader::name);
  return found == kReaders.end() ? nullptr : found;
}

std::vector<std::string> try_file(const Reader& reader, std::string_view contents,
                                  const std::filesystem::path& scratch) {
  Trial trial{scratch / reader.file_name, scratch / "written",
              std::accumulate(contents.begin(), contents.end(), size_t{1} << 24)};
  std::ofstream(trial.file, std::ios::binary) << contents;
  // A model may loop for long within the limits. It is a hang only if it cannot be cancelled.
  std::jthread canceller;
  if (reader.use == use_model) {
    canceller = std::jthread([&](const std::stop_token& done) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, done, std::chrono::seconds(2),
                                             [] { return false; });
      trial.progress.cancel();
    });
  }
  trial.step([&] { reader.use(trial); });
  return std::move(trial.refusals);
}

}  // namespace ql::fuzz
