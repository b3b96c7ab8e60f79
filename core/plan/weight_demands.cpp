#include "core/plan/weight_demands.h"

#include <bit>
#include <cmath>

#include "core/plan/refinement.h"
#include "core/plan/scale_limits.h"
#include "core/plan/stored_forms.h"

namespace ql {
namespace {

/// The bias and the sum of products may each take half of a 32-bit accumulator.
constexpr double kHalfAccumulator = 1 << 30;
/// XNNPACK refuses a rescaling factor of 256 or more.
constexpr double kMostMultiplier = 250;

TransformedForm transform_for(const Scheme& scheme, int32_t depth) {
  const bool decomposed = scheme.algorithm == Algorithm::kDecomposedHadamard;
  if (!decomposed && scheme.algorithm != Algorithm::kHadamard) return {};
  int64_t size = depth & -depth;
  const int64_t most = scheme.weights->parameter("max_hadamard_size").value_or(0);
  if (most > 0) size = std::min(size, static_cast<int64_t>(std::bit_floor<uint64_t>(most)));
  return size > 1 ? TransformedForm{static_cast<int32_t>(size), decomposed} : TransformedForm();
}

/// Puts what refinement has for the op into `stored`. Returns its entry if that rounds the weights.
const Refinement::Layer* take_refinement(const Planning& planning, OpId id, Form& stored) {
  const Refinement* refinement = planning.whole.refinement.get();
  WeightForm* form = stored.weight();
  if (refinement == nullptr || form == nullptr || !form->trained_scales.empty()) return nullptr;
  const auto columns = refinement->columns.find(planning.ref(id));
  if (columns != refinement->columns.end() && form->algorithm == Algorithm::kOscar) {
    form->input.factors = columns->second.factors;
    form->energies = columns->second.energies;
  }
  const auto layer = refinement->layers.find(planning.ref(id));
  if (layer == refinement->layers.end() || layer->second.plain != stored) return nullptr;
  form->refined = layer->second.weights;
  return &layer->second;
}

/// Keeps a static op's sums within its accumulator: by widening the scales of weights that are
/// ours to choose, and by bounding the result's scale from below.
class OverflowGuard {
 public:
  OverflowGuard(const Planning& planning, OpId id, const Form& input)
      : planning_(planning),
        op_(planning.graph.ops[id]),
        id_(id),
        input_scale_(input.affine()->scale),
        wide_(input.type == DataType::INT16) {
    const WeightTraits& traits = find_traits(op_.code)->weights;
    weights_ = op_.input(traits.operand);
    if (const TensorId bias = op_.input(traits.bias_operand); bias.valid()) {
      const size_t rank = planning.graph.tensors[bias].shape.size();
      bias_ = &planning.prepared.summary(planning.ref(bias), static_cast<int>(rank) - 1);
    }
  }

  void apply(WeightDemands& demands, const Form& runtime_weights) const {
    if (!planning_.is_constant(weights_)) {
      const float scale = runtime_weights.affine() != nullptr ? runtime_weights.affine()->scale : 0;
      demands.least_output_scale = static_cast<float>(input_scale_ * scale / kMostMultiplier);
      return;
    }
    const Tensor& tensor = planning_.graph.tensors[weights_];
    const ChannelSummary& summary =
        planning_.prepared.summary(planning_.ref(weights_), channel_axis(op_, tensor));
    WeightForm* form = demands.weights.stored.weight();
    const size_t channels = summary.min.size();
    const bool per_channel = form != nullptr ? form->axis >= 0 : tensor.quantization.per_channel();
    std::vector<float> natural(per_channel ? channels : 1);
    std::vector<float> least(natural.size());
    double largest_sum = 0;
    for (size_t c = 0; c < channels; ++c) {
      const size_t slot = per_channel ? c : 0;
      const double bias = bias_ != nullptr && c < bias_->min.size() ? bias_->magnitude[c] : 0;
      const double products = double{summary.magnitude[c]} * (wide_ ? 32768 : 255);
      const double needed = least_weight_scale(
          bias, summary.magnitude[c], wide_ ? DataType::INT16 : DataType::INT8, input_scale_);
      least[slot] = std::max(least[slot], static_cast<float>(needed));
      natural[slot] =
          form == nullptr
              ? tensor.quantization.scales[slot]
              : std::max(natural[slot],
                         summary.range(c).magnitude() /
                             static_cast<float>(grid_of(demands.weights.stored.type).max));
      largest_sum = std::max(largest_sum, bias + products * input_scale_);
    }
    // MSE makes a scale of up to 7 times that of min/max.
    const float growth = form != nullptr && form->algorithm == Algorithm::kMse ? 7 : 1;
    const double largest_scale =
        std::max(std::ranges::max(natural) * growth, std::ranges::max(least));
    demands.least_output_scale = static_cast<float>(
        std::max(input_scale_ * largest_scale / kMostMultiplier, largest_sum / kHalfAccumulator));
    if (form != nullptr && !planning_.overruled.contains(id_))
      widen(demands.weights, *form, natural, least);
  }

 private:
  void widen(Demand& demand, WeightForm& form, const std::vector<float>& natural,
             std::vector<float>& least) const {
    // Weights that were refined for another input scale may be too fine for this one.
    if (form.refined &&
        !std::ranges::equal(form.refined->parameters.scales, least, std::greater_equal())) {
      form.refined = nullptr;
    }
    // Algorithms that clip choose smaller scales than min/max, so they need the bound sooner.
    const float caution = form.algorithm == Algorithm::kMinMax ? 1 : 64;
    int widened = 0;
    for (size_t c = 0; c < least.size(); ++c) {
      widened += least[c] > natural[c];
      if (!(least[c] * caution > natural[c])) least[c] = 0;
    }
    if (std::ranges::max(least) > 0) form.least_scales = std::move(least);
    if (widened == 0) return;
    demand.reason.cause = Cause::kGuard;
    demand.reason
        .then(
            "A guard widens {} of its {} scales, or the bias and the sums of {} would "
            "overflow.",
            widened, natural.size(), planning_.ref(id_))
        .fixed_by(Overrule{{planning_.ref(id_)}});
  }

  const Planning& planning_;
  const Op& op_;
  OpId id_;
  double input_scale_;
  bool wide_;
  TensorId weights_;
  const ChannelSummary* bias_ = nullptr;
};

}  // namespace

Form weight_form(const Op& op, const Tensor& weights, const Scheme& scheme) {
  const TensorConfig& config = *scheme.weights;
  if (config.kind == NumberKind::kFloat) return {DataType::FLOAT16};
  return {*config.type(),
          WeightForm{
              .granularity = config.granularity,
              .axis = config.granularity == Granularity::kChannel ? channel_axis(op, weights) : -1,
              .block_size = config.block_size,
              .symmetric = config.symmetric,
              .algorithm = scheme.algorithm,
              .input = transform_for(scheme, weights.shape.back()),
              .lenient = scheme.algorithm == Algorithm::kWeightRecovery && scheme.skip_checks}};
}

WeightDemands demand_weights(Planning& planning, OpId id, const Form& input,
                             const Form& runtime_weights) {
  const Op& op = planning.graph.ops[id];
  const OpPlan& decided = planning.plan.ops[id];
  const OpRef ref = planning.ref(id);
  const TensorId weights = op.input(find_traits(op.code)->weights.operand);
  const Tensor& tensor = planning.graph.tensors[weights];

  WeightDemands demands;
  const Refinement::Layer* refined = nullptr;
  if (!planning.is_float(weights)) {
    demands.weights.reason = {Cause::kNothingToDo, "{} keeps the weights that it came with.", ref};
  } else if (planning.is_constant(weights)) {
    demands.weights.stored = weight_form(op, tensor, decided.scheme);
    demands.weights.reason = {Cause::kRule, "{} has its weights stored as {}, under {}.", ref,
                              demands.weights.stored, decided.rule};
    keep_trained_scales(planning, id, weights, demands.weights);
    refined = take_refinement(planning, id, demands.weights.stored);
    if (const WeightForm* form = demands.weights.stored.weight()) demands.transform = form->input;
  }
  const bool is_static = planning.is_static(id);
  if (is_static && !input.affine()->unmeasured.valid()) {
    OverflowGuard(planning, id, input).apply(demands, runtime_weights);
  }
  std::vector<float> offsets;
  if (refined != nullptr && demands.weights.stored.weight()->refined == refined->weights) {
    offsets = refined->bias_offsets;
    demands.weights.reason.then(refined->reason);
    planning.plan.ops[id].reason.then(refined->reason);
  }
  if (decided.scheme.integer_compute) demands.weights.form = demands.weights.stored;
  if (!is_static) {
    demands.bias.reason = {Cause::kRule, "{} adds its bias in float.", ref};
    const TensorId bias = op.input(find_traits(op.code)->weights.bias_operand);
    if (decided.scheme.integer_compute && planning.is_float(bias) && planning.is_constant(bias) &&
        planning.links.producer(bias).valid()) {
      demands.bias.form = demands.bias.stored = {DataType::FLOAT32, UnpackedForm()};
      demands.bias.reason.then("XNNPACK needs it stored as float32, not unpacked by {}.",
                               planning.ref(planning.links.producer(bias)));
    }
    if (!offsets.empty()) {
      demands.bias.form = demands.bias.stored = {DataType::FLOAT32, UnpackedForm{offsets}};
      demands.bias.reason.then("Refinement corrects it for the mean error of the weights.");
    }
    return demands;
  }

  BiasForm bias = {.input = *input.affine(),
                   .weights = planning.prepared.source(planning.ref(weights)),
                   .offsets = std::move(offsets)};
  if (const WeightForm* form = demands.weights.stored.weight()) {
    bias.weight_type = demands.weights.stored.type;
    bias.weight_form = *form;
  } else if (const AffineForm* affine = runtime_weights.affine()) {
    bias.weight_form = *affine;
  }
  demands.bias.form = {input.type == DataType::INT16 ? DataType::INT64 : DataType::INT32,
                       std::move(bias)};
  demands.bias.stored = demands.bias.form;
  demands.bias.reason = {Cause::kSharedScale, "{} adds its bias to an integer sum, so it needs {}.",
                         ref, demands.bias.form};
  return demands;
}

}  // namespace ql
