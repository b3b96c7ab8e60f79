#include "core/calibration/calibrate.h"

#include <chrono>
#include <cmath>

#include "core/calibration/tensor_recorder.h"
#include "core/data/sample_runner.h"
#include "core/runtime/conversion.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

constexpr int64_t kTensorsAPiece = 64;

/// Whether its result has just the values of its first operand. A third of a transformer's do.
bool only_moves_floats(const Subgraph& subgraph, const Op& op) {
  constexpr std::array kMovers{OpCode::RESHAPE, OpCode::TRANSPOSE, OpCode::SQUEEZE,
                               OpCode::EXPAND_DIMS};
  const auto plain = [&](TensorId id) {
    return id.valid() && subgraph.tensors[id].type == DataType::FLOAT32 &&
           !subgraph.tensors[id].is_variable;
  };
  return std::ranges::count(kMovers, op.code) > 0 && op.outputs.size() == 1 && plain(op.input(0)) &&
         plain(op.outputs[0]);
}

/// Of its finite values and zero.
Range finite_range(const Value& value) {
  Range range;
  for (const float each : value.as<float>()) {
    if (std::isfinite(each)) range = range.joined({each, each});
  }
  return range;
}

/// What all threads record into.
class ModelRecorder {
 public:
  explicit ModelRecorder(const Program& program) : program_(program) {
    for (const SubgraphId id : program.model().subgraphs.ids()) {
      const Subgraph& subgraph = program.model().subgraphs[id];
      std::vector<TensorRecorder>& recorders = tensors_.emplace_back(subgraph.tensors.size());
      for (const Op& op : subgraph.ops) {
        if (only_moves_floats(subgraph, op) && !program.is_constant({id, op.inputs[0]})) {
          recorders[op.outputs[0].value].share_histogram_of(recorders[op.inputs[0].value]);
        }
      }
    }
  }

  void record(TensorRef ref, const Value& stored, int64_t sample) {
    const Value real = to_real(stored, program_.model().tensor(ref));
    if (real.type() != DataType::FLOAT32) return;
    const int64_t channels = real.rank() == 0 ? 1 : real.shape().back();
    if (!tensors_[ref.subgraph.value][ref.tensor.value].record(real.as<float>(), channels,
                                                               sample)) {
      refuse_nan(ref);
    }
  }

  void record(OpRef op, const Obstacle& obstacle) {
    const std::lock_guard lock(mutex_);
    rest_.obstacles.emplace(obstacle.op, obstacle.message);
    for (const TensorId output : program_.model().op(op).outputs) {
      if (output.valid()) rest_.blocked.emplace(TensorRef{op.subgraph, output}, obstacle.op);
    }
  }

  void record(OpRef op, int index, const Value& value) {
    const Range range = finite_range(value);
    const std::lock_guard lock(mutex_);
    Range& known = rest_.inner_ranges[{op, index}];
    known = known.joined(range);
  }

  void record_extents(SubgraphId id, const std::vector<Value>& outputs) {
    const Subgraph& graph = program_.model().subgraphs[id];
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i] || outputs[i].type() != DataType::FLOAT32) continue;
      const auto width = static_cast<float>(finite_range(outputs[i]).width());
      const std::lock_guard lock(mutex_);
      Histogram& extents = rest_.extents[{id, graph.outputs[i]}];
      extents = extents + Histogram::of({&width, 1});
    }
  }

  /// The results of folded ops, which no run shows.
  void record_constants(const Progress& progress) {
    const Model& model = program_.model();
    for (const SubgraphId subgraph : model.subgraphs.ids()) {
      for (const OpId op : model.subgraphs[subgraph].ops.ids()) {
        if (!program_.is_folded({subgraph, op})) continue;
        progress.check();
        for (const TensorId output : model.op({subgraph, op}).outputs) {
          if (!holds_reals(model.tensor({subgraph, output}))) continue;
          try {
            record({subgraph, output},
                   program_.constant({subgraph, output}, Program::kStored, false), -1);
          } catch (const Unsupported& error) {
            record({subgraph, op}, {{subgraph, op}, error.what()});
          }
        }
      }
    }
  }

  /// With `last`, the counters are freed one by one as their histograms are made.
  Statistics statistics(std::vector<Statistics::SampleRun> samples, bool last) {
    std::unique_lock lock(mutex_);
    Statistics::Contents contents = rest_;
    lock.unlock();
    contents.samples = std::move(samples);
    std::vector<std::pair<TensorRecorder*, TensorStatistics*>> work;
    for (const SubgraphId subgraph : program_.model().subgraphs.ids()) {
      for (const TensorId tensor : program_.model().subgraphs[subgraph].tensors.ids()) {
        TensorRecorder& recorder = tensors_[subgraph.value][tensor.value];
        if (recorder.empty()) continue;
        const auto entry = contents.tensors.try_emplace(contents.tensors.end(), {subgraph, tensor});
        entry->second.constant = program_.is_constant({subgraph, tensor});
        work.emplace_back(&recorder, &entry->second);
      }
    }
    parallel_for(std::ssize(work), kTensorsAPiece, [&](int64_t begin, int64_t end) {
      for (const auto& [recorder, entry] : std::span(work).subspan(begin, end - begin)) {
        const bool constant = entry->constant;
        *entry = recorder->statistics();
        entry->constant = constant;
        if (last) recorder->free_counters();
      }
    });
    return Statistics(std::move(contents));
  }

 private:
  [[noreturn]] void refuse_nan(TensorRef ref) const {
    const Subgraph& subgraph = program_.model().subgraphs[ref.subgraph];
    std::string origin = std::ranges::count(subgraph.inputs, ref.tensor) > 0 ? ", an input" : "";
    for (const OpId op : subgraph.ops.ids()) {
      if (std::ranges::count(subgraph.ops[op].outputs, ref.tensor) > 0) {
        origin = ", the result of " + op_label(subgraph, op);
      }
    }
    fail("NaN first appears in {}{}", tensor_label(subgraph, ref.tensor), origin);
  }

  const Program& program_;
  std::vector<std::vector<TensorRecorder>> tensors_;
  std::mutex mutex_;
  Statistics::Contents rest_;
};

struct SampleObserver : Observer {
  SampleObserver(ModelRecorder& recorder, int64_t sample) : recorder(recorder), sample(sample) {}

  void tensor(TensorRef ref, const Value& value) override { recorder.record(ref, value, sample); }
  void inner(OpRef op, int index, const Value& value) override {
    recorder.record(op, index, value);
  }
  bool skip(OpRef op, const Obstacle& obstacle) override {
    recorder.record(op, obstacle);
    return true;
  }

  ModelRecorder& recorder;
  int64_t sample;
};

/// Lets one thread at a time through: a few times a second, and for a tenth of the time at most.
class Throttle {
 public:
  void maybe(const std::function<void()>& work) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    const Clock::time_point start = Clock::now();
    if (!lock || start < next_) return;
    work();
    next_ = start + std::max<Clock::duration>(kInterval, 10 * (Clock::now() - start));
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{250};

  std::mutex mutex_;
  Clock::time_point next_ = Clock::now();
};

}  // namespace

Statistics calibrate(const Model& model, const Samples& samples, Progress& progress,
                     const PartialStatistics& on_partial) {
  return samples.empty() ? Statistics() : calibrate(Program(model), samples, progress, on_partial);
}

Statistics calibrate(const Program& program, const Samples& samples, Progress& progress,
                     const PartialStatistics& on_partial) {
  if (samples.empty()) return {};
  std::vector<Statistics::SampleRun> runs;
  for (const Samples::Piece& piece : samples.pieces()) {
    runs.push_back({piece.source->name, piece.first, piece.count});
  }
  ModelRecorder recorder(program);
  Throttle throttle;
  progress.begin("Calibrating", samples.size());
  about_file(program.model().path(), [&] { recorder.record_constants(progress); });
  for_each_sequence(samples, [&](Samples::Sequence sequence) {
    SampleRunner runner(program, progress);
    for (int64_t index = sequence.first; index < sequence.last; ++index) {
      SampleObserver observer(recorder, index);
      recorder.record_extents(samples.subgraph(index), runner.run(samples, index, &observer));
      progress.advance();
      if (on_partial) throttle.maybe([&] { on_partial(recorder.statistics(runs, false)); });
    }
    return InOrder();
  });
  return recorder.statistics(std::move(runs), true);
}

}  // namespace ql
