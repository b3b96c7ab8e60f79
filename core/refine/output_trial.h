#pragma once

#include <set>
#include <vector>

#include "core/analysis/role_view.h"
#include "core/calibration/statistics.h"
#include "core/data/samples.h"
#include "core/runtime/interpreter.h"

namespace ql {

/// How close a model's outputs are to the float model's, in dB. Each output has two figures: one
/// over all its values, and one that weighs every element alike, so that a small part of an output
/// cannot hide behind a large one.
using Fidelity = std::vector<double>;

/// Lets a run go on past the ops that cannot be run.
struct PersistentObserver : Observer {
  bool skip(OpRef /*op*/, const Obstacle& /*obstacle*/) override { return true; }
};

/// For each sample, its outputs' noise over their signal in all samples, summed over the outputs.
using SampleNoise = std::vector<double>;

double total(const SampleNoise& noise);

/// Runs a float model once on some samples, and then judges other models against it, each on its
/// own state and through the outputs' roles.
class OutputTrial {
 public:
  /// Real values, by sample and position.
  using Outputs = std::vector<std::vector<Value>>;

  /// Where `statistics` list an op that cannot
  /// be run, its operands are judged in place of the outputs behind it.
  OutputTrial(const Model& model, Samples samples, const Statistics& statistics, RoleView roles,
              const Progress& progress);

  /// Without values if the model cannot be run, as after a division by zero.
  Outputs outputs_of(const Model& candidate) const;
  Fidelity fidelity_of(const Model& candidate) const;
  SampleNoise noise_of(const Outputs& actual) const;

 private:
  Outputs run(const Model& whole) const;
  /// Calls `visit(sample, port, expected, actual)` for the outputs that count.
  template <class Visit>
  void for_each_output(const Outputs& actual, Visit visit) const;

  Samples samples_;
  RoleView roles_;
  std::set<OpRef> obstacles_;
  const Progress& progress_;
  Outputs expected_;
};

double sum_of_squares(std::span<const float> values);

/// Sums of squares, from which a signal-to-noise ratio comes.
struct Energy {
  double signal = 0;
  double noise = 0;

  /// A value that is not finite where the expected one is counts as all noise.
  void add(float expected, float actual);
  /// Adds values of any real, integer or boolean type. Different sizes count as all noise.
  void add(const Value& expected, const Value& actual);
  /// Within +-200.
  double decibels() const;
};

}  // namespace ql
