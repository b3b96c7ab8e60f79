#pragma once

#include <map>
#include <memory>

#include "core/model/tensor.h"
#include "core/plan/prepared_model.h"
#include "core/plan/reason.h"

// What refinement works out, as values for planning. It is made for one model and one set of
// settings. With other settings, whatever no longer fits an op's scheme is passed over.

namespace ql {

class Statistics;

/// A constant in its final form. The buffers may compute their bytes when they are read.
struct QuantizedConstant {
  Quantization parameters;
  Buffer data;
  /// For blockwise weights: float16, one a block.
  Buffer block_scales;
};

/// In an exported model, this ends the name of an activation whose channels are rescaled.
constexpr std::string_view kEqualisedSuffix = "_eq";

struct Refinement {
  /// For an 8-bit activation, in place of its observed range.
  struct NarrowedRange {
    Range range;
    /// Its cause is kRedundant where the consumers treat all that is cut off alike.
    Reason reason;
  };

  /// What OSCAR learned of a layer's input, by column.
  struct Columns {
    /// The input is multiplied by these and the weights are divided; empty if that gains nothing.
    std::vector<float> factors;
    /// The mean squares of the input after that.
    std::vector<float> energies;
  };

  struct Layer {
    /// The form that `weights` stand in for, without least scales.
    Form plain;
    std::shared_ptr<const QuantizedConstant> weights;
    /// One for each channel, or none.
    std::vector<float> bias_offsets;
    Reason reason;
  };

  /// The opened model with the same ids, but with limits on some tensors and channels rescaled
  /// between layers, and its statistics. Both are null, or else the plan is of this model.
  std::shared_ptr<const PreparedModel> model;
  std::shared_ptr<const Statistics> statistics;
  /// Why those tensors have limits. An input's or an output's limit is its range.
  std::map<TensorRef, Reason> limits;
  /// What the channels of those activations are multiplied by.
  std::map<TensorRef, std::vector<float>> channel_factors;

  std::map<TensorRef, NarrowedRange> ranges;
  std::map<OpRef, Columns> columns;
  std::map<OpRef, Layer> layers;
  /// What was tried and dropped, and why.
  std::vector<Reason> remarks;
};

/// The model whose constants a plan with this refinement quantizes. `refinement` may be null.
inline const PreparedModel& refined_model(const PreparedModel& opened,
                                          const Refinement* refinement) {
  return refinement != nullptr && refinement->model ? *refinement->model : opened;
}

}  // namespace ql
