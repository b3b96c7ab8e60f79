#pragma once

#include <optional>

#include "core/refine/output_trial.h"
#include "core/refine/sample_split.h"

namespace ql {

/// Decides which of two quantized models is closer to the float one, from few samples.
class Referee {
 public:
  /// A model and its noise on the samples set aside.
  struct Entry {
    Model model;
    SampleNoise aside;
    /// On the other samples, once a close call has needed that.
    std::optional<double> fitted;

    double snr_db() const;
  };

  /// `model` and `progress` must outlive it.
  Referee(const Model& model, SampleSplit samples, Statistics statistics, RoleView roles,
          const Progress& progress);

  Entry enter(Model model) const;

  /// Whether `candidate` has more noise on the samples set aside, and not by chance. In a few
  /// scores one close call can carry all the noise, so the loss must hold from sample to sample, or
  /// else outweigh what the other samples gain.
  bool is_worse(Entry& candidate, Entry& plain);

 private:
  OutputTrial trial_on(const Samples& samples) const;

  const Model& model_;
  SampleSplit samples_;
  Statistics statistics_;
  RoleView roles_;
  const Progress& progress_;
  OutputTrial aside_;
  std::optional<OutputTrial> fitted_;
};

}  // namespace ql
