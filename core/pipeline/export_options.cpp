#include "core/pipeline/export_options.h"

#include <set>

#include "core/format/c_array.h"
#include "core/format/tflite.h"
#include "core/plan/refinement.h"
#include "core/support/error.h"
#include "core/support/input_file.h"
#include "core/support/output_file.h"

namespace ql {

Model as_exported(Model model, const ExportOptions& options) {
  if (!options.strip_names) return model;
  std::set<SubgraphId> entries = {SubgraphId(0)};
  std::set<TensorRef> ports;
  for (const Signature& signature : model.signatures) {
    entries.insert(signature.subgraph);
    for (const auto* side : {&signature.inputs, &signature.outputs}) {
      for (const Signature::Port& port : *side) ports.insert({signature.subgraph, port.tensor});
    }
  }
  for (const SubgraphId id : model.subgraphs.ids()) {
    Subgraph& graph = model.subgraphs[id];
    if (entries.contains(id)) {
      for (const TensorId port : graph.inputs) ports.insert({id, port});
      for (const TensorId port : graph.outputs) ports.insert({id, port});
    }
    for (const TensorId tensor : graph.tensors.ids()) {
      if (ports.contains({id, tensor})) continue;
      // Comparing needs this mark, and with its padding an empty name is just as long.
      std::string& name = graph.tensors[tensor].name;
      name = name.ends_with(kEqualisedSuffix) ? kEqualisedSuffix : "";
    }
  }
  return model;
}

int64_t exported_size(const Model& model, const ExportOptions& options) {
  return static_cast<int64_t>(options.strip_names ? tflite_size(as_exported(model, options))
                                                  : tflite_size(model));
}

uint64_t write_export(const Model& model, const std::filesystem::path& path,
                      const ExportOptions& options, std::span<const std::filesystem::path> inputs,
                      Progress& progress) {
  refuse_to_overwrite(path, inputs);
  if (options.c_array.empty()) return write_tflite(as_exported(model, options), path, progress);

  refuse_to_overwrite(options.c_array, inputs);
  if (weakly_canonical(absolute(options.c_array)) == weakly_canonical(absolute(path)))
    throw FileError(path, "cannot be both the model and its C array");
  // Opened first, so that no model is left behind if it cannot be written.
  OutputFile source(options.c_array);
  const uint64_t bytes = write_tflite(as_exported(model, options), path, progress);
  write_c_array(InputFile(path), c_array_name(options.c_array), source);
  source.commit();
  return bytes;
}

}  // namespace ql
