#include "core/data/outputs.h"

#include <algorithm>
#include <mutex>

#include "core/data/entry_points.h"
#include "core/data/sample_runner.h"
#include "core/data/spool.h"

namespace ql {
namespace {

/// One output's values for each sample, as one array.
Array stacked(const std::vector<Array>& parts, bool keep_batch_axis) {
  Array all = parts.front();
  if (!keep_batch_axis && !all.shape.empty() && all.shape[0] == 1)
    all.shape.erase(all.shape.begin());
  all.shape.insert(all.shape.begin(), static_cast<int32_t>(parts.size()));
  std::vector<Buffer> pieces;
  pieces.reserve(parts.size());
  for (const Array& part : parts) pieces.push_back(part.bytes);
  all.bytes = joined(std::move(pieces));
  return all;
}

}  // namespace

std::vector<Array> collect_outputs(const Model& model, const Samples& samples, Progress& progress) {
  const SampleSource& form = samples.source(0);
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < samples.size(); ++i) {
    if (samples.subgraph(i) == form.subgraph) indices.push_back(i);
  }
  const Samples chosen = samples.subset(indices);
  const Subgraph& subgraph = model.subgraphs[form.subgraph];
  const Program program(model);
  std::vector outputs(subgraph.outputs.size(), std::vector<Array>(chosen.size()));
  Spool spool;
  std::mutex mutex;
  progress.begin("Running", chosen.size());
  for_each_sequence(chosen, [&](Samples::Sequence sequence) {
    SampleRunner runner(program, progress);
    for (int64_t index = sequence.first; index < sequence.last; ++index) {
      std::vector<Value> values = runner.run(chosen, index);
      if (!form.came_quantized) values = real_outputs(subgraph, std::move(values));
      const std::lock_guard lock(mutex);
      for (size_t i = 0; i < values.size(); ++i) {
        outputs[i][index] = {.type = values[i].type(),
                             .shape = values[i].shape(),
                             .bytes = spool.append(values[i].bytes())};
      }
      progress.advance();
    }
    return InOrder();
  });

  const std::vector<EntryPoint> entries = entry_points(model);
  const EntryPoint& entry = *std::ranges::find(entries, form.subgraph, &EntryPoint::subgraph);
  std::vector<Array> arrays;
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::vector<Array>& parts = outputs[i];
    if (std::ranges::count(parts, parts.front().shape, &Array::shape) == std::ssize(parts)) {
      arrays.push_back(stacked(parts, form.has_batch_axis));
      arrays.back().name = entry.outputs[i].name;
      continue;
    }
    for (size_t index = 0; index < parts.size(); ++index) {
      arrays.push_back(std::move(parts[index]));
      arrays.back().name = fmt::format("{}/{}", entry.outputs[i].name, index);
    }
  }
  return arrays;
}

}  // namespace ql
