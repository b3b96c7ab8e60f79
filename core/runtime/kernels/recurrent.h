#pragma once

#include <functional>
#include <memory>

#include "core/runtime/fixed_point.h"
#include "core/runtime/kernel.h"

// What RNN, LSTM and SVDF share. A kind of cell says what one step does for one sequence of the
// batch; the functions here walk it through time.

namespace ql {

/// An operand that must have that shape; no value if it is `optional` and left out.
Value shaped_input(Call& call, int index, const Shape& shape, bool optional = false);

/// A matrix operand with a row for each result. With quantized weights, what it multiplies is
/// rounded to 8 bits first, as in LiteRT's dynamic-range kernels.
class FloatWeights {
 public:
  FloatWeights() = default;
  FloatWeights(Call& call, int index, int32_t rows, int32_t columns);

  explicit operator bool() const { return static_cast<bool>(values_); }
  /// sums += matrix * vector; nothing if there is no matrix.
  void accumulate(std::span<const float> vector, std::span<float> sums) const;

 private:
  Value values_;
  bool quantized_ = false;
  bool asymmetric_ = false;
};

/// A quantized operand of an integer kernel, as its stored values less its zero point.
struct Levels {
  std::vector<int32_t> values;
  float scale = 0;
  int32_t zero_point = 0;

  Levels() = default;
  /// Throws unless it has that type and shape, and one scale.
  Levels(Call& call, int index, DataType type, const Shape& shape);

  /// The product of a row of a matrix and `vector`.
  int64_t row_times(int64_t row, std::span<const int32_t> vector) const;
  /// The values as `tensor` stores them.
  Value stored(const Tensor& tensor, Shape shape) const;
};

/// An integer bias as it is stored, whatever its scale; zeros if it is left out.
std::vector<int32_t> stored_bias(Call& call, int index, int32_t length);

/// The lengths that a cell must fit. `extra` is the width of the auxiliary input, if there is one.
struct CellShape {
  int32_t batch = 0;
  int32_t input = 0;
  int32_t extra = 0;
  bool backward = false;
};

class Cell {
 public:
  struct Step {
    int64_t sequence = 0;
    /// Which row of the op's input it reads.
    int64_t row = 0;
    /// The real values of that row, and of the auxiliary input's.
    std::span<const float> input;
    std::span<const float> extra;
  };

  virtual ~Cell() = default;
  virtual int32_t outputs() const = 0;
  /// Writes `outputs()` real numbers.
  virtual void step(const Step& step, std::span<float> out) = 0;
  /// Writes its state back to the op's variables.
  virtual void finish() = 0;
};

using CellFactory = std::function<std::unique_ptr<Cell>(Call&, const CellShape&)>;

/// Runs an op whose input is one step of a batch.
void run_one_step(Call& call, const CellFactory& make);
void run_sequence(Call& call, const CellFactory& make);
/// `extra_input` and `extra_weights` are the indices of the auxiliary input and of a matrix for it.
void run_both_ways(Call& call, const CellFactory& make, int extra_input, int extra_weights);

}  // namespace ql
