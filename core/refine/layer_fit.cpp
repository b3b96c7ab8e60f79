#include "core/refine/layer_fit.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/algorithms/feedback_rounding.h"
#include "core/algorithms/weight_scales.h"
#include "core/numeric/half.h"
#include "core/numeric/packing.h"
#include "core/numeric/row_kernels.h"
#include "core/plan/scale_limits.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

/// Attempts times channels that one thread rounds together.
constexpr int64_t kTileLanes = 256;
/// The multiply-adds that a layer may spend on comparing scales in full.
constexpr double kAttemptWork = 2e9;

/// See LayerLoss::Options. Weights that others read too must stay nearer to what they were.
constexpr float kDamping = 0.002F;
constexpr float kSharedDamping = 0.05F;

/// A way to round some channels, and how it does.
struct Candidate {
  RoundedRows rows;
  /// The weights minus what they are rounded to.
  Matrix errors;
  std::vector<float> offsets;
  /// By channel, over the checking rows.
  std::vector<double> noise;
};

class LayerFitter {
 public:
  LayerFitter(const PreparedModel& model, LayerTask task)
      : task_(std::move(task)),
        shape_(task_.shape),
        form_(*task_.form.weight()),
        floats_(transformed_weights(model, task_.weights, form_)),
        blocks_(form_.block_size > 0 ? shape_.depth / form_.block_size : 1),
        integers_(shape_.channels * shape_.depth),
        scales_(shape_.channels, blocks_),
        offsets_(shape_.channels),
        noise_(2, shape_.channels) {
    if (shape_.channels_last) columns_ = floats_.read_all<float>();
    if (form_.block_size == 0) set_parameters(model);
  }

  std::optional<Refinement::Layer> run() {
    parallel_for(shape_.groups, 16, [&](int64_t first, int64_t last) {
      for (int64_t group = first; group < last; ++group) fit_group(group);
    });
    if (!valid_) return std::nullopt;
    WeightForm plain = form_;
    plain.least_scales.clear();
    return Refinement::Layer{{task_.form.type, std::move(plain)},
                             std::make_shared<const QuantizedConstant>(stored()),
                             task_.corrects_bias ? offsets_ : std::vector<float>(),
                             explain()};
  }

 private:
  bool per_tensor() const { return form_.granularity == Granularity::kTensor; }
  bool narrow() const { return type_bits(task_.form.type) < 8; }
  bool searches() const { return task_.searches_scales && form_.symmetric; }

  void set_parameters(const PreparedModel& model) {
    parameters_ = weight_parameters(model, task_.weights, task_.form.type, form_);
    // The plan bounds the result's scale by the largest of these, so none may grow beyond it.
    most_scale_ = std::ranges::max(parameters_.scales);
    least_scales_.resize(parameters_.scales.size());
    const ChannelSummary& summary = model.summary(task_.weights, shape_.axis);
    for (int64_t c = 0; c < shape_.channels && task_.input.affine() != nullptr; ++c) {
      float& least = least_scales_[per_tensor() ? 0 : c];
      least = std::max(least, static_cast<float>(least_weight_scale(
                                  task_.bias.empty() ? 0 : task_.bias[c], summary.magnitude[c],
                                  task_.input.type, task_.input.affine()->scale)));
    }
    if (!per_tensor() || !searches() || !narrow()) return;
    WeightForm clipping = form_;
    clipping.algorithm = Algorithm::kOscar;
    clipping.least_scales = least_scales_;
    parameters_ = weight_parameters(model, task_.weights, task_.form.type, clipping);
  }

  RoundingFreedom freedom_for(int64_t first, int64_t count) const {
    // Only the dynamic dense kernel misreads -8.
    const bool whole_nibble = searches() && task_.input.affine() != nullptr;
    RoundingFreedom freedom = {.grid = weight_grid(task_.form.type, form_.symmetric, whole_nibble),
                               .search = searches() && !per_tensor(),
                               .blocks = form_.block_size > 0,
                               .most_scale = most_scale_};
    if (!freedom.search || freedom.blocks) return freedom;
    freedom.least_scales = std::span(least_scales_).subspan(first, count);
    const double work = 0.5 * static_cast<double>(shape_.channels * shape_.depth) *
                        static_cast<double>(shape_.depth);
    // Among many weights, no scale of a fine grid is much luckier than another.
    const double most = shape_.depth <= 32 ? 64 : narrow() ? 16 : 4;
    freedom.attempts =
        std::bit_floor(static_cast<uint32_t>(std::clamp(kAttemptWork / work, 1.0, most)));
    return freedom;
  }

  LayerRows rows_of(LayerRows& all, int64_t group) const {
    if (shape_.groups == 1) return std::move(all);
    return {group_columns(all.inputs, shape_, group), group_columns(all.drift, shape_, group)};
  }

  void fit_group(int64_t group) {
    const int64_t count = shape_.group_channels();
    const LayerLoss loss(rows_of(task_.fitting, group),
                         {task_.corrects_bias, task_.shared ? kSharedDamping : kDamping, count});
    if (!loss.valid()) {
      valid_ = false;
      return;
    }
    const LayerRows checking = rows_of(task_.checking, group);
    const int64_t tile = std::max<int64_t>(kTileLanes / freedom_for(0, 0).attempts, 32);
    parallel_for(count, tile, [&](int64_t first, int64_t last) {
      fit_channels(loss, checking, group * count + first, last - first);
    });
  }

  Matrix read_channels(int64_t first, int64_t count) const {
    if (shape_.channels_last)
      return Matrix({columns_.data() + first, count, shape_.depth, 1, shape_.channels});
    Matrix weights(count, shape_.depth);
    floats_.read(first * shape_.depth * sizeof(float), std::as_writable_bytes(weights.values()));
    return weights;
  }

  void fit_channels(const LayerLoss& loss, const LayerRows& checking, int64_t first,
                    int64_t count) {
    const Matrix weights = read_channels(first, count);
    RoundingFreedom freedom = freedom_for(first, count);
    std::vector<int64_t> zero_points(count);
    freedom.zero_points = zero_points;
    Matrix scales(count, blocks_);
    if (freedom.blocks)
      block_scales(weights.values(), first * shape_.depth, task_.form.type, form_, scales.values());
    for (int64_t c = 0; c < count && !freedom.blocks; ++c) {
      scales[c][0] = parameters_.scales[per_tensor() ? 0 : first + c];
      zero_points[c] = parameters_.zero_points[per_tensor() ? 0 : first + c];
    }

    const Matrix drift = checking.drift.empty()
                             ? Matrix(checking.inputs.rows(), count)
                             : product(checking.drift.view(), weights.view().transposed());
    const auto judged = [&](RoundedRows rows, bool corrected) {
      return judge(loss, checking, drift, weights, std::move(rows), corrected ? first : -1);
    };
    const Candidate nearest = judged(round_to_nearest(weights, scales, freedom), false);
    const Candidate fitted = judged(round_with_feedback(loss, weights, scales, freedom), true);
    for (int64_t c = 0; c < count; ++c) {
      const bool keeps_nearest = !(fitted.noise[c] <= nearest.noise[c]);
      const Candidate& best = keeps_nearest ? nearest : fitted;
      kept_nearest_ += keeps_nearest;
      store_channel(first + c, best.rows.integers[c], zero_points[c]);
      std::ranges::copy(best.rows.scales[c], scales_[first + c].begin());
      offsets_[first + c] = best.offsets[c];
      noise_[0][first + c] = static_cast<float>(nearest.noise[c]);
      noise_[1][first + c] = static_cast<float>(best.noise[c]);
    }
  }

  RoundedRows round_to_nearest(const Matrix& weights, const Matrix& scales,
                               const RoundingFreedom& freedom) const {
    RoundedRows rounded = {{weights.rows(), shape_.depth}, scales};
    std::vector<int8_t> integers(shape_.depth);
    for (int64_t c = 0; c < weights.rows(); ++c) {
      const auto zero = static_cast<float>(freedom.zero_points[c]);
      round_channels(weights[c], 0, {blocks_, shape_.depth / blocks_}, scales[c].data(),
                     form_.symmetric ? nullptr : &zero, freedom.grid, integers.data());
      std::ranges::transform(integers, rounded.integers[c].begin(),
                             [=](int8_t integer) { return static_cast<float>(integer) - zero; });
    }
    return rounded;
  }

  /// `first` is the first channel's index if the bias is to be corrected, and otherwise negative.
  Candidate judge(const LayerLoss& loss, const LayerRows& checking, Matrix missing,
                  const Matrix& weights, RoundedRows rows, int64_t first) const {
    const int64_t count = weights.rows();
    Candidate result = {std::move(rows), weights, std::vector<float>(count),
                        std::vector<double>(count)};
    const int64_t block = shape_.depth / blocks_;
    for (size_t b = 0; b < result.rows.scales.values().size(); ++b) {
      const float factor = -result.rows.scales.values()[b];
      add_rows(result.errors.values().subspan(b * block, block),
               &result.rows.integers.values()[b * block], 0, {&factor, 1});
    }
    for (int64_t c = 0; c < count && first >= 0 && task_.corrects_bias; ++c) {
      const float offset = loss.bias_offset(weights[c], result.errors[c]);
      const AffineForm* input = task_.input.affine();
      const bool fits = input == nullptr ||
                        least_weight_scale(task_.bias[first + c] + offset, 0, task_.input.type,
                                           input->scale) <= result.rows.scales[c][0];
      if (fits) result.offsets[c] = offset;
    }
    add_product({missing.values().data(), count}, checking.inputs.view(),
                result.errors.view().transposed());
    for (int64_t row = 0; row < missing.rows(); ++row) {
      for (int64_t c = 0; c < count; ++c) {
        const double error = missing[row][c] - result.offsets[c];
        result.noise[c] += error * error;
      }
    }
    return result;
  }

  void store_channel(int64_t channel, std::span<const float> integers, int64_t zero_point) {
    const int64_t stride = shape_.channels_last ? shape_.channels : 1;
    int8_t* out = integers_.data() + channel * (shape_.channels_last ? 1 : shape_.depth);
    for (int64_t k = 0; k < shape_.depth; ++k)
      out[k * stride] = static_cast<int8_t>(static_cast<int64_t>(integers[k]) + zero_point);
  }

  QuantizedConstant stored() const {
    QuantizedConstant result = {parameters_, Buffer::of(integers_)};
    if (narrow()) {
      Bytes packed(storage_bytes(task_.form.type, std::ssize(integers_)));
      pack_bits(integers_, type_bits(task_.form.type), packed);
      result.data = Buffer(std::move(packed));
    }
    if (form_.block_size > 0) {
      result.parameters.blocks = {.block_size = form_.block_size};
      std::vector<uint16_t> halves(scales_.values().size());
      std::ranges::transform(scales_.values(), halves.begin(), to_float16);
      result.block_scales = Buffer::of(halves);
    } else if (!per_tensor()) {
      std::ranges::copy(scales_.values(), result.parameters.scales.begin());
    }
    return result;
  }

  Reason explain() const {
    if (shape_.input < 0)
      return {Cause::kMeasured, "Refinement searches the scales with the least rounding error."};
    Reason reason(Cause::kMeasured, "Refinement fits the rounding of its weights to samples{}{}.",
                  searches() ? ", searches their scales" : "",
                  task_.corrects_bias ? ", and corrects its bias" : "");
    const double before = std::accumulate(noise_[0].begin(), noise_[0].end(), 0.0);
    const double after = std::accumulate(noise_[1].begin(), noise_[1].end(), 0.0);
    if (after > 0) {
      reason.then("On samples set aside, its result has {} dB less noise.",
                  std::round(100 * std::log10(before / after)) / 10);
    }
    if (kept_nearest_ > 0) {
      reason.then("{} of its {} channels keep nearest rounding, which did better there.",
                  kept_nearest_.load(), shape_.channels);
    }
    return reason;
  }

  LayerTask task_;
  const LayerShape& shape_;
  const WeightForm& form_;
  Buffer floats_;
  /// All the weights, if a channel's do not lie together.
  std::vector<float> columns_;
  int64_t blocks_;
  /// These three are not for blocks.
  Quantization parameters_;
  std::vector<float> least_scales_;
  float most_scale_ = 0;

  std::vector<int8_t> integers_;
  Matrix scales_;
  std::vector<float> offsets_;
  /// For each channel, with nearest rounding and as it ends.
  Matrix noise_;
  std::atomic<int64_t> kept_nearest_ = 0;
  std::atomic<bool> valid_ = true;
};

}  // namespace

std::optional<Refinement::Layer> fit_layer(const PreparedModel& model, LayerTask task) {
  if (!model.summary(task.weights, task.shape.axis).finite()) return std::nullopt;
  return LayerFitter(model, std::move(task)).run();
}

}  // namespace ql
