#pragma once

#include "core/pipeline/quantize.h"

namespace ql {

/// What each op would cost at each precision that it can take.
struct SensitivityTable {
  struct Option {
    Scheme scheme;
    /// At the outputs, over their signal, with only this op quantized; see OpNoise.
    double noise = 0;
    /// Of its constants, and of its results' parameters.
    int64_t bytes = 0;

    /// Infinite for float.
    double snr_db() const;
  };
  struct Row {
    OpRef op;
    /// What the recipe gives it.
    Scheme planned;
    /// From the narrowest up. Float is the last, if the target has it.
    std::vector<Option> options;
  };

  std::shared_ptr<const Statistics> statistics;
  /// The ops that the recipe quantizes and that the samples run, in order.
  std::vector<Row> rows;
};

/// Tries 4-bit and 8-bit weights, the latter also with one scale, and, for static ops, 8-bit and
/// 16-bit activations, each refined as the settings say. Throws without samples, or if the model
/// cannot be run to its outputs.
SensitivityTable tabulate_sensitivity(const QuantizeRequest& request, Progress& progress);

}  // namespace ql
