#include "core/data/sample_runner.h"

#include <atomic>
#include <map>
#include <mutex>

#include "core/runtime/conversion.h"
#include "core/support/parallel.h"

namespace ql {

std::vector<Value> SampleRunner::run(const Samples& samples, int64_t index, Observer* observer) {
  const SampleSource& source = samples.source(index);
  return run(source.subgraph, source.feeds, samples.inputs(index), samples.name(index), observer);
}

std::vector<Value> SampleRunner::run(SubgraphId entry, std::span<const Feed> feeds,
                                     std::vector<Value> inputs, const std::string& name,
                                     Observer* observer) {
  const Model& model = interpreter_.program().model();
  return about_file(model.path(), [&] {
    for (const auto [output, input] : feeds) {
      const Subgraph& subgraph = model.subgraphs[entry];
      const Tensor& tensor = subgraph.tensors[subgraph.inputs.at(input)];
      if (last_outputs_.empty()) {
        if (!inputs[input]) inputs[input] = stored_zeros(tensor, tensor.shape);
        continue;
      }
      if (!last_outputs_.at(output))
        fail("the output that feeds '{}' cannot be computed", tensor.name);
      const Value state =
          to_real(last_outputs_[output], subgraph.tensors[subgraph.outputs[output]]);
      inputs[input] = state.size() == tensor.elements() ? state.reshaped(tensor.shape) : state;
    }
    try {
      return last_outputs_ = interpreter_.run(entry, std::move(inputs), observer);
    } catch (const FileError&) {
      throw;
    } catch (const Unsupported&) {
      throw;
    } catch (const Error& error) {
      fail("on {}, {}", name, error.what());
    }
  });
}

void for_each_sequence(const Samples& samples,
                       const std::function<InOrder(Samples::Sequence)>& work) {
  const std::vector<Samples::Sequence> sequences = samples.sequences();
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::map<size_t, InOrder> waiting;
  size_t finished = 0;
  // Threads take sequences in order, so few results wait, and none before a failure is dropped.
  parallel_for(std::min<int64_t>(thread_count(), std::ssize(sequences)), 1, [&](int64_t, int64_t) {
    for (size_t index = next++; index < sequences.size(); index = next++) {
      InOrder rest;
      try {
        rest = work(sequences[index]);
      } catch (...) {
        next = sequences.size();
        rest = [failure = std::current_exception()] { std::rethrow_exception(failure); };
      }
      const std::lock_guard lock(mutex);
      waiting.emplace(index, std::move(rest));
      for (; waiting.contains(finished); ++finished) {
        const InOrder due = std::move(waiting.extract(finished).mapped());
        try {
          if (due) due();
        } catch (...) {
          next = sequences.size();
          throw;
        }
      }
    }
  });
}

}  // namespace ql
