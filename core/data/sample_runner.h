#pragma once

#include <functional>

#include "core/data/samples.h"
#include "core/runtime/interpreter.h"

namespace ql {

/// Runs the samples of one sequence in order, carrying variables and fed outputs from each to the
/// next. Make a new one for each sequence; that is cheap.
class SampleRunner {
 public:
  SampleRunner(const Program& program, const Progress& progress)
      : interpreter_(program, &progress) {}

  /// The outputs as they are stored. An Error names the model, and the sample if it may matter.
  std::vector<Value> run(const Samples& samples, int64_t index, Observer* observer = nullptr);
  /// The same for a sample that has been read, and is called `name`.
  std::vector<Value> run(SubgraphId entry, std::span<const Feed> feeds, std::vector<Value> inputs,
                         const std::string& name, Observer* observer);

 private:
  Interpreter interpreter_;
  std::vector<Value> last_outputs_;
};

/// What is left to do for a sequence after all those before it; may be empty.
using InOrder = std::function<void()>;

/// Calls `work` for each sequence, on all threads, and then what it returns, one at a time and in
/// order: sums and files made there do not depend on the number of threads. If several sequences
/// throw, the first one's exception is the one that comes out.
void for_each_sequence(const Samples& samples,
                       const std::function<InOrder(Samples::Sequence)>& work);

}  // namespace ql
