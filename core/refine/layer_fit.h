#pragma once

#include "core/algorithms/layer_loss.h"
#include "core/plan/refinement.h"
#include "core/refine/layer_shape.h"

namespace ql {

/// One layer's weights, and what is known of its input.
struct LayerTask {
  TensorRef weights;
  /// As planned without refined weights.
  Form form;
  LayerShape shape;
  /// The form of a static op's input; unchanged otherwise.
  Form input;
  std::vector<float> bias;
  bool corrects_bias = false;
  bool searches_scales = false;
  /// Other ops read these weights with inputs that the rows say nothing of.
  bool shared = false;
  /// Rows to fit to, and rows of other samples to judge by. Either may be empty.
  LayerRows fitting;
  LayerRows checking;
};

/// Rounds the weights with error feedback. Each channel that does no better on the checking rows
/// than with nearest rounding keeps that. Nothing if the weights or the rows are not finite.
std::optional<Refinement::Layer> fit_layer(const PreparedModel& model, LayerTask task);

}  // namespace ql
