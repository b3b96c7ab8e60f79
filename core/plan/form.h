#pragma once

#include <compare>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/model/data_type.h"
#include "core/model/ids.h"
#include "core/numeric/affine.h"
#include "core/recipe/scheme.h"
#include "core/support/boxed.h"

namespace ql {

struct QuantizedConstant;

/// One scale and zero point for a whole tensor.
struct AffineForm {
  float scale = 0;
  int32_t zero_point = 0;
  /// Before calibration the numbers are unknown, and this is the tensor whose range will set them.
  TensorId unmeasured;

  ScaleAndZeroPoint parameters() const { return {scale, zero_point}; }
  auto operator<=>(const AffineForm&) const = default;
};

/// Float values after a change of basis along the last axis, which the weights undo.
struct TransformedForm {
  /// The size of the Hadamard rotation, or 0.
  int32_t rotation = 0;
  /// The rotation is written with builtin ops instead of a custom one.
  bool decomposed = false;
  /// One factor per column, or none.
  std::vector<float> factors;

  auto operator<=>(const TransformedForm&) const = default;
};

/// How to derive a weight's scales and integers. No number is computed until the plan is applied.
struct WeightForm {
  Granularity granularity = Granularity::kTensor;
  /// The channel axis; -1 unless the granularity is kChannel.
  int32_t axis = -1;
  int32_t block_size = 0;
  bool symmetric = true;
  Algorithm algorithm = Algorithm::kMinMax;
  /// What the op's input goes through, and the weights must therefore undo.
  TransformedForm input;
  /// Scales may not be smaller than these, or sums would overflow. One per channel, or none.
  std::vector<float> least_scales;
  /// For OSCAR: the mean square of what each column multiplies, if it was measured.
  std::vector<float> energies;
  /// For weight recovery: values that lie on no grid are rounded instead of refused.
  bool lenient = false;
  /// Scales and integers that refinement chose, which take the algorithm's place.
  std::shared_ptr<const QuantizedConstant> refined;
  /// The scales that the weights came with, one or one per channel; or none. A channel keeps its
  /// scale if its values fit.
  std::vector<float> trained_scales;

  auto operator<=>(const WeightForm&) const = default;
};

/// A bias's scales are the input's scale times the weights'.
struct BiasForm {
  AffineForm input;
  /// The source of constant weights; none for weights that are computed at run time.
  TensorRef weights;
  DataType weight_type = DataType::INT8;
  /// Nothing for weights that were quantized already.
  std::variant<std::monostate, AffineForm, WeightForm> weight_form;
  /// What refinement adds to each value; empty for nothing.
  std::vector<float> offsets;

  auto operator<=>(const BiasForm&) const = default;
};

/// A plain float32 constant in place of one that an op unpacks at run time, or of a float bias
/// that refinement corrects.
struct UnpackedForm {
  /// Added to the values; empty for nothing.
  std::vector<float> offsets;

  auto operator<=>(const UnpackedForm&) const = default;
};

/// How a tensor's values are represented. The default is "as in the opened file".
struct Form {
  DataType type = DataType::FLOAT32;
  /// A plan holds about ten forms for each activation, so the large kinds are kept out of line.
  std::variant<std::monostate, AffineForm, Boxed<WeightForm>, Boxed<BiasForm>,
               Boxed<TransformedForm>, UnpackedForm>
      detail;

  bool unchanged() const { return type == DataType::FLOAT32 && detail.index() == 0; }
  /// Narrower than float32: integers, or float16.
  bool quantized() const { return type != DataType::FLOAT32; }
  const AffineForm* affine() const { return std::get_if<AffineForm>(&detail); }
  const WeightForm* weight() const { return unboxed<WeightForm>(detail); }
  WeightForm* weight() { return unboxed<WeightForm>(detail); }
  const BiasForm* bias() const { return unboxed<BiasForm>(detail); }
  BiasForm* bias() { return unboxed<BiasForm>(detail); }
  const TransformedForm* transformed() const { return unboxed<TransformedForm>(detail); }

  auto operator<=>(const Form&) const = default;
};

/// All the integers of a type of at most 16 bits.
Grid grid_of(DataType type);

/// "float32", "int8 at scale 0.0213, zero point -128", "int4 in blocks of 32".
std::string describe(const Form& form);

/// The bytes of a tensor's data in this form, its scales included.
int64_t bytes_in_form(const Shape& shape, const Form& form);

}  // namespace ql
